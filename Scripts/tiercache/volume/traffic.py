"""What each drive has done for a volume since it started.

The amounts come from the block layer's counts. bcache's own count of bypassed bytes overflows at 2.4 MB/s.
"""

import re
from typing import TypedDict

from tiercache.system import sysroot
from tiercache.volume import drive_speeds, steering, sysfs


class Traffic(TypedDict):
    fast_read_bytes: int
    slow_read_bytes: int
    written_bytes: int
    passed_by_bytes: int
    admitted_hit_percent: float | None
    recent_admitted_hit_percent: float | None
    policy: str | None
    refetching: bool


def _admitted_hit_percent(volume: sysfs.Volume, period: str) -> float | None:
    hits, misses = (volume.amount(f"stats_{period}/cache_{outcome}") for outcome in ("hits", "misses"))
    return round(100 * hits / (hits + misses), 1) if hits + misses else None


def _most_admitted(volume: sysfs.Volume) -> int:
    """bcache cuts the figure down to a tenth of its unit. What it cuts off has not passed by."""
    shown = volume.get("cache/cache0/written")
    return sysfs.parse_amount(shown) + sysfs.parse_amount(re.sub(r"^[\d.]+", "0.1", shown))


def of(volume: sysfs.Volume) -> Traffic:
    """The fast drive's own count includes its metadata, so its part is what the slow drive did not read."""
    try:
        read, written = volume.bytes_read(), volume.bytes_written()
        slow = min(read, max(0, volume.backing.bytes_read() - drive_speeds.other_reads(volume.backing)))
    except OSError:
        # The volume or its slow drive has gone.
        read = written = slow = 0
    return {
        "fast_read_bytes": read - slow,
        "slow_read_bytes": slow,
        "written_bytes": written,
        "passed_by_bytes": max(0, slow + written - _most_admitted(volume)),
        "admitted_hit_percent": _admitted_hit_percent(volume, "total"),
        "recent_admitted_hit_percent": _admitted_hit_percent(volume, "five_minute"),
        "policy": steering.stance(volume),
        "refetching": volume.has_cache and sysroot.path(f"/run/tiercache/refetch/{volume.backing.name}").exists(),
    }
