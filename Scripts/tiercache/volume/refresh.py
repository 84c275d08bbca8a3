"""Bring the loader's slow ranges and the pinned files into the cache, and remember how that went."""

import fcntl
import json
import os
import random
import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from tiercache.errors import TierCacheError
from tiercache.system import handoff, host
from tiercache.volume import pin_files, pin_list, sysfs, system
from tiercache.volume.warm import Warmer, opened, warming

# Pins beyond this share of a cache would only push each other out.
_PINNED_SHARE = 0.75
# One promotion can evict an earlier one, so a pass that fetched anything is followed by another.
# Other programs' reads count as fetches too, hence the limit.
_MOST_RECHECKS = 2
_RECORD = "/var/lib/tiercache/pins.json"


def _warm_loader_ranges(warmers: dict[sysfs.Volume, Warmer]) -> None:
    table = handoff.read()
    for entry in table["volumes"] if table else []:
        for volume, warmer in warmers.items():
            if entry["backing"] and entry["backing"]["current_uuid"] == volume.uuid:
                with opened(volume.node) as descriptor:
                    for offset, length in reversed(entry["slow_ranges"]):
                        if offset < volume.size:
                            warmer.warm(descriptor, offset, min(length, volume.size - offset))


def _empty_result(pin: Path) -> dict[str, Any]:
    return {"path": str(pin), "refreshed": None, "files": 0, "bytes": 0, "fast_bytes": 0, "problem": None}


def _warm_pin(pin: Path, warmers: dict[sysfs.Volume, Warmer], room: dict[sysfs.Volume, int]) -> dict[str, Any]:
    result = _empty_result(pin)
    result["refreshed"] = datetime.now().astimezone().isoformat(timespec="seconds")
    try:
        files = pin_files.expand(pin)
    except (OSError, RuntimeError) as error:  # The second is pathlib's for a loop of links.
        return result | {"problem": getattr(error, "strerror", None) or str(error)}
    # In their order on disk, small files would look like one sequential read.
    random.shuffle(files)
    mounts = pin_files.Mounts()
    for file in files:
        volume = mounts.volume_of(file)
        if volume is None or volume not in warmers:
            result["problem"] = f"{file} is not on a volume that has a cache"
            continue
        try:
            with opened(file) as descriptor:
                size = os.fstat(descriptor).st_size
                if size > room[volume]:
                    result["problem"] = f"the pins would fill more than {_PINNED_SHARE:.0%} of the cache"
                    continue
                room[volume] -= size
                result["fast_bytes"] += size - warmers[volume].warm(descriptor, 0, size)
                result["bytes"] += size
                result["files"] += 1
        except OSError as error:
            result["problem"] = f"{file}: {error.strerror}"
    return result


def _warm_all(
    pins: list[Path], warmers: dict[sysfs.Volume, Warmer], room: dict[sysfs.Volume, int]
) -> tuple[list[dict[str, Any]], Exception | None]:
    """The pins' results, and what kept the loader's data out, if anything."""
    failure = None
    try:
        _warm_loader_ranges(warmers)
    except (TierCacheError, OSError) as error:
        failure = error
    return [_warm_pin(pin, warmers, room) for pin in pins], failure


def refresh() -> None:
    """Warm everything until it stays. Refreshes take turns, since each restores the tuning that it found."""
    lock_file = host.path("/run/tiercache/refresh.lock")
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with lock_file.open("w") as lock, ExitStack() as stack:
        fcntl.flock(lock, fcntl.LOCK_EX)
        room = {volume: int(cache.size * _PINNED_SHARE) for volume in sysfs.volumes() if (cache := volume.cache)}
        warmers = {volume: stack.enter_context(warming(volume)) for volume in room}
        pins = pin_list.load()
        results, failure = _warm_all(pins, warmers, dict(room))
        if failure:
            print(f"tiercache: the boot loader's data was not cached: {failure}", file=sys.stderr)
        if results:
            system.replace(host.path(_RECORD), json.dumps(results).encode())
        checked = 0
        for _ in range(_MOST_RECHECKS):
            fetched = sum(warmer.fetched for warmer in warmers.values())
            if fetched == checked:
                break
            checked = fetched
            _warm_all(pins, warmers, dict(room))


def report() -> list[dict[str, Any]]:
    """Each pin, with the figures of its last refresh."""
    try:
        last = {result["path"]: result for result in json.loads(host.path(_RECORD).read_bytes())}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        last = {}
    return [_empty_result(pin) | last.get(str(pin), {}) for pin in pin_list.load()]
