"""The Driver#### and Boot#### options that make firmware run our files (UEFI specification, 3.1.3)."""

import re
import struct
from collections.abc import Collection, Mapping, Sequence, Set
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import UUID

from tiercache.install import contents, device_paths, records
from tiercache.system import efi_variables

Kind = Literal["Driver", "Boot"]

_ACTIVE, _FORCE_RECONNECT = 0x1, 0x2
_LABELS = {
    contents.DRIVER: "TierCache",
    contents.SETUP_PAGE: "TierCache setup",
    contents.FALLBACK: "TierCache fallback",
    contents.SHIM: "TierCache",
}
_FILES = {"Driver": (contents.DRIVER, contents.SETUP_PAGE), "Boot": (contents.FALLBACK, contents.SHIM)}
# More than the path to any drive takes.
_ROOM_FOR_DRIVE = struct.pack("<BBH", 1, 4, 96).ljust(96, b"\0")
# A hard drive node of a device path: type, subtype, length, number, start, size, GUID, and "GPT" twice.
_GPT_PARTITION_NODE = re.compile(rb"\x04\x01\x2a\x00.{20}(.{16})\x02\x02", re.DOTALL)
# The vendor node that the driver puts in the path of a volume.
_VOLUME_NODE = b"\x01\x04\x14\x00" + UUID("5d0f8a61-2c7b-4e93-9a54-c18e730bd62f").bytes_le


@dataclass(frozen=True)
class Partition:
    """A GPT partition as a device path names it. `start` and `size` count the drive's blocks."""

    number: int
    start: int
    size: int
    guid: UUID
    drive: Path | None = None


# Stands in for a partition that is yet to be made.
NOWHERE = Partition(1, 0, 0, UUID(int=0))


def _utf16(text: str) -> bytes:
    return f"{text}\0".encode("utf-16-le")


def encode(label: str, partition: Partition, file: str, *, reconnect: bool = False, drive: bytes = b"") -> bytes:
    """An active option for a file. Without the path to its `drive`, firmware must search for the partition's GUID."""
    name = _utf16(f"/{file}".replace("/", "\\"))
    path = drive + struct.pack("<BBHIQQ", 4, 1, 42, partition.number, partition.start, partition.size)
    path += partition.guid.bytes_le + b"\2\2"
    path += struct.pack("<BBH", 4, 4, 4 + len(name)) + name + b"\x7f\xff\4\0"
    return struct.pack("<IH", _ACTIVE | (_FORCE_RECONNECT if reconnect else 0), len(path)) + _utf16(label) + path


def _label(option: bytes) -> str:
    return option[6:].decode("utf-16-le", errors="replace").partition("\0")[0]


def _names(option: bytes, file: str) -> bool:
    """Some firmware stores paths in capitals."""
    return _utf16(file.replace("/", "\\")).upper() in option.upper()


def _partition_guids(option: bytes) -> set[str]:
    return {str(UUID(bytes_le=guid)) for guid in _GPT_PARTITION_NODE.findall(option)}


def _numbers(kind: Kind) -> list[int]:
    return [int(name[-4:], 16) for name in efi_variables.names() if re.fullmatch(f"{kind}[0-9A-Fa-f]{{4}}", name)]


def _options(kind: Kind) -> dict[int, bytes]:
    return {number: efi_variables.read(f"{kind}{number:04X}") for number in _numbers(kind)}


def _listed(name: str) -> list[int]:
    stored = efi_variables.read(name)
    return [number for (number,) in struct.iter_unpack("<H", stored[: len(stored) // 2 * 2])]


def _ours(kind: Kind) -> dict[int, bytes]:
    """Those that we may change. The owner may have given our label to an option for another file."""
    return {
        number: option
        for number, option in _options(kind).items()
        if any(_label(option) == _LABELS[file] and _names(option, file) for file in _FILES[kind])
    }


def installation() -> records.Installation | None:
    """Where our options say that the driver is."""
    stages = [option for option in _ours("Boot").values() if _names(option, contents.SHIM)]
    guids = sorted(_partition_guids(b"".join(stages or _ours("Driver").values())))
    return records.Installation(UUID(guids[0]), "stage" if stages else "load-option") if guids else None


def driver_partitions() -> set[str]:
    """The GUIDs of the partitions that our options point at."""
    labelled = (option for option in _options("Driver").values() if _label(option) in _LABELS.values())
    return _partition_guids(b"".join([*labelled, *_ours("Boot").values()]))


def booted() -> list[int]:
    """The number of the option that started this boot, if firmware tells."""
    return _listed("BootCurrent")[:1]


def _boot_option(numbers: Sequence[int]) -> bytes:
    return efi_variables.read(f"Boot{numbers[0]:04X}") if numbers else b""


def booted_partitions() -> set[str]:
    """The GUID of the partition that firmware started this boot from, if its boot option names one."""
    return _partition_guids(_boot_option(booted()))


def _file(option: bytes) -> str:
    node = re.search(_GPT_PARTITION_NODE.pattern + rb"\x04\x04..((?:..)*?)\0\0", option, re.DOTALL)
    return node[2].decode("utf-16-le", errors="replace").replace("\\", "/").lstrip("/") if node else ""


def likely_loaders() -> set[str]:
    """The file that started this boot, and any that firmware will try first at the next."""
    upcoming = {_file(_boot_option(_listed(name))) for name in ("BootNext", "BootOrder")}
    return {_file(_boot_option(booted())) or contents.DEFAULT_LOADER, *upcoming} - {""}


def naming(partitions: Set[str]) -> set[int]:
    """The boot options for any of these partitions."""
    return {number for number, option in _options("Boot").items() if _partition_guids(option) & partitions}


def plain_partitions_in_order() -> set[str]:
    """The GUIDs of the partitions that active options in BootOrder lead to, other than through a volume."""
    options = (_boot_option([number]) for number in _listed("BootOrder"))
    return _partition_guids(
        b"".join(each for each in options if each and each[0] & _ACTIVE and _VOLUME_NODE not in each)
    )


def _placed(order: list[int], number: int, system: Set[int], *, ahead: bool) -> list[int]:
    """Moves an option up only as far as it must go: just ahead of the system's first option, or else just behind it.

    Further back, a shell or a network boot that never returns could come first.
    """
    if system.isdisjoint(order):
        return order if number in order else [number, *order] if ahead else [*order, number]
    latest = next(index for index, each in enumerate(order) if each in system) + (not ahead)
    if number in order[:latest]:
        return order
    return [*order[:latest], number, *(each for each in order[latest:] if each != number)]


def _replacing_ours(
    kind: Kind, options: Sequence[bytes], system: Set[int] = frozenset(), *, ahead: bool = False
) -> dict[str, bytes]:
    """The writes that make these our only options. After each write, the order names only options that exist."""
    order, old = _listed(f"{kind}Order"), _ours(kind)
    # Of two with one label, the one that the order reaches first stays.
    by_label = {_label(old[number]): number for number in reversed([*order, *old]) if number in old}
    # Firmware may hide an option from Linux. What points at it still shows that its number is in use.
    taken = {*order, *_numbers(kind), *_listed(f"{kind}Current"), *_listed(f"{kind}Next")}
    free = (number for number in range(0x10000) if number not in taken)

    numbers = [by_label[label] if (label := _label(option)) in by_label else next(free) for option in options]
    values = {f"{kind}{number:04X}": option for number, option in zip(numbers, options, strict=True)}
    order = [number for number in order if number in numbers or number not in old]
    for number in numbers:
        order = _placed(order, number, system - old.keys(), ahead=ahead)
    values[f"{kind}Order"] = struct.pack(f"<{len(order)}H", *order)
    values |= {f"{kind}{number:04X}": b"" for number in old.keys() - set(numbers)}
    return {name: value for name, value in values.items() if efi_variables.read(name) != value}


def _working(kind: Kind, partition: Partition, file: str) -> bytes | None:
    """Our active option for this file, in whatever form firmware has given it."""
    for option in _ours(kind).values():
        if option[0] & _ACTIVE and _names(option, file) and str(partition.guid) in _partition_guids(option):
            return option
    return None


def _without_ours(kind: Kind) -> dict[str, bytes]:
    return _replacing_ours(kind, []) if _ours(kind) else {}


def has_boot_order() -> bool:
    """Without one, ours would come first, or would replace one that firmware hides from Linux."""
    return bool(_listed("BootOrder"))


def for_drivers(partition: Partition, files: Collection[str], *, keep_paths: bool = False) -> dict[str, bytes]:
    """The Driver#### variables to write, in order. Their paths are full, since AMI's firmware expands no other."""
    drive = _ROOM_FOR_DRIVE if partition == NOWHERE else b""
    if partition.drive and partition.drive.is_block_device():
        drive = device_paths.to_drive(partition.drive, partition.number)
    options = [
        (keep_paths and _working("Driver", partition, file))
        # Firmware has already connected the drives to find the driver, and must offer them to it again.
        or encode(_LABELS[file], partition, file, reconnect=file == contents.DRIVER, drive=drive)
        for file in _FILES["Driver"]
        if file in files
    ]
    return _replacing_ours("Driver", options)


def for_boot(partition: Partition, file: str, system: Set[int], *, ahead: bool) -> dict[str, bytes]:
    """The same for our boot option. All firmware finds a short path there, also after the drive has moved."""
    option = _working("Boot", partition, file) or encode(_LABELS[file], partition, file)
    return _replacing_ours("Boot", [option], system, ahead=ahead) if has_boot_order() else {}


def for_install(partition: Partition, files: Collection[str], system: Set[int] = frozenset()) -> dict[str, bytes]:
    """The variables to write, in order, where firmware loads the driver itself."""
    return for_drivers(partition, files) | for_boot(partition, contents.FALLBACK, system, ahead=False)


def for_stage(partition: Partition, system: Set[int]) -> dict[str, bytes]:
    return for_boot(partition, contents.SHIM, system, ahead=True) | _without_ours("Driver")


def placeholders(values: Mapping[str, bytes]) -> dict[str, bytes]:
    """Of the writes for a partition that is yet to be made, those that take up room and keep existing options."""
    return {name: value for name, value in values.items() if name.endswith("Order") or not efi_variables.read(name)}


def for_uninstall() -> dict[str, bytes]:
    """The variables to write, in order. There are none if we have no options."""
    return _without_ours("Boot") | _without_ours("Driver")


def write(values: Mapping[str, bytes], undo: ExitStack) -> None:
    efi_variables.write(values, undo)
    if any(name.startswith("Driver") and value for name, value in values.items()):
        records.remember_options_written()
