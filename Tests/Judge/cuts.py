"""What the drives may hold after a power cut at some moment of a log, and what had been flushed by then."""

import bisect
import itertools
import math
import struct
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from Judge.drives import FAST, SLOW, SUPERBLOCK, Log

MODES = ("writethrough", "writeback", "writearound", "none")
_STATES = ("none", "clean", "dirty", "stale")
_PAGE = 4096
_NODE_MAGIC = 0x90135C78B99E07F5


@dataclass(frozen=True)
class State:
    """The drives of a machine that is off. `flushed` has the oldest allowed version of each sector or file."""

    images: dict[str, bytes | bytearray]
    flushed: list[int]

    @property
    def mode(self):
        return MODES[self._flags & 15]

    @property
    def mark(self):
        return _STATES[self._flags >> 61 & 3]

    @property
    def lost_its_mark(self):
        """Linux has just rewritten the superblock as clean, and only the stop stamp says that the volume ran."""
        stamp, sequence = (struct.unpack_from("<Q", self.images[drive], SUPERBLOCK + 112)[0] for drive in (SLOW, FAST))
        return self.mark == "clean" and stamp not in (0, sequence)

    @property
    def _flags(self):
        return struct.unpack_from("<Q", self.images[SLOW], SUPERBLOCK + 104)[0]


class Phase(NamedTuple):
    name: str
    mode: str
    start: int
    end: int


class Cut(NamedTuple):
    """Events before `time` have happened. `losses` names one of LOSSES for each drive."""

    phase: Phase
    time: int
    losses: dict[str, str]
    # Of the writes that were not yet durable, the (time sent, offset in the data, length) that reached the medium.
    kept: frozenset[tuple[int, int, int]]

    def __str__(self):
        return f"{self.phase.mode}, {self.phase.name}, event {self.time}, keeping {self.losses}"


def _whole(writes):
    return [(write.sent, 0, len(write.data)) for write in writes]


def _some_pages(writes, _time, chance):
    """A write cache also splits writes. With it off, a write is whole or absent."""
    pages = _whole(write for write in writes if write.cache_off)
    for write in writes:
        pages += [] if write.cache_off else [(write.sent, start, _PAGE) for start in range(0, len(write.data), _PAGE)]
    return [page for page in pages if chance.random() < 0.5]


# Which of a drive's endangered writes, oldest first, survive.
LOSSES = {
    "nothing": lambda writes, time, chance: [],
    "everything": lambda writes, time, chance: _whole(writes),
    "the completed": lambda writes, time, chance: _whole(write for write in writes if write.done < time),
    "the newest": lambda writes, time, chance: _whole(writes[-1:]),
    "some writes": lambda writes, time, chance: _whole(write for write in writes if chance.random() < 0.5),
    "some pages": _some_pages,
}
# Data is most often lost where the fast drive is ahead of the slow one.
_USUAL_LOSSES = {FAST: [*LOSSES, "everything"], SLOW: [*LOSSES, "nothing", "nothing", "nothing"]}


@dataclass
class Recording:
    """A run from `start`. Ask for cuts only once it has ended."""

    start: State
    log: Log
    phases: list[Phase] = field(default_factory=list)
    # False stands for drives that lie, which the judge must notice.
    flushes_work: bool = True

    @cached_property
    def _durable(self):
        """When each write became safe, in the order in which the writes completed."""
        times = {}
        for drive in (FAST, SLOW):
            requests = [request for request in self.log.requests if request.drive == drive]
            writes = [request for request in requests if request.data]
            flushes = [(each.sent, each.done) for each in requests if not each.data and self.flushes_work]
            # A drive empties its cache when that is turned off. The log does not show when, so take the earliest time.
            runs = [list(run) for _, run in itertools.groupby(writes, lambda write: write.cache_off)]
            for run in runs[:-1]:
                if not run[0].cache_off:
                    last = max(write.done for write in run)
                    flushes.append((last + 0.5, last + 0.5))
            flushes.sort()
            soonest = list(itertools.accumulate((done for _, done in reversed(flushes)), min, initial=math.inf))[::-1]
            for write in writes:
                # A flush covers only the writes that had completed when it was sent.
                times[write] = write.done if write.cache_off else soonest[bisect.bisect(flushes, (write.done,))]
        return dict(sorted(times.items(), key=lambda item: item[0].done))

    def moments(self, phase):
        """The times in a phase at which a cut is most likely to do harm, by kind."""
        requests = self.log.requests
        superblocks = [each for each in requests if each.is_superblock]
        # Each part of a btree node has this at byte 8.
        magic = struct.pack("<Q", struct.unpack_from("<Q", self.start.images[FAST], SUPERBLOCK + 56)[0] ^ _NODE_MAGIC)
        kinds = {
            "btree write": [each.done + 1 for each in requests if each.data[8:16] == magic],
            "slow flush": [each.done for each in requests if each.drive == SLOW and not each.data],
            "slow write": [each.done for each in requests if each.drive == SLOW and each.data],
            "fast flush": [each.done for each in requests if each.drive == FAST and not each.data],
            "fast write": [each.done for each in requests if each.drive == FAST and each.data],
            "reported": [time + 1 for time, _ in self.log.notes],
            "superblock": [each.done + later for each in superblocks for later in (0, 1)],
            "end": [phase.end],
        }
        inside = {kind: [time for time in times if phase.start < time <= phase.end] for kind, times in kinds.items()}
        return {kind: times for kind, times in inside.items() if times}

    def cut(self, phase, time, chance, losses=None):
        losses = losses or {drive: chance.choice(names) for drive, names in _USUAL_LOSSES.items()}
        endangered = [write for write, durable in self._durable.items() if write.sent < time <= durable]
        kept = []
        for drive, name in losses.items():
            kept += LOSSES[name]([write for write in endangered if write.drive == drive], time, chance)
        return Cut(phase, time, losses, frozenset(kept))

    def cuts(self, phase, count, chance, *, kinds=None, losses=None):
        """Up to `count` cuts in a phase, no two of which leave the same writes with the same ones flushed."""
        moments = [times for kind, times in self.moments(phase).items() if kinds is None or kind in kinds]
        chance.shuffle(moments)
        found = {}
        for times in itertools.islice(itertools.cycle(moments), 20 * count):
            cut = self.cut(phase, chance.choice(times), chance, losses)
            safe = frozenset(_whole(write for write, durable in self._durable.items() if durable < cut.time))
            found.setdefault((safe | cut.kept, sum(time < cut.time for time, _ in self.log.notes)), cut)
            if len(found) == count:
                break
        return list(found.values())

    def end_state(self, chance, losses=None):
        """After the last phase, when the power goes off."""
        return self.state(self.cut(self.phases[-1], self.phases[-1].end, chance, losses))

    def state(self, cut):
        images = {drive: bytearray(image) for drive, image in self.start.images.items()}
        parts = {}
        for sent, start, length in cut.kept:
            parts.setdefault(sent, []).append((start, length))
        for write, durable in self._durable.items():
            for start, length in [(0, len(write.data))] if durable < cut.time else parts.get(write.sent, ()):
                data = memoryview(write.data)[start : start + length]
                images[write.drive][write.offset + start : write.offset + start + len(data)] = data
        flushed = list(self.start.flushed)
        for time, writes in self.log.notes:
            for first, count, version in writes if time < cut.time else ():
                flushed[first : first + count] = [max(old, version) for old in flushed[first : first + count]]
        return State(images, flushed)
