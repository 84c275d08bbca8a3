"""Heeds the locks that tiercache-disk (Common/Lock.h) and QEMU take on image files."""

import fcntl
import struct
from contextlib import suppress
from pathlib import Path

from tiercache.errors import TierCacheError

_FLOCK = struct.Struct("hhqqi4x")


def require_free_to_write(image: Path) -> None:
    """Takes no lock: mtools takes its own, and on NFS the two would collide."""
    holder = fcntl.F_UNLCK
    # Some file systems have no locks.
    with image.open("r+b") as file, suppress(OSError):
        holder = _FLOCK.unpack(fcntl.fcntl(file, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0)))[0]
    if holder != fcntl.F_UNLCK:
        raise TierCacheError(
            f"{image} is busy: another program, such as a virtual machine, has it locked. Stop that first."
        )
