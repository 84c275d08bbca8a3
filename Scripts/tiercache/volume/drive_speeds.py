"""How fast a volume's two drives read. Each pair is measured once, so that its files' stripes stay where they are."""

import contextlib
import json
import mmap
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

from tiercache import files
from tiercache.system import sysroot
from tiercache.system.devices import Device
from tiercache.volume.sysfs import Volume

_RECORD = "/var/lib/tiercache/drive-speeds.json"
# `tiercache-disk` begins a slow drive's record when it starts the volume.
_TALLY = "/run/tiercache/other-reads"

_DEPTH = 8
_READ = 256 * 1024
_PROBE = 4096
_PLACES = 128
_READS_IN_PLACE = 16
# A measurement lasts until it has both, whatever the drive's speed.
_LEAST_READS, _LEAST_SECONDS = 64, 0.25
_TRIES = 3
# The share of a drive's traffic that other programs may have during a measurement.
_TOLERATED = 0.05


@dataclass(frozen=True)
class Speeds:
    """Bytes a second, with a deep queue."""

    fast: float
    slow: float


def _offsets_with_data(descriptor: int, size: int, pool: ThreadPoolExecutor) -> list[int]:
    """An SSD answers for blocks that were never written without reading its flash, and so too fast."""

    def has_data(offset: int) -> bool:
        with mmap.mmap(-1, _PROBE) as block:
            os.preadv(descriptor, [block], offset)
            return len(set(block[:])) > 1

    reads = size // _READ
    places = sorted({reads * index // _PLACES for index in range(_PLACES)})
    used = pool.map(has_data, [place * _READ for place in places])
    chosen = [place for place, is_used in zip(places, used, strict=True) if is_used] or places
    return [(place + index) % reads * _READ for place in chosen for index in range(_READS_IN_PLACE)]


def _timed_reads(descriptor: int, offsets: list[int], pool: ThreadPoolExecutor) -> tuple[int, float]:
    """Bytes and seconds. The reads are scattered, as stripes are."""
    started = time.monotonic()

    def work(_: int) -> int:
        count = 0
        with mmap.mmap(-1, _READ) as buffer:
            while count < _LEAST_READS // _DEPTH or time.monotonic() < started + _LEAST_SECONDS:
                os.preadv(descriptor, [buffer], random.choice(offsets))
                count += 1
        return count * _READ

    return sum(pool.map(work, range(_DEPTH))), time.monotonic() - started


def other_reads(drive: Device) -> int:
    """The bytes of a slow drive's count that were read before its volume started, or to measure it."""
    return int(sysroot.text(f"{_TALLY}/{drive.name}") or 0)


def _measure(drive: Device) -> tuple[float, bool]:
    """The best speed that was seen, and whether other programs left the drive alone for one try."""
    best, undisturbed, total = 0.0, False, other_reads(drive) + _PLACES * _PROBE
    with open(os.open(drive.node, os.O_RDONLY | os.O_DIRECT), "rb", 0) as file, ThreadPoolExecutor(_DEPTH) as pool:
        offsets = _offsets_with_data(file.fileno(), drive.size, pool)
        for _ in range(_TRIES):
            before = drive.disk.bytes_read() + drive.disk.bytes_written()
            ours, seconds = _timed_reads(file.fileno(), offsets, pool)
            everyones = max(ours, drive.disk.bytes_read() + drive.disk.bytes_written() - before)
            best, total = max(best, everyones / seconds), total + ours
            if undisturbed := everyones - ours <= _TOLERATED * everyones:
                break
    files.replace(sysroot.path(f"{_TALLY}/{drive.name}"), str(total).encode(), files.PUBLIC)
    return best, undisturbed


def of(volume: Volume) -> Speeds | None:
    """From the record, or else measured now. None if a drive cannot be read."""
    if (cache := volume.cache) is None:
        return None
    drives = cache, volume.backing
    pair = " and ".join(f"{each.identity('model')} {each.identity('serial')} {each.size}" for each in drives)
    known = {}
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        stored = json.loads(sysroot.text(_RECORD)).items()
        known = {name: Speeds(**each) for name, each in stored if min(each.values()) > 0}
    if pair in known:
        return known[pair]
    try:
        (fast, fast_is_sure), (slow, slow_is_sure) = map(_measure, drives)
        known[pair] = Speeds(fast, slow)
        if fast_is_sure and slow_is_sure:
            record = {name: asdict(speeds) for name, speeds in known.items()}
            files.replace(sysroot.path(_RECORD), json.dumps(record).encode(), files.PRIVATE)
    except OSError:
        return None
    return known[pair]
