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


# Stands in for a partition that is yet to be made.
NOWHERE = Partition(1, 0, 0, UUID(int=0))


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


def _is_our_file(kind: Kind, option: bytes) -> bool:
    """Some firmware stores paths in capitals."""
    files = (esp.DRIVER, esp.SETUP_PAGE) if kind == "Driver" else (esp.FALLBACK,)
    return any(_utf16(file.replace("/", "\\")).upper() in option.upper() for file in files)


def _partition_guids(option: bytes) -> set[str]:
    return {str(UUID(bytes_le=guid)) for guid in _GPT_PARTITION_NODE.findall(option)}


def _numbers(kind: Kind) -> list[int]:
    return [int(name[-4:], 16) for name in efi_variables.names() if re.fullmatch(f"{kind}[0-9A-Fa-f]{{4}}", name)]


def labelled(kind: Kind) -> dict[int, bytes]:
    """The options that have one of our labels, by number."""
    options = {number: efi_variables.read(f"{kind}{number:04X}") for number in _numbers(kind)}
    return {number: option for number, option in options.items() if _label(option) in _LABELS}


def _ours(kind: Kind) -> dict[int, bytes]:
    """Those that we may change. The owner may have given our label to an option for another file."""
    return {number: option for number, option in labelled(kind).items() if _is_our_file(kind, option)}


def driver_partitions() -> set[str]:
    """The GUIDs of the partitions that our Driver#### options point at."""
    return _partition_guids(b"".join(labelled("Driver").values()))


def booted_partitions() -> set[str]:
    """The GUID of the partition that firmware started this boot from, if its boot option names one."""
    number = efi_variables.read("BootCurrent")
    return _partition_guids(efi_variables.read(f"Boot{int.from_bytes(number, 'little'):04X}")) if number else set()


def _listed(name: str) -> list[int]:
    stored = efi_variables.read(name)
    return [number for (number,) in struct.iter_unpack("<H", stored[: len(stored) // 2 * 2])]


def _replacing_ours(kind: Kind, options: Sequence[bytes]) -> dict[str, bytes]:
    """The writes that make these our only options. After each write, the order names only options that exist."""
    order, old = _listed(f"{kind}Order"), _ours(kind)
    # Of two with one label, the one that the order reaches first stays.
    by_label = {_label(old[number]): number for number in reversed([*order, *old]) if number in old}
    # Firmware may hide an option from Linux. What points at it still shows that its number is in use.
    taken = {*order, *_numbers(kind), *_listed(f"{kind}Current"), *_listed(f"{kind}Next")}
    free = (number for number in range(0x10000) if number not in taken)

    numbers = [by_label[label] if (label := _label(option)) in by_label else next(free) for option in options]
    values = {f"{kind}{number:04X}": option for number, option in zip(numbers, options, strict=True)}
    # An option that the owner has moved keeps its place, and a new one goes last.
    order = [number for number in order if number in numbers or number not in old]
    order += [number for number in numbers if number not in order]
    values[f"{kind}Order"] = struct.pack(f"<{len(order)}H", *order)
    values |= {f"{kind}{number:04X}": b"" for number in old.keys() - set(numbers)}
    return {name: value for name, value in values.items() if efi_variables.read(name) != value}


def has_boot_order() -> bool:
    """Without one, ours would come first, or would replace one that firmware hides from Linux."""
    return bool(_listed("BootOrder"))


def for_install(partition: Partition, files: Collection[str]) -> dict[str, bytes]:
    """The variables to write, in order."""
    # Firmware has already connected the drives to find this file, and must offer them to the new driver again.
    drivers = [encode("TierCache", partition, esp.DRIVER, reconnect=True)]
    if esp.SETUP_PAGE in files:
        drivers.append(encode("TierCache setup", partition, esp.SETUP_PAGE))
    fallback = encode("TierCache fallback", partition, esp.FALLBACK)
    return _replacing_ours("Driver", drivers) | (_replacing_ours("Boot", [fallback]) if has_boot_order() else {})


def placeholders(files: Collection[str]) -> dict[str, bytes]:
    """Writes that take up the room of `for_install` before its partition exists. Existing options are kept."""
    values = for_install(NOWHERE, files)
    return {name: value for name, value in values.items() if name.endswith("Order") or not efi_variables.read(name)}


def for_uninstall() -> dict[str, bytes]:
    """The variables to write, in order. There are none if we have no options."""
    kinds: list[Kind] = ["Boot", "Driver"]
    return {name: value for kind in kinds if _ours(kind) for name, value in _replacing_ours(kind, []).items()}
