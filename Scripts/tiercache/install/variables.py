"""Our Driver#### and Boot#### load options (UEFI specification, 3.1.3), through efivarfs."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import UUID

from tiercache.errors import TierCacheError
from tiercache.system import host

Kind = Literal["Driver", "Boot"]

GLOBAL = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
IMAGE_SECURITY = "d719b2cb-3d3a-4596-a3bc-dad00e67656f"

_FOLDER = "/sys/firmware/efi/efivars"
_NON_VOLATILE_RUNTIME = struct.pack("<I", 0x7)
_ACTIVE, _FORCE_RECONNECT = 0x1, 0x2
_LABELS = {"TierCache", "TierCache setup", "TierCache fallback"}


@dataclass(frozen=True)
class Partition:
    """A GPT partition as a device path names it. `start` and `size` count the drive's blocks."""

    number: int
    start: int
    size: int
    guid: UUID


def _file(name: str, vendor: str = GLOBAL) -> Path:
    return host.path(f"{_FOLDER}/{name}-{vendor}")


def read(name: str, vendor: str = GLOBAL) -> bytes:
    """A variable's value, or nothing."""
    try:
        return _file(name, vendor).read_bytes()[4:]
    except FileNotFoundError:
        return b""


def _write(name: str, value: bytes) -> None:
    if not value:
        _file(name).unlink(missing_ok=True)
    elif read(name) != value:
        # efivarfs wants the attributes and the value in one write.
        with _file(name).open("wb", buffering=0) as file:
            file.write(_NON_VOLATILE_RUNTIME + value)


def available() -> bool:
    return any(host.path(_FOLDER).glob("*"))


def require_available() -> None:
    if not available():
        raise TierCacheError(
            f"There are no firmware variables in {_FOLDER}. Start this machine in UEFI mode, with efivarfs mounted."
        )


def secure_boot() -> bool:
    return read("SecureBoot") == b"\1"


def _utf16(text: str) -> bytes:
    return f"{text}\0".encode("utf-16-le")


def load_option(label: str, partition: Partition, file: str, *, reconnect: bool = False) -> bytes:
    """An active option for a file, found by its partition's GUID wherever the drive is plugged in."""
    name = _utf16(f"/{file}".replace("/", "\\"))
    path = struct.pack("<BBHIQQ", 4, 1, 42, partition.number, partition.start, partition.size)
    path += partition.guid.bytes_le + b"\2\2"
    path += struct.pack("<BBH", 4, 4, 4 + len(name)) + name + b"\x7f\xff\4\0"
    return struct.pack("<IH", _ACTIVE | (_FORCE_RECONNECT if reconnect else 0), len(path)) + _utf16(label) + path


def _label(option: bytes) -> str:
    return option[6:].decode("utf-16-le", errors="replace").partition("\0")[0]


def _numbers(kind: Kind) -> Iterator[int]:
    for file in sorted(host.path(_FOLDER).glob(f"{kind}*")):
        if match := re.fullmatch(f"{kind}([0-9A-F]{{4}})-{GLOBAL}", file.name):
            yield int(match[1], 16)


def ours(kind: Kind) -> dict[int, bytes]:
    """Our options by number."""
    options = {number: read(f"{kind}{number:04X}") for number in _numbers(kind)}
    return {number: option for number, option in options.items() if _label(option) in _LABELS}


def replace_ours(kind: Kind, options: Sequence[bytes]) -> None:
    """Make these our only options, last in the order. At every step, the order names only options that exist."""
    stored = read(f"{kind}Order")
    order = [number for (number,) in struct.iter_unpack("<H", stored[: len(stored) // 2 * 2])]
    old = ours(kind)
    by_label = {_label(option): number for number, option in old.items()}
    taken = {*order, *_numbers(kind)}
    free = (number for number in range(0x10000) if number not in taken)

    numbers = [by_label[label] if (label := _label(option)) in by_label else next(free) for option in options]
    for number, option in zip(numbers, options, strict=True):
        _write(f"{kind}{number:04X}", option)
    # An option that the owner has moved keeps its place.
    order = [number for number in order if number in numbers or number not in old]
    order += [number for number in numbers if number not in order]
    _write(f"{kind}Order", struct.pack(f"<{len(order)}H", *order))
    for number in old.keys() - set(numbers):
        _write(f"{kind}{number:04X}", b"")
