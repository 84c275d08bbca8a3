"""Signatures and hashes in a dump that would stop the board from starting after a change."""

import hashlib
import struct
from collections.abc import Iterator
from uuid import UUID

from tiercache.errors import TierCacheError
from tiercache.rom.dump import BLOCK, Dump, overlap
from tiercache.rom.volumes import File

AMI_HASH_FILE = UUID("cbc91f44-a4bc-4a5b-8696-703451d0b053")
PHOENIX_HASH_FILE = UUID("389cc6f2-1ea8-467b-ab8a-78e769ae2a15")

_TOP = 1 << 32
_FIT_POINTER = 0x40
_FIT_STARTUP_MODULE = 0x07
_FIT_MANIFESTS = {0x0B: "key manifest", 0x0C: "boot policy manifest"}
_AMD_SIGNATURE_ENTRIES = (0x05, 0x07)
_HASH_ENTRY = struct.Struct("<32sII")
_UNUSED_SIZES = (0, 0xFFFFFFFF)


def _span(dump: Dump, address: int, size: int) -> range:
    """Where an address lies in the image: the BIOS region is mapped to end at 4 GiB."""
    start = address - _TOP + dump.bios.stop
    return range(start, start + size)


def _intel(dump: Dump) -> Iterator[str]:
    (pointer,) = struct.unpack_from("<Q", dump.data, dump.bios.stop - _FIT_POINTER)
    if not _TOP - (256 << 20) <= pointer < _TOP - 16:
        return
    table = _span(dump, pointer, 0).start
    count = int.from_bytes(dump.data[table + 8 : table + 11], "little")
    if table not in dump.bios or dump.data[table : table + 8] != b"_FIT_   " or table + 16 * count > dump.bios.stop:
        yield "its Firmware Interface Table is missing or damaged, so it is unclear whether Boot Guard covers it"
        return
    for address, size, kind in struct.iter_unpack("<QI2xBx", dump.data[table + 16 : table + 16 * count]):
        # A manifest lists only what the CPU checks. That code goes on to check DXE in whatever way the vendor chose.
        if kind & 0x7F in _FIT_MANIFESTS:
            yield f"it has a Boot Guard {_FIT_MANIFESTS[kind & 0x7F]}, whose chain of trust may cover the DXE volume"
        elif kind & 0x7F == _FIT_STARTUP_MODULE and overlap(
            _span(dump, address, (size & 0xFFFFFF) * 16), dump.outer.span
        ):
            yield "its Firmware Interface Table has the CPU measure the DXE volume"


def _amd(dump: Dump) -> Iterator[str]:
    for offset in range(0, len(dump.data), BLOCK):
        if dump.data[offset : offset + 4] in (b"$BHD", b"$BL2"):
            (count,) = struct.unpack_from("<I", dump.data, offset + 8)
            kinds = dump.data[offset + 16 : offset + 16 + 24 * count : 24]
            if any(kind in _AMD_SIGNATURE_ENTRIES for kind in kinds):
                yield "it is signed for AMD Platform Secure Boot, whose chain of trust may cover the DXE volume"


def _hash_entries(file: File) -> list[tuple[bytes, int, int]] | None:
    """(SHA-256, base, size) for each entry, or None for a layout that is not known."""
    # The table is the file's body, or that of its one raw section.
    wrapped = file.body[:4] == len(file.body).to_bytes(3, "little") + b"\x19"
    table = file.body[4:] if wrapped else file.body
    if file.guid == PHOENIX_HASH_FILE:
        size = int.from_bytes(table[8:12], "little") * _HASH_ENTRY.size
        known = table[:8] == b"$HASHTBL" and len(table) >= 12 + size
        table = table[12 : 12 + size]
    else:
        known = len(table) == 2 * _HASH_ENTRY.size
    return list(_HASH_ENTRY.iter_unpack(table)) if known else None


def _vendor_hash_file(dump: Dump, file: File) -> Iterator[str]:
    name = "AMI" if file.guid == AMI_HASH_FILE else "Phoenix"
    entries = _hash_entries(file)
    if entries is None:
        yield f"it is unclear what its {name} hash file covers"
    for digest, base, size in entries or []:
        if size in _UNUSED_SIZES:
            continue
        start = dump.bios.start + base if base < len(dump.bios) else _span(dump, base, size).start
        if overlap(range(start, start + size), dump.outer.span):
            yield f"its {name} hash file covers the DXE volume"
        # Only a hash that matches shows that the entry was understood.
        elif hashlib.sha256(dump.data[start : start + size]).digest() != digest:
            yield f"it is unclear what its {name} hash file covers"


def _vendors(dump: Dump) -> Iterator[str]:
    every_volume = [volume for outer in dump.volumes for volume in outer.walk()]
    for file in (file for volume in every_volume for file in volume.files):
        if file.guid in (AMI_HASH_FILE, PHOENIX_HASH_FILE):
            yield from _vendor_hash_file(dump, file)

    # Other schemes, such as EDK II's FvReportPei, can be recognised because they store a volume's digest.
    places = [dump.data, *(volume.data for volume in every_volume if volume.depth)]
    for volume in {dump.outer, dump.dxe}:
        for algorithm in ("sha1", "sha256", "sha384", "sha512"):
            digest = hashlib.new(algorithm, volume.data).digest()
            if any(digest in place or digest[::-1] in place for place in places):
                yield f"it stores a {algorithm.upper()} hash of the DXE volume"


def require_unprotected(dump: Dump) -> None:
    """Refuse an image in which something covers the DXE volume, or may."""
    for check in (_intel, _amd, _vendors):
        for reason in check(dump):
            raise TierCacheError(
                f"This firmware must not be changed: {reason}. The board might never start again. "
                "Use `tiercache install-driver`, which needs no flashing."
            )
