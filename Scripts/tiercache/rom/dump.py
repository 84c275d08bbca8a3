"""A dump of a flash chip: whether a file is one, and where its BIOS region and DXE volume lie."""

import struct
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from tiercache import files
from tiercache.errors import TierCacheError
from tiercache.rom import volumes
from tiercache.rom.volumes import FileType, Volume

BLOCK = 4096

_MAX_SIZE = 256 << 20
_DESCRIPTOR_SIGNATURE = bytes.fromhex("5aa5f00f")
_CAPSULE_GUIDS = {
    UUID(guid).bytes_le
    for guid in (
        "3b6686bd-0d76-4030-b70e-b5519e2fc5a0",  # UEFI
        "6dcbd5ed-e82d-4c44-bda1-7194199ad92a",  # UEFI firmware management
        "539182b9-abb5-4391-b69a-e3a943f72fcc",  # Intel
        "4a3ca68b-7723-48fb-803d-578cc1fec44d",  # AMI, signed
        "14eebb90-890a-43db-aed1-5d3c4588a418",  # AMI, unsigned
    )
}
_USE_A_DUMP = "Use a whole dump of the board's own chip, as `flashrom --read` makes."
_DO_NOT_FLASH = "Use `tiercache install-driver`, which needs no flashing."
_READ_AGAIN = "Read the chip again."


class UnusableError(TierCacheError):
    """An image that we cannot work with. `fault` is the message without its advice."""

    def __init__(self, fault: str, advice: str) -> None:
        super().__init__(f"{fault} {advice}")
        self.fault = fault


@dataclass(frozen=True)
class Dump:
    """`dxe` holds the DXE core. `outer` is the volume in flash that contains it, or is it."""

    data: bytes
    bios: range
    volumes: list[Volume]
    outer: Volume
    dxe: Volume


def overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


def read(path: Path) -> bytes:
    """The file's contents, unless it plainly is not what a chip holds."""
    data = files.read(path, _MAX_SIZE)
    states_own_size = len(data) >= 28 and struct.unpack_from("<I", data, 24)[0] == len(data)
    if data[:16] in _CAPSULE_GUIDS or states_own_size or data[:2] == b"MZ" or data[8:16] == b"_AMIPFAT":
        raise TierCacheError(f"{path} is a vendor's update capsule, not a dump. {_USE_A_DUMP}")
    if not data or len(data) % BLOCK:
        raise TierCacheError(f"{path} does not have the size of a flash chip. {_USE_A_DUMP}")
    return data


def descriptor(data: bytes) -> bytes | None:
    """The Intel flash descriptor, which divides a chip into regions."""
    return data[:BLOCK] if data[16:20] == _DESCRIPTOR_SIGNATURE else None


def bios_region(data: bytes) -> range:
    """The BIOS region. Without a descriptor, that is everything."""
    if descriptor(data) is None:
        return range(len(data))
    table = data[0x16] << 4
    base, limit = struct.unpack_from("<HH", data, table + 4)
    region = range((base & 0x7FFF) * BLOCK, ((limit & 0x7FFF) + 1) * BLOCK)
    if not region or region.start == 0 or region.stop > len(data):
        raise UnusableError(
            "The flash descriptor puts the BIOS region outside this image: it is cut short, "
            "or the board has two chips.",
            _DO_NOT_FLASH,
        )
    return region


def parse(data: bytes) -> Dump:
    """Find the one DXE volume, or say why there is none to change."""
    bios = bios_region(data)
    if data.find(b"LARCHIVE") >= 0 and data.find(b"__FMAP__") >= 0:
        raise UnusableError("This is a coreboot image.", "Build its payload from Platform/UefiPayload instead.")
    found = volumes.find(data, bios)
    if not found:
        raise UnusableError("The image holds no UEFI firmware volume.", _USE_A_DUMP)
    if found[-1].span.stop != bios.stop:
        raise UnusableError("The image does not end with a boot block, so it is unclear what protects it.", _USE_A_DUMP)
    try:
        volumes.require_no_others(data, bios, found)
        holders = [
            (outer, volume)
            for outer in found
            for volume in outer.walk()
            if any(file.live and file.type == FileType.DXE_CORE for file in volume.files)
        ]
    except volumes.MalformedError as error:
        raise UnusableError(f"The image is damaged or not standard: {error}.", _READ_AGAIN) from None
    if len(holders) != 1:
        reason = (
            f"The image has {len(holders)} DXE volumes, and it is unclear which one boots."
            if holders
            else "No DXE volume was found: it may be signed, or compressed with something other than LZMA."
        )
        raise UnusableError(reason, _DO_NOT_FLASH)
    return Dump(data, bios, found, *holders[0])


def require_whole(dump: Dump) -> None:
    """Refuse a dump that has lost its front. `parse` notices a lost end."""
    size = len(dump.data)
    # Chips' sizes are powers of two. Emulators keep the code in a file of its own, which holds only volumes.
    if descriptor(dump.data) is None and size.bit_count() > 1 and sum(len(each.data) for each in dump.volumes) < size:
        raise UnusableError("The image does not have the size of a flash chip: its front is missing.", _USE_A_DUMP)
