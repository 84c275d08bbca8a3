"""The firmware's variables, through efivarfs."""

import struct
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import sysroot

GLOBAL = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
IMAGE_SECURITY = "d719b2cb-3d3a-4596-a3bc-dad00e67656f"

_FOLDER = "/sys/firmware/efi/efivars"
_NON_VOLATILE_RUNTIME = struct.pack("<I", 0x7)


def _file(name: str, vendor: str = GLOBAL) -> Path:
    return sysroot.path(f"{_FOLDER}/{name}-{vendor}")


def read(name: str, vendor: str = GLOBAL) -> bytes:
    """A variable's value, or nothing."""
    try:
        return _file(name, vendor).read_bytes()[4:]
    except FileNotFoundError:
        return b""


def write(name: str, value: bytes) -> None:
    """Set a global variable. An empty value deletes it."""
    if not value:
        _file(name).unlink(missing_ok=True)
    elif read(name) != value:
        # efivarfs wants the attributes and the value in one write.
        with _file(name).open("wb", buffering=0) as file:
            file.write(_NON_VOLATILE_RUNTIME + value)


def names() -> list[str]:
    """The names of the global variables."""
    return sorted(file.name.removesuffix(f"-{GLOBAL}") for file in sysroot.path(_FOLDER).glob(f"*-{GLOBAL}"))


def available() -> bool:
    return any(sysroot.path(_FOLDER).glob("*"))


def require_available() -> None:
    if not available():
        raise TierCacheError(
            f"There are no firmware variables in {_FOLDER}. Start this machine in UEFI mode, with efivarfs mounted."
        )


def secure_boot() -> bool:
    return read("SecureBoot") == b"\1"
