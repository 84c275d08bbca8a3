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

    def warm(self, descriptor: int, parts: list[range]) -> Outcome:
        """Read parts of a file until the cache has them. They are in order, and start at multiples of 4 KiB."""
        status = os.fstat(descriptor)
        file = status.st_dev, status.st_ino
        failed = self._failed.get(file, {})
        outcome = Outcome()
        pieces = _backwards(reversed(parts), self._step)
        try:
            while batch := list(islice(pieces, _READS_IN_BATCH)):
                missing = self._read_all(descriptor, batch, failed)
                outcome.missing += sum(missing.values())
                if missing:
                    self._fetch(descriptor, missing, failed)
        finally:
            if failed:
                self._failed[file] = failed
        outcome.problem = next(iter(failed.values()), None)
        return outcome

    def _fetch(self, descriptor: int, missing: dict[range, int], failed: dict[range, str]) -> None:
        """A hit renews its place even while requests pass by, so only this keeps the policy from steering."""
        with steering.admitting(self._volume):
            for step in _RETRY_STEPS:
                if missing:
                    missing = self._read_all(descriptor, _backwards(missing, min(step, self._step)), failed)

    def _read_all(self, descriptor: int, pieces: Iterable[range], failed: dict[range, str]) -> dict[range, int]:
        """Returns how much of each piece the fast drive did not give, unless that is nothing."""
        self._gauges.require_cache()
        missing = {}
        started = time.monotonic()
        for piece in pieces:
            if any(bad.start < piece.stop and piece.start < bad.stop for bad in failed):
                missing[piece] = len(piece)
                continue
            if slow := self._read(descriptor, piece, failed):
                missing[piece] = slow
        if missing:
            # Reading a piece again before it has reached the fast drive would cancel its promotion.
            self._gauges.await_promotions(_WRITE_PATIENCE * (time.monotonic() - started))
        return missing

    def _read(self, descriptor: int, piece: range, failed: dict[range, str]) -> int:
        before = self._gauges.now()
        try:
            with _without_writers(descriptor):
                os.preadv(descriptor, [self._buffer[: len(piece) + -len(piece) % _ALIGNMENT]], piece.start)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            failed[piece] = f"{error.strerror} near byte {piece.start}"
        after = self._gauges.now()
        if after.cache_errors > before.cache_errors:
            failed.setdefault(piece, f"the fast drive failed a read near byte {piece.start}")
        if piece in failed:
            return len(piece)
        # Other programs' reads add to each drive's count, so each count gives an upper limit.
        slow = max(0, min(after.slow_read - before.slow_read, len(piece) - (after.fast_read - before.fast_read)))
        self.hit += len(piece) - slow
        self.fetched += slow
        return slow
