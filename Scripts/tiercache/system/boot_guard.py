"""Intel Boot Guard: whether this machine's CPU checks its firmware before running it."""

import os
from enum import Enum

from tiercache.errors import TierCacheError
from tiercache.system import sysroot

_REGISTER = 0x13A
_MEASURED_BOOT, _VERIFIED_BOOT = 1 << 5, 1 << 6


class BootGuard(Enum):
    OFF = "off"
    MEASURED = "measured"
    ENFORCED = "enforced"
    UNKNOWN = "unknown"


def state() -> BootGuard:
    """What the CPU reports. Asking it takes root and the msr module."""
    if "GenuineIntel" not in sysroot.text("/proc/cpuinfo"):
        return BootGuard.UNKNOWN
    try:
        with sysroot.path("/dev/cpu/0/msr").open("rb", buffering=0) as registers:
            value = int.from_bytes(os.pread(registers.fileno(), 8, _REGISTER), "little")
    except OSError:
        return BootGuard.UNKNOWN
    if value & _VERIFIED_BOOT:
        return BootGuard.ENFORCED
    return BootGuard.MEASURED if value & _MEASURED_BOOT else BootGuard.OFF


def require_not_enforced() -> None:
    """Refuse to change this machine's own firmware unless its CPU is known not to verify it."""
    found = state()
    if found is BootGuard.ENFORCED:
        raise TierCacheError(
            "This machine enforces Boot Guard, and would not start with changed firmware. "
            "Use `tiercache install-driver`, which needs no flashing."
        )
    if found is BootGuard.UNKNOWN:
        raise TierCacheError(
            "TierCache cannot tell whether this machine's CPU verifies its firmware. On Intel, run `modprobe msr` and "
            "try again as root. Otherwise use `tiercache install-driver`, which needs no flashing."
        )
