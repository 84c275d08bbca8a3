"""Record a job's writes and flushes, and build what the disks may hold after a power cut at any point."""

import itertools
import random
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from Support import gpt_disks, programs
from Support.gpt_disks import BCACHE_MAGIC, DATA_OFFSET, SUPERBLOCK
from tiercache import process

CACHE, BACKING = 0, 1
WIPE_CACHE, TRUST_CACHE, FORGET_VOLUME = 0x01, 0x10, 0x20


@cache
def recorder():
    return programs.with_disk_tool("recorder", programs.HOST / "Convert/Recorder.c", ["Common", "Convert"])


class Request(NamedTuple):
    """A write, or with no data a flush."""

    device: int
    offset: int
    data: bytes


class Look(NamedTuple):
    """All that firmware, a loader, Linux and the jobs go by. A table is None where it is not valid."""

    state: str | None
    cache: str
    outer_mbr: bool
    outer: gpt_disks.Table | None
    outer_backup: gpt_disks.Table | None
    inner_mbr: bool
    inner: gpt_disks.Table | None
    inner_backup: gpt_disks.Table | None

    def name(self):
        parts = [field for field in self._fields[2:] if getattr(self, field)]
        return f"superblock {self.state}, cache {self.cache}: {' '.join(parts)}"


@dataclass
class Bench:
    """A pair of images that can be put back as they were, cheaply."""

    cache: Path
    backing: Path
    block: int

    def __post_init__(self):
        self._paths = (self.cache, self.backing)
        self._undo = []

    def write(self, device, offset, data):
        self._undo.append(Request(device, offset, gpt_disks.read(self._paths[device], offset, len(data))))
        gpt_disks.patch(self._paths[device], offset, data)

    def apply(self, state):
        for (device, offset), data in state.items():
            self.write(device, offset, data)

    def reset(self):
        while self._undo:
            device, offset, data = self._undo.pop()
            gpt_disks.patch(self._paths[device], offset, data)

    def keep(self):
        """Make the present contents those that reset() returns to."""
        self._undo.clear()

    def run(self, job, flags=0, *, failing_request=None):
        """Run a job, and return its result and the requests that changed or flushed something, block by block."""
        log = self.backing.with_suffix(".log")
        command = [recorder(), job, str(flags), str(self.block), *self._paths, log]
        command += [] if failing_request is None else [str(failing_request)]
        result = process.run(command, check=False, env={"ASAN_OPTIONS": "exitcode=70", "UBSAN_OPTIONS": "exitcode=70"})
        assert result.returncode in (0, 1), result.stderr
        requests, records, at = [], log.read_bytes(), 0
        while at < len(records):
            device, offset, length = struct.unpack_from("<3Q", records, at)
            old, new = records[at + 24 : at + 24 + length], records[at + 24 + length : at + 24 + 2 * length]
            at += 24 + 2 * length
            self._undo.append(Request(device, offset, old))
            blocks = [slice(start, start + self.block) for start in range(0, length, self.block)]
            requests += [Request(device, offset + each.start, new[each]) for each in blocks if new[each] != old[each]]
            requests += [] if length else [Request(device, 0, b"")]
        return result, requests

    def finish(self, job, flags=0):
        result, requests = self.run(job, flags)
        assert result.returncode == 0, result.stderr
        return requests

    def look(self):
        backing, cache = (gpt_disks.read(path, SUPERBLOCK, 112) for path in (self.backing, self.cache))
        state = ("none", "clean", "dirty", "stale")[backing[111] >> 5 & 3] if backing[24:40] == BCACHE_MAGIC else None
        if cache[24:40] == BCACHE_MAGIC:
            use = "paired" if state and cache[56:72] == backing[56:72] else "unpaired"
        else:
            use = "marked" if cache.startswith(b"TierCache") else "absent"
        views = []
        for origin in (0, DATA_OFFSET):
            views.append(gpt_disks.has_mbr(self.backing, origin))
            views += [gpt_disks.table(self.backing, self.block, origin=origin, backup=end) for end in (False, True)]
        return Look(state, use, *views)


def _survivors(count, limit):
    """Which of some unflushed blocks reach the medium: every choice of a few, and a spread of choices of many."""
    everything = range(count)
    if 2**count <= limit:
        return [choice for size in range(count + 1) for choice in itertools.combinations(everything, size)]
    chance = random.Random(count)
    choices = [(), everything, (0,), (count - 1,), everything[1:], everything[:-1]]
    while len(choices) < limit:
        place = chance.randrange(count)
        choices += [everything[:place], chance.sample(everything, place)]
    return choices


def states(requests, limit=32):
    """Every distinct {(device, offset): block} that a cut may leave. Each drive has its own write cache."""
    durable, pending, seen = {}, [], set()
    for request in [*requests, Request(CACHE, 0, b""), Request(BACKING, 0, b"")]:
        if request.data:
            pending.append(request)
            continue
        # A cut after any earlier write leaves one of these subsets too.
        for choice in _survivors(len(pending), limit):
            state = durable | {pending[index][:2]: pending[index].data for index in sorted(choice)}
            if (key := hash(frozenset(state.items()))) not in seen:
                seen.add(key)
                yield state
        durable |= {each[:2]: each.data for each in pending if each.device == request.device}
        pending = [each for each in pending if each.device != request.device]
