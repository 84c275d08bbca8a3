"""The products as figures, and their scaled-down copies. Docs/Performance.md says which figures are assumptions."""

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

    def slowed(self, times: int = SCALE) -> "Speed":
        """In what the throttle and the delay can express: whole numbers, and whole milliseconds."""
        latency = round(self.latency_us * times, -3)
        return Speed(round(self.bytes_per_second / times), round(self.iops / times), latency)

    def limit(self, request: int) -> float:
        """Bytes a second with a deep queue."""
        return min(self.bytes_per_second, request * self.iops)


@dataclass(frozen=True)
class Half:
    """One drive."""

    read: Speed
    write: Speed
    # A hard drive takes one request at a time, and has no latency for one that is near the last.
    seeks: bool = False

    def slowed(self, times: int = SCALE) -> "Half":
        """The drive in the model."""
        return Half(self.read.slowed(times), self.write.slowed(times), self.seeks)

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

M10_SIZE = 58_977_157_120
M10 = Half(read=Speed(1450e6, 250_000, 6.75), write=Speed(640e6, 140_000, 18))
HARD_DRIVE_SIZE = 1_000_204_886_016
# 7,200 rpm: half a turn and a short seek. Its write cache lets it sort writes, which halves that.
HARD_DRIVE = Half(read=Speed(160e6, 40_000, 8000), write=Speed(160e6, 40_000, 4000), seeks=True)
HARD_DRIVE_WITHOUT_WRITE_CACHE = replace(HARD_DRIVE, write=HARD_DRIVE.read)
