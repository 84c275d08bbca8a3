"""The H10 512 GB as figures, and its scaled-down copy. Docs/Performance.md says which figures are assumptions."""

from dataclasses import dataclass, replace

KIB = 1024
MIB = 1024 * KIB
SMALL_REQUEST = 4 * KIB
LARGE_REQUEST = 128 * KIB

REAL_CACHE_SIZE = 29_260_513_280
REAL_BACKING_SIZE = 512_110_190_592
# The smallest cache that Linux takes.
CACHE_SIZE = 32 * MIB
# Drives are this many times smaller and slower, so that one takes as long to fill as the real one.
SCALE = REAL_CACHE_SIZE // CACHE_SIZE


def scaled_size(size: float) -> int:
    """A real size in the model, in whole MiB."""
    return round(size / SCALE / MIB) * MIB


@dataclass(frozen=True)
class Speed:
    """One direction of a drive."""

    bytes_per_second: float
    iops: float
    latency_us: float

    def slowed(self) -> "Speed":
        """In what the throttle and the delay can express: whole numbers, and whole milliseconds."""
        latency = round(self.latency_us * SCALE, -3)
        return Speed(round(self.bytes_per_second / SCALE), round(self.iops / SCALE), latency)

    def limit(self, request: int) -> float:
        """Bytes a second with a deep queue."""
        return min(self.bytes_per_second, request * self.iops)


@dataclass(frozen=True)
class Half:
    """One drive of the module."""

    read: Speed
    write: Speed

    def slowed(self) -> "Half":
        """The drive in the model."""
        return Half(self.read.slowed(), self.write.slowed())

    def seconds_for(self, read: int, written: int, reads: int, writes: int) -> float:
        """The least time that so many bytes and requests take, by the tightest of the drive's limits."""
        return max(
            read / self.read.bytes_per_second,
            written / self.write.bytes_per_second,
            (read + written) / max(self.read.bytes_per_second, self.write.bytes_per_second),
            reads / self.read.iops,
            writes / self.write.iops,
        )


FAST = Half(read=Speed(1350e6, 240_000, 7), write=Speed(290e6, 65_000, 18))
SLOW = Half(read=Speed(950e6, 80_000, 65), write=Speed(1000e6, 185_000, 25))
# Without its volatile cache, a write also waits for the flash to be programmed.
SLOW_WITHOUT_WRITE_CACHE = replace(SLOW, write=replace(SLOW.write, latency_us=SLOW.write.latency_us + 200))
