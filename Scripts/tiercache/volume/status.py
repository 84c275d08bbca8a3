"""Gather what `tiercache status` shows. The result is its JSON."""

import json
import re
from typing import Any

from tiercache import process
from tiercache.errors import TierCacheError
from tiercache.system import disktool, handoff, host
from tiercache.volume import sysfs

_UNKNOWN_HEALTH = {"write_cache": None, "wear_percent": None, "critical_warning": None}


def _drive(device: sysfs.Device) -> dict[str, Any]:
    answer = process.run([disktool.path(), "health", device.name], check=False)
    return {
        "device": f"/dev/{device.name}",
        "model": device.identity("model"),
        "serial": device.identity("serial"),
        "size": device.size,
        **(json.loads(answer.stdout) if answer.returncode == 0 else _UNKNOWN_HEALTH),
    }


def _hit_percent(volume: sysfs.Volume, period: str) -> float | None:
    """Unlike bcache's own ratio, this counts the reads that bypassed the cache."""
    hits, misses = (
        sum(volume.amount(f"stats_{period}/cache_{kind}{outcome}") for kind in ("", "bypass_"))
        for outcome in ("hits", "misses")
    )
    return round(100 * hits / (hits + misses), 1) if hits + misses else None


def _used_percent(volume: sysfs.Volume) -> int | None:
    unused = re.search(r"Unused:\s*(\d+)%", volume.get("cache/cache0/priority_stats"))
    return 100 - int(unused[1]) if unused else None


def _warnings(report: dict[str, Any]) -> list[str]:
    warnings = []
    if report["cache"] is None:
        warnings.append("No cache is attached. Reconnect the fast drive, or give it a new one with `tiercache attach`.")
    elif (report["mode"] == "writeback" or report["state"] == "dirty") and report["backing"]["write_cache"]:
        warnings.append("The slow drive's write cache is on, so a power cut can lose data that is being written back.")
    for drive in filter(None, (report["cache"], report["backing"])):
        if drive["critical_warning"]:
            warnings.append(f"{drive['device']} reports a critical warning. Back up now, and replace it.")
        elif (drive["wear_percent"] or 0) >= 100:
            warnings.append(f"{drive['device']} has used up its rated writes. Plan to replace it.")
    return warnings


def _volume(volume: sysfs.Volume) -> dict[str, Any]:
    cache = volume.cache
    report = {
        "device": f"/dev/{volume.name}",
        "label": volume.get("label"),
        "uuid": volume.uuid,
        "size": volume.size,
        "mode": volume.mode,
        "state": volume.get("state"),
        "dirty_bytes": volume.amount("dirty_data"),
        "hit_percent": _hit_percent(volume, "total"),
        "recent_hit_percent": _hit_percent(volume, "five_minute"),
        "cache_used_percent": _used_percent(volume),
        "cache": _drive(cache) if cache else None,
        "backing": _drive(volume.backing),
    }
    return report | {"warnings": _warnings(report)}


def gather() -> dict[str, Any]:
    """The running volumes, the firmware's table, and what the boot scripts had to say."""
    try:
        firmware = handoff.read()
        problem = None if firmware else "No table was published, so the TierCache driver did not run at this boot."
    except TierCacheError as error:
        firmware, problem = None, str(error)
    problems = [f"problems/{file.name}" for file in sorted(host.path("/run/tiercache/problems").glob("*"))]
    messages = [line for name in ("notes", *problems) for line in host.text(f"/run/tiercache/{name}").splitlines()]
    return {
        "volumes": [_volume(volume) for volume in sysfs.volumes()],
        "firmware": firmware,
        "firmware_problem": problem,
        "messages": list(dict.fromkeys(messages)),
        "hibernation_blocked": host.path("/run/systemd/sleep.conf.d/zz-tiercache.conf").exists(),
    }
