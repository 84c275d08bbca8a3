"""Read files past the page cache, so that bcache copies them to the fast drive."""

import errno
import fcntl
import mmap
import os
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mean

from tiercache.volume import steering
from tiercache.volume.gauges import Gauges
from tiercache.volume.sysfs import Volume

# For direct reading. Nothing is written, not even an access time.
OPEN_FLAGS = os.O_RDONLY | os.O_DIRECT | os.O_NOATIME | os.O_NONBLOCK

_ALIGNMENT = 4096
_LARGEST_READ = 256 * 1024
_READS_IN_BATCH = 64
# bcache caches only the first missing range of a request, and gives up when it has no free bucket.
# A small cache has few free buckets, so later passes make smaller requests.
_RETRY_STEPS = (64 * 1024, *[16 * 1024] * 7)
# A fast drive may take this many times longer to write a batch than the slow one took to read it.
_WRITE_PATIENCE = 3


@dataclass
class Outcome:
    """Of one file."""

    # What the fast drive did not give at the first reading.
    missing: int = 0
    problem: str | None = None


@dataclass(frozen=True)
class Source:
    """An open file."""

    descriptor: int
    # File systems read what they have compressed or encrypted through the page cache, even with O_DIRECT.
    buffered: bool


def _backwards(parts: Iterable[range], step: int) -> Iterator[range]:
    """Cut up parts that are given last first. bcache lets reads that go forwards bypass the cache."""
    for part in parts:
        for start in reversed(range(part.start, part.stop, step)):
            yield range(start, min(start + step, part.stop))


@contextmanager
def _without_writers(descriptor: int) -> Iterator[None]:
    """A read can cache old bytes for good while a write of them bypasses the cache. A lease keeps writers out."""
    # One that comes meanwhile waits, and would otherwise end us with SIGIO.
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        raise BlockingIOError(errno.EAGAIN, "it is open for writing") from None
    try:
        yield
    finally:
        # Linux ends the lease itself if a writer has waited too long.
        with suppress(BlockingIOError):
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)


class Warmer:
    """Reads files that lie on one volume, for one refresh. Raises NoCacheError once the cache has gone."""

    def __init__(self, volume: Volume, gauges: Gauges) -> None:
        self._volume = volume
        self._gauges = gauges
        half_cutoff = volume.amount("sequential_cutoff") // 2 or _LARGEST_READ
        self._step = max(_ALIGNMENT, min(_LARGEST_READ, half_cutoff - half_cutoff % _ALIGNMENT))
        # O_DIRECT needs the alignment that a mapping has.
        self._buffer = memoryview(mmap.mmap(-1, self._step))
        # By device and inode. Each read of a bad sector brings Linux nearer to giving the cache up.
        self._failed: dict[tuple[int, int], dict[range, str]] = {}
        # The bytes of our reads that came from the fast drive, and from the slow one.
        self.hit = self.fetched = 0

    def warm(self, source: Source, parts: list[range]) -> Outcome:
        """Read parts of a file until the cache has them. They are in order, and start at multiples of 4 KiB."""
        status = os.fstat(source.descriptor)
        file = status.st_dev, status.st_ino
        failed = self._failed.get(file, {})
        outcome = Outcome()
        pieces = _backwards(reversed(parts), self._step)
        try:
            while batch := list(islice(pieces, _READS_IN_BATCH)):
                unproven = self._read_all(source, batch, failed)
                outcome.missing += sum(unproven.values())
                if unproven:
                    self._fetch(source, unproven, failed)
        finally:
            if failed:
                self._failed[file] = failed
        outcome.problem = next(iter(failed.values()), None)
        return outcome

    def cached_share(self, source: Source, samples: list[range]) -> float:
        """The share of some pieces that the cache has, or 0 if asking would bring them in."""
        with steering.passing(self._volume) as harmless:
            fetched = self.fetched
            answers = [self._read(source, piece, {}) for piece in samples] if harmless else []
            self.fetched = fetched
        return mean(slow == 0 for slow in answers) if answers else 0

    def _fetch(self, source: Source, pieces: Iterable[range], failed: dict[range, str]) -> None:
        """A hit renews its place even while requests pass by, so only this keeps the policy from steering."""
        with steering.admitting(self._volume):
            for step in _RETRY_STEPS:
                unproven = self._read_all(source, _backwards(pieces, min(step, self._step)), failed)
                # What stays undecided has now been admitted once. More readings would decide no more.
                if not (pieces := [piece for piece, slow in unproven.items() if slow]):
                    break

    def _read_all(self, source: Source, pieces: Iterable[range], failed: dict[range, str]) -> dict[range, int]:
        """Returns the pieces that were not clearly hits, with how much the fast drive is known not to have given."""
        self._gauges.require_cache()
        unproven = {}
        started = time.monotonic()
        for piece in pieces:
            is_bad = any(bad.start < piece.stop and piece.start < bad.stop for bad in failed)
            if (slow := len(piece) if is_bad else self._read(source, piece, failed)) != 0:
                unproven[piece] = slow or 0
        if any(unproven.values()):
            # Reading a piece again before it has reached the fast drive would cancel its promotion.
            self._gauges.await_promotions(_WRITE_PATIENCE * (time.monotonic() - started))
        return unproven

    def _read(self, source: Source, piece: range, failed: dict[range, str]) -> int | None:
        """Returns how much the slow drive gave, or None if other programs' reads of both drives hide that."""
        length = len(piece) + -len(piece) % _ALIGNMENT
        if source.buffered:
            os.posix_fadvise(source.descriptor, piece.start, length, os.POSIX_FADV_DONTNEED)
        before = self._gauges.now()
        try:
            with _without_writers(source.descriptor):
                os.preadv(source.descriptor, [self._buffer[:length]], piece.start)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            failed[piece] = f"{error.strerror} near byte {piece.start}"
        after = self._gauges.now()
        if after.cache_errors > before.cache_errors:
            failed.setdefault(piece, f"the fast drive failed a read near byte {piece.start}")
        if piece in failed:
            return len(piece)
        # Other programs add to both counts. What the fast drive's count lacks came from the slow one, or is a hole.
        from_fast, from_slow = after.fast_read - before.fast_read, after.slow_read - before.slow_read
        slow = max(0, min(from_slow, len(piece) - from_fast))
        self.hit += len(piece) - slow
        self.fetched += slow
        if from_slow and from_fast > length:
            return None
        # The drives count compressed bytes.
        return len(piece) * from_slow // (from_slow + from_fast) if source.buffered and slow else slow
