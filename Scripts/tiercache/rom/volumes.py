"""A strict, read-only parser for firmware volumes (PI specification, volume 3).

It shares nothing with FMMT, whose output it judges. Only files that hold volumes are opened; the rest stay bytes.
"""

from __future__ import annotations

import lzma
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from uuid import UUID

FFS2 = UUID("8c8ce578-8a3d-4f1c-9935-896185c32dd3")
FFS3 = UUID("5473c07a-3dcb-4dca-bd6f-1e9689e7349a")
LZMA = UUID("ee4e5898-3914-4259-9d6e-dc7bd79403cf")

# Fields of a volume header.
FILE_SYSTEM = slice(16, 32)
LENGTH = slice(32, 40)
CHECKSUM = slice(50, 52)
BLOCK_COUNT = slice(56, 60)

_SIGNATURE_OFFSET = 40
_SMALLEST_HEADER = 72
_ERASE_POLARITY = 0x800
_FILE_HEADER_SIZE = 24
_LARGE_FILE, _HIGH_ALIGNMENT, _DATA_CHECKSUM = 0x01, 0x02, 0x40
_ALIGNMENTS = (1, 16, 128, 512, 1 << 10, 4 << 10, 32 << 10, 64 << 10)
_DATA_VALID, _DELETED = 0x07, 0x10
_SECTION_GUID_DEFINED, _SECTION_VOLUME = 0x02, 0x17
_MAX_DEPTH = 8
_MAX_UNPACKED = 256 << 20


class FileType(IntEnum):
    DXE_CORE = 0x05
    DRIVER = 0x07
    APPLICATION = 0x09
    MM = 0x0A
    VOLUME_IMAGE = 0x0B
    COMBINED_MM_DXE = 0x0C
    MM_CORE = 0x0D
    PAD = 0xF0


class MalformedError(ValueError):
    """A structure that breaks the specification."""


@dataclass
class Section:
    """`header` starts at the type byte, so it leaves out the size. With `children` or `volume`, `body` was opened."""

    header: bytes
    body: bytes
    children: list[Section] = field(default_factory=list)
    volume: Volume | None = None

    def volumes(self) -> Iterator[Volume]:
        if self.volume:
            yield self.volume
        for child in self.children:
            yield from child.volumes()


@dataclass
class File:
    offset: int
    header: bytes
    body: bytes
    live: bool
    sections: list[Section]

    @property
    def guid(self) -> UUID:
        return UUID(bytes_le=self.header[:16])

    @property
    def type(self) -> int:
        return self.header[18]

    def volumes(self) -> list[Volume]:
        """The volumes directly inside this file."""
        return [volume for section in self.sections for volume in section.volumes()]


@dataclass(eq=False)
class Volume:
    """`offset` counts from the start of the image, and is 0 for a nested volume."""

    data: bytes = field(repr=False)
    offset: int = 0
    depth: int = 0

    def __post_init__(self) -> None:
        if len(self.data) < _SMALLEST_HEADER or self.data[_SIGNATURE_OFFSET:][:4] != b"_FVH":
            raise MalformedError("a volume has no header")
        if len(self.header) < _SMALLEST_HEADER or len(self.header) % 2 or _sum16(self.header):
            raise MalformedError("a volume header has a wrong checksum")
        if int.from_bytes(self.data[LENGTH], "little") != len(self.data):
            raise MalformedError("a volume's length is wrong")

    @property
    def header(self) -> bytes:
        return self.data[: int.from_bytes(self.data[48:50], "little")]

    @property
    def span(self) -> range:
        return range(self.offset, self.offset + len(self.data))

    @property
    def mapped_size(self) -> int:
        """The size according to the block map, which must agree with the length."""
        blocks = self.header[BLOCK_COUNT.start :]
        return sum(count * size for count, size in struct.iter_unpack("<II", blocks[: len(blocks) // 8 * 8]))

    @property
    def erased(self) -> bytes:
        return b"\xff" if int.from_bytes(self.data[44:48], "little") & _ERASE_POLARITY else b"\0"

    @cached_property
    def files(self) -> list[File]:
        """Every file, with pad files and deleted ones. Empty if this is not a firmware file system."""
        if UUID(bytes_le=self.data[FILE_SYSTEM]) not in (FFS2, FFS3):
            return []
        files = []
        offset = _align(len(self.header), 8)
        while len(header := self.data[offset : offset + _FILE_HEADER_SIZE]) == _FILE_HEADER_SIZE:
            if not header.strip(self.erased):
                break
            files.append(file := self._file_at(offset))
            offset = _align(offset + len(file.header) + len(file.body), 8)
        return files

    @property
    def free_space(self) -> bytes:
        """What follows the last file."""
        last = self.files[-1]
        return self.data[_align(last.offset + len(last.header) + len(last.body), 8) :]

    def _file_at(self, offset: int) -> File:
        attributes = self.data[offset + 19]
        header = self.data[offset : offset + _FILE_HEADER_SIZE + (8 if attributes & _LARGE_FILE else 0)]
        size = int.from_bytes(header[24:] or header[20:23], "little")
        body = self.data[offset + len(header) : offset + size]
        state = header[23] ^ self.erased[0]
        alignment = _ALIGNMENTS[attributes >> 3 & 7]
        if attributes & _HIGH_ALIGNMENT:
            alignment = 128 << 10 << (attributes >> 3 & 7)

        faults = {
            "a wrong size": size != len(header) + len(body),
            "a wrong header checksum": (sum(header) - header[17] - header[23]) % 256,
            "a wrong data checksum": attributes & _DATA_CHECKSUM and (sum(body) + header[17]) % 256,
            "an invalid state": state & ~0x18 != _DATA_VALID,
            "misaligned data": (offset + len(header)) % alignment,
        }
        for fault, found in faults.items():
            if found:
                raise MalformedError(f"file {UUID(bytes_le=header[:16])} has {fault}")
        live = not state & _DELETED
        sections = _sections(body, self.depth + 1) if live and header[18] == FileType.VOLUME_IMAGE else []
        return File(offset, header, body, live, sections)

    def walk(self) -> Iterator[Volume]:
        """This volume and every one nested in it."""
        yield self
        for file in self.files:
            for volume in file.volumes():
                yield from volume.walk()


def _align(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


def _sum16(data: bytes) -> int:
    return sum(word for (word,) in struct.iter_unpack("<H", data)) % 0x10000


def _unpack(data: bytes) -> bytes:
    decoder = lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=2 * _MAX_UNPACKED)
    try:
        unpacked = decoder.decompress(data, _MAX_UNPACKED)
    except lzma.LZMAError as error:
        raise MalformedError(f"a compressed section is damaged ({error})") from None
    # Firmware sizes its buffer from this field.
    if len(unpacked) != int.from_bytes(data[5:13], "little"):
        raise MalformedError("a compressed section does not have its stated size")
    return unpacked


def _sections(data: bytes, depth: int) -> list[Section]:
    if depth > _MAX_DEPTH:
        raise MalformedError("volumes are nested too deeply")
    sections = []
    offset = 0
    while offset + 4 <= len(data):
        size, common = int.from_bytes(data[offset : offset + 3], "little"), 4
        if size == 0xFFFFFF:
            size, common = int.from_bytes(data[offset + 4 : offset + 8], "little"), 8
        if not common <= size <= len(data) - offset:
            raise MalformedError("a section has a wrong size")
        kind, body = data[offset + 3 : offset + 4], data[offset + common : offset + size]
        if kind[0] == _SECTION_VOLUME:
            sections.append(Section(kind, body, volume=Volume(body, depth=depth)))
        elif kind[0] == _SECTION_GUID_DEFINED and body[:16] == LZMA.bytes_le:
            start = max(int.from_bytes(body[16:18], "little") - common, 0)
            sections.append(Section(kind + body[:start], body[start:], _sections(_unpack(body[start:]), depth + 1)))
        else:
            sections.append(Section(kind, body))
        offset = _align(offset + size, 4)
    return sections


def find(image: bytes, region: range) -> list[Volume]:
    """The outermost volumes in a region of an image. Their files are parsed on first use."""
    volumes = []
    offset = region.start
    while (signature := image.find(b"_FVH", offset + _SIGNATURE_OFFSET, region.stop)) >= 0:
        offset = signature - _SIGNATURE_OFFSET
        length = int.from_bytes(image[offset + LENGTH.start : signature], "little")
        try:
            volumes.append(Volume(image[offset : min(offset + length, region.stop)], offset))
            offset += length
        except MalformedError:
            offset += 1
    return volumes


def require_no_others(image: bytes, region: range, found: list[Volume]) -> None:
    """`find` passes over a volume whose header is damaged. Its file system and signature still give it away."""
    file_system = b"|".join(re.escape(guid.bytes_le) for guid in (FFS2, FFS3))
    for header in re.compile(b"(?s)(?:%b).{8}_FVH" % file_system).finditer(image, region.start, region.stop):
        if not any(header.start() in volume.span for volume in found):
            raise MalformedError(f"the volume at {header.start() - FILE_SYSTEM.start:#x} has a wrong header")
