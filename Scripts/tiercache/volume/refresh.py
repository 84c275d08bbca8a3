"""Bring the pinned files, and what the boot loader had to read from the slow drive, into the cache."""

import fcntl
import os
import random
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tiercache import files
from tiercache.errors import TierCacheError
from tiercache.system import disktool, sysroot, users
from tiercache.volume import pin_files, pin_list, pin_record, safe_paths, sysfs, warm
from tiercache.volume.pin_record import Result
from tiercache.volume.sysfs import Volume
from tiercache.volume.warm import Warmer

# Pins beyond this share of a cache would only push each other out.
_PINNED_SHARE = 0.75
# Caching one file can evict an earlier one, so a pass that fetched anything is followed by another.
# Other programs' reads count as fetches too, hence the limit.
_MOST_RECHECKS = 2


@dataclass(frozen=True)
class Report:
    """`pin_record` has the results of the pins."""

    # Why the boot loader's data was not cached, if it was not.
    loader_problem: str | None


def _warm_loader_ranges(warmers: dict[Volume, Warmer]) -> None:
    table = disktool.hand_off()
    for entry in table["volumes"] if table else []:
        for volume, warmer in warmers.items():
            if entry["backing"] and entry["backing"]["current_uuid"] == volume.uuid:
                with safe_paths.opened(volume.node.resolve(), warm.OPEN_FLAGS) as descriptor:
                    for offset, length in reversed(entry["slow_ranges"]):
                        if offset < volume.size:
                            warmer.warm(descriptor, offset, min(length, volume.size - offset))


def _warm_pin(pin: Path, warmers: dict[Volume, Warmer], room: dict[Volume, int]) -> Result:
    result = Result(str(pin), refreshed=datetime.now().astimezone().isoformat(timespec="seconds"))
    try:
        pinned = pin_files.expand(pin)
    except OSError as error:
        result.problem = error.strerror
        return result
    # In their order on disk, small files would look like one sequential read.
    random.shuffle(pinned)
    mounted = pin_files.MountedVolumes()
    for file in pinned:
        volume = mounted.volume_of(file)
        if volume is None or volume not in warmers:
            result.problem = f"{file} is not on a volume that has a cache"
            continue
        try:
            with safe_paths.opened(file, warm.OPEN_FLAGS) as descriptor:
                status = os.fstat(descriptor)
                if not stat.S_ISREG(status.st_mode):
                    continue
                if status.st_size > room[volume]:
                    result.problem = f"the pins would fill more than {_PINNED_SHARE:.0%} of the cache"
                    continue
                room[volume] -= status.st_size
                result.fast_bytes += status.st_size - warmers[volume].warm(descriptor, 0, status.st_size)
                result.bytes += status.st_size
                result.files += 1
        except OSError as error:
            result.problem = f"{file}: {error.strerror}"
    return result


def _warm_all(pins: list[Path], warmers: dict[Volume, Warmer], room: dict[Volume, int]) -> tuple[list[Result], Report]:
    report = Report(loader_problem=None)
    try:
        _warm_loader_ranges(warmers)
    except (TierCacheError, OSError) as error:
        report = Report(loader_problem=str(error))
    return [_warm_pin(pin, warmers, room) for pin in pins], report


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two refreshes at once would count each other's reads. Users must not be able to hold the lock."""
    file = sysroot.path("/run/tiercache/refresh.lock")
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(file, os.O_WRONLY | os.O_CREAT, files.PRIVATE), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def refresh() -> Report:
    """Read everything until it stays in the cache, and record how much was there already."""
    users.require_root("refresh the pins")
    pin_record.make_private()
    with _one_at_a_time():
        room = {volume: int(cache.size * _PINNED_SHARE) for volume in sysfs.volumes() if (cache := volume.cache)}
        warmers = {volume: Warmer(volume) for volume in room}
        pins = pin_list.load()
        results, report = _warm_all(pins, warmers, dict(room))
        pin_record.save(results)
        checked = 0
        for _ in range(_MOST_RECHECKS):
            fetched = sum(warmer.fetched for warmer in warmers.values())
            if fetched == checked:
                break
            checked = fetched
            _warm_all(pins, warmers, dict(room))
    return report
