"""Facts about the running machine that decide how the driver may be installed or removed."""

import os
from enum import Enum
from pathlib import Path

from tiercache.errors import TierCacheError

ROOT = Path("/")

_BOOT_MOUNTS = ("/", "/usr", "/boot", "/boot/efi", "/efi")
_BOOT_GUARD_MSR = 0x13A
_MEASURED_BOOT, _VERIFIED_BOOT = 1 << 5, 1 << 6


class BootGuard(Enum):
    OFF = "off"
    MEASURED = "measured"
    ENFORCED = "enforced"
    UNKNOWN = "unknown"


def path(name: str) -> Path:
    """An absolute path on the machine."""
    return ROOT / name.lstrip("/")


def text(name: str) -> str:
    """A small file's contents, or nothing if it cannot be read."""
    try:
        return path(name).read_text(errors="replace").strip()
    except OSError:
        return ""


def mounts() -> dict[str, Path | None]:
    """Each mount point, and the sysfs folder of its block device if it has one."""
    found: dict[str, Path | None] = {}
    for line in text("/proc/self/mountinfo").splitlines():
        fields = line.split(" ")
        # Btrfs reports a made-up device number, so the source's name is the second chance.
        source = path(fields[fields.index("-") + 2]).resolve().name
        folders = (path(f"/sys/dev/block/{fields[2]}"), path(f"/sys/class/block/{source}"))
        point = fields[4].replace("\\040", " ")
        found[point] = next((folder.resolve() for folder in folders if (folder / "dev").exists()), None)
    return found


def is_cached(device: Path) -> bool:
    """Whether a block device, given by its sysfs folder, is a bcache volume or lies on one."""
    below = [device.parent] if (device / "partition").exists() else list(device.glob("slaves/*"))
    return device.name.startswith("bcache") or any(is_cached(each.resolve()) for each in below)


def boots_from_volume() -> bool:
    """Whether the system needs the driver to start. A root that cannot be traced counts if there is any volume."""
    devices = mounts()
    if devices.get("/") is None and any(path("/sys/class/block").glob("bcache*")):
        return True
    return any(device and is_cached(device) for device in map(devices.get, _BOOT_MOUNTS))


def require_uncached_root(action: str) -> None:
    """Refuse to take away something that a cached system needs."""
    if boots_from_volume():
        raise TierCacheError(
            f"This system runs from a cached volume, and might not start again after {action}. "
            "Run `tiercache disable` and restart first."
        )


def boot_guard() -> BootGuard:
    """What the CPU's fuses say. Reading them takes root and the msr module."""
    if "GenuineIntel" not in text("/proc/cpuinfo"):
        return BootGuard.UNKNOWN
    try:
        with path("/dev/cpu/0/msr").open("rb", buffering=0) as registers:
            value = int.from_bytes(os.pread(registers.fileno(), 8, _BOOT_GUARD_MSR), "little")
    except OSError:
        return BootGuard.UNKNOWN
    if value & _VERIFIED_BOOT:
        return BootGuard.ENFORCED
    return BootGuard.MEASURED if value & _MEASURED_BOOT else BootGuard.OFF


def require_no_boot_guard() -> None:
    """Refuse to change this machine's own firmware unless its CPU is known not to verify it."""
    state = boot_guard()
    if state is BootGuard.ENFORCED:
        raise TierCacheError(
            "This machine enforces Boot Guard, and would not start with changed firmware. "
            "Use `tiercache install-driver`, which needs no flashing."
        )
    if state is BootGuard.UNKNOWN:
        raise TierCacheError(
            "Whether this machine's CPU verifies its firmware cannot be told. On Intel, run `modprobe msr` and try "
            "again as root. Otherwise use `tiercache install-driver`, which needs no flashing."
        )
