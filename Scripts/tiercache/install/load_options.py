"""The Driver#### and Boot#### options that make firmware run our files (UEFI specification, 3.1.3)."""

import re
import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from tiercache.install import esp
from tiercache.system import efi_variables

Kind = Literal["Driver", "Boot"]

_ACTIVE, _FORCE_RECONNECT = 0x1, 0x2
_LABELS = {"TierCache", "TierCache setup", "TierCache fallback"}
# A hard drive node of a device path: type, subtype, length, number, start, size, GUID, and "GPT" twice.
_GPT_PARTITION_NODE = re.compile(rb"\x04\x01\x2a\x00.{20}(.{16})\x02\x02", re.DOTALL)


@dataclass(frozen=True)
class Partition:
    """A GPT partition as a device path names it. `start` and `size` count the drive's blocks."""

    number: int
    start: int
    size: int
    guid: UUID


def _utf16(text: str) -> bytes:
    return f"{text}\0".encode("utf-16-le")


def encode(label: str, partition: Partition, file: str, *, reconnect: bool = False) -> bytes:
    """An active option for a file. Firmware finds it by its partition's GUID, wherever the drive is plugged in."""
    name = _utf16(f"/{file}".replace("/", "\\"))
    path = struct.pack("<BBHIQQ", 4, 1, 42, partition.number, partition.start, partition.size)
    path += partition.guid.bytes_le + b"\2\2"
    path += struct.pack("<BBH", 4, 4, 4 + len(name)) + name + b"\x7f\xff\4\0"
    return struct.pack("<IH", _ACTIVE | (_FORCE_RECONNECT if reconnect else 0), len(path)) + _utf16(label) + path


def _label(option: bytes) -> str:
    return option[6:].decode("utf-16-le", errors="replace").partition("\0")[0]


def _partition_guids(option: bytes) -> set[str]:
    return {str(UUID(bytes_le=guid)) for guid in _GPT_PARTITION_NODE.findall(option)}


def _numbers(kind: Kind) -> list[int]:
    return [int(name[-4:], 16) for name in efi_variables.names() if re.fullmatch(f"{kind}[0-9A-F]{{4}}", name)]


def ours(kind: Kind) -> dict[int, bytes]:
    """Our options by number."""
    options = {number: efi_variables.read(f"{kind}{number:04X}") for number in _numbers(kind)}
    return {number: option for number, option in options.items() if _label(option) in _LABELS}


def driver_partitions() -> set[str]:
    """The GUIDs of the partitions that our Driver#### options point at."""
    return _partition_guids(b"".join(ours("Driver").values()))


def booted_partitions() -> set[str]:
    """The GUID of the partition that firmware started this boot from, if its boot option names one."""
    number = efi_variables.read("BootCurrent")
    return _partition_guids(efi_variables.read(f"Boot{int.from_bytes(number, 'little'):04X}")) if number else set()


def _replace_ours(kind: Kind, options: Sequence[bytes]) -> None:
    """Make these our only options, last in the order. At every step, the order names only options that exist."""
    stored = efi_variables.read(f"{kind}Order")
    order = [number for (number,) in struct.iter_unpack("<H", stored[: len(stored) // 2 * 2])]
    old = ours(kind)
    by_label = {_label(option): number for number, option in old.items()}
    taken = {*order, *_numbers(kind)}
    free = (number for number in range(0x10000) if number not in taken)

    numbers = [by_label[label] if (label := _label(option)) in by_label else next(free) for option in options]
    for number, option in zip(numbers, options, strict=True):
        efi_variables.write(f"{kind}{number:04X}", option)
    # An option that the owner has moved keeps its place.
    order = [number for number in order if number in numbers or number not in old]
    order += [number for number in numbers if number not in order]
    efi_variables.write(f"{kind}Order", struct.pack(f"<{len(order)}H", *order))
    for number in old.keys() - set(numbers):
        efi_variables.write(f"{kind}{number:04X}", b"")


def install(partition: Partition, files: Collection[str]) -> None:
    # Firmware has already connected the drives to find this file, and must offer them to the new driver again.
    drivers = [encode("TierCache", partition, esp.DRIVER, reconnect=True)]
    if esp.SETUP_PAGE in files:
        drivers.append(encode("TierCache setup", partition, esp.SETUP_PAGE))
    _replace_ours("Driver", drivers)
    _replace_ours("Boot", [encode("TierCache fallback", partition, esp.FALLBACK)])


def installed() -> bool:
    return bool(ours("Driver") or ours("Boot"))


def uninstall() -> None:
    _replace_ours("Boot", [])
    _replace_ours("Driver", [])
