"""Which mode suits a pair of drives."""

from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import devices, disktool
from tiercache.system.disktool_json import Drive

_DEFAULT = "The default mode, writethrough,"
_MODULE_COST = (
    "On this module, writeback mode costs speed. Every write now goes through the Optane half, which writes more "
    "slowly than the NAND half: expect a fifth of the speed for large files, and just over half for many small writes. "
    "A long write also pushes everything else out of the cache. `tiercache mode writethrough` goes back."
)


def _rotates(drive: Drive) -> bool | None:
    device = devices.by_node(Path(drive["path"]))
    return device.disk.text("queue/rotational") == "1" if device else None


def for_pair(fast: Drive, slow: Drive) -> str | None:
    """None for image files. Virtual drives claim to rotate, so a hard drive counts only beside one that does not."""
    rotates = _rotates(fast), _rotates(slow)
    if slow["role"] == "nand":
        return f"{_DEFAULT} suits this module. Writeback mode would slow it down, because its NAND half writes faster."
    if rotates == (False, True):
        return (
            f"{_DEFAULT} speeds up only reads from a hard drive. `tiercache mode writeback` speeds up writes too, "
            "but the fast drive then holds the only copy of the newest data."
        )
    if None in rotates:
        return None
    return (
        f"{_DEFAULT} suits this pair. Writeback mode pays only if the fast drive writes much faster than the slow one."
    )


def cost_of_writeback(backing: devices.Device) -> str | None:
    """What a volume has lost by entering writeback mode, if it is on a hybrid module."""
    try:
        halves = [drive["path"] for drive in disktool.scan([])["drives"] if drive["role"] == "nand"]
    except TierCacheError:
        # The mode has changed all the same.
        return None
    return _MODULE_COST if any(devices.by_node(Path(path)) == backing.disk for path in halves) else None
