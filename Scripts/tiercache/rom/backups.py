"""Save a chip's contents, and check a saved file before it goes back to a chip."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from tiercache import files
from tiercache.errors import TierCacheError
from tiercache.rom import dump
from tiercache.system import release

_LARGEST_CHECKSUM_FILE = 1 << 20
# An x86 CPU runs the last 16 bytes of the BIOS region first.
_RESET_VECTOR_SIZE = 16
_ADVICE = "Give an intact copy of the file that `tiercache flash` saved from this board. Nothing was written."


@dataclass(frozen=True)
class Backup:
    path: Path
    data: bytes
    # Much of an image has no checksums of its own, so only ours can show that every byte is right.
    has_checksum: bool


def checksum_file(backup: Path) -> Path:
    return Path(f"{backup}.sha256")


def require_new(path: Path) -> None:
    files.require_new(path)
    files.require_new(checksum_file(path))


def save(path: Path, contents: bytes) -> None:
    """Write the backup, and beside it a file for `sha256sum --check`."""
    # A dump holds keys and passwords.
    files.create(path, contents, files.PRIVATE)
    line = f"{hashlib.sha256(contents).hexdigest()}  {path.name}\n"
    files.create(checksum_file(path), os.fsencode(line), files.PRIVATE)


def load(path: Path) -> Backup:
    """Refuse a file that has changed since it was saved."""
    data = dump.read(path)
    if not os.path.exists(checksum_file(path)):
        return Backup(path, data, has_checksum=False)
    if hashlib.sha256(data).hexdigest().encode() not in files.read(checksum_file(path), _LARGEST_CHECKSUM_FILE).lower():
        raise TierCacheError(f"{path} does not match its checksum in {checksum_file(path)}. {_ADVICE}")
    return Backup(path, data, has_checksum=True)


def _fault(backup: bytes, contents: bytes) -> str | None:
    if len(backup) != len(contents):
        return f"The file has {len(backup)} bytes and the chip {len(contents)}."
    if dump.descriptor(backup) != dump.descriptor(contents):
        return "The file's flash descriptor is not the chip's."
    try:
        # `flash` changes only a chip whose contents pass this, so every backup that is needed does.
        end = dump.parse(backup).bios.stop
    except dump.UnusableError as error:
        return error.fault
    return "Its boot block is erased." if len(set(backup[end - _RESET_VECTOR_SIZE : end])) == 1 else None


def require_restorable(backup: Backup, contents: bytes) -> None:
    """Refuse a file that is not of the chip with these contents, or that could not start a board."""
    if fault := _fault(backup.data, contents):
        raise TierCacheError(f"{backup.path} cannot be restored. {fault} {_ADVICE}")


def holds_driver(backup: Backup) -> bool:
    """Whether it is not the vendor's firmware, but what `inject` or `flash` made of that."""
    return release.DRIVER.encode("utf-16-le") in dump.parse(backup.data).dxe.data
