"""Read data past the page cache, so that bcache copies it to the fast drive."""

import mmap
import os

from tiercache.volume.sysfs import Volume

# For direct reading. Nothing is written, not even an access time.
OPEN_FLAGS = os.O_RDONLY | os.O_DIRECT | os.O_NOATIME | os.O_NONBLOCK

_ALIGNMENT = 4096
_LARGEST_READ = 256 * 1024
# bcache caches only the first missing range of a request, and gives up when it has no free bucket.
# A small cache has few free buckets, so later passes make smaller requests.
_RETRY_STEPS = (64 * 1024, *[16 * 1024] * 7)


class Warmer:
    """Reads ranges of files that lie on one volume, or of the volume itself."""

    def __init__(self, volume: Volume) -> None:
        self._backing = volume.backing
        half_cutoff = volume.amount("sequential_cutoff") // 2 or _LARGEST_READ
        self._step = max(_ALIGNMENT, min(_LARGEST_READ, half_cutoff - half_cutoff % _ALIGNMENT))
        # O_DIRECT needs the alignment that a mapping has.
        self._buffer = memoryview(mmap.mmap(-1, self._step))
        # The bytes that came from the slow drive during our reads.
        self.fetched = 0

    def warm(self, descriptor: int, offset: int, length: int) -> int:
        """Read a range until the cache has it, and return how much of it first came from the slow drive."""
        first = slow = self._read(descriptor, offset, length, self._step)
        for step in _RETRY_STEPS:
            if slow:
                slow = self._read(descriptor, offset, length, min(step, self._step))
        self.fetched += first
        return first

    def _read(self, descriptor: int, offset: int, length: int, step: int) -> int:
        before = self._backing.bytes_read()
        end = offset + length
        # Backwards, because bcache lets sequential reads bypass the cache.
        for start in reversed(range(offset - offset % _ALIGNMENT, end, step)):
            size = min(step, end - start)
            os.preadv(descriptor, [self._buffer[: size + -size % _ALIGNMENT]], start)
        return min(length, self._backing.bytes_read() - before)
