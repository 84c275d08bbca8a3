"""Which parts of a large pinned file go to the fast drive.

bcache serves every hit from the fast drive. A stream uses both drives only if part of the file is not in the cache.
"""

import random
from itertools import pairwise

from tiercache.volume import drive_speeds
from tiercache.volume.sysfs import Volume

SMALLEST_FILE = 128 << 20

# What the page cache reads at once. With both drives in every such request, a stream needs no deep queue.
_PERIOD = 128 * 1024
_GRAIN = 4096
# bcache would cache this much anyway, before it recognises a stream.
_WHOLE_START = 4 << 20
# A pin keeps at least the first on the fast drive. Beyond the second, the slow drive would add too little.
_LEAST_SHARE, _MOST_SHARE = 0.25, 0.8
_GAP_SAMPLES = 32


def width(volume: Volume) -> int | None:
    """How many bytes of each period belong on the fast drive, or None if this volume's files are to stay whole."""
    # While the cache may hold dirty data, streams do not bypass it, and the first one would fill every gap.
    if volume.writes_back or any(drive.disk.text("queue/rotational") == "1" for drive in volume.backing.stack()):
        return None
    speeds = drive_speeds.of(volume)
    if speeds is None or (share := speeds.fast / (speeds.fast + speeds.slow)) > _MOST_SHARE:
        return None
    return round(max(share, _LEAST_SHARE) * _PERIOD / _GRAIN) * _GRAIN


def parts(size: int, stripe_width: int) -> list[range]:
    """The parts of a large file that belong on the fast drive."""
    stripes = (range(start, min(start + stripe_width, size)) for start in range(_WHOLE_START, size, _PERIOD))
    return [range(_WHOLE_START), *stripes]


def gap_samples(striped: list[range]) -> list[range]:
    """A few blocks from the gaps between parts."""
    gaps = [range(one.stop, other.start) for one, other in pairwise(striped) if one.stop < other.start]
    starts = (random.choice(gap[::_GRAIN]) for gap in random.sample(gaps, min(len(gaps), _GAP_SAMPLES)))
    return [range(start, start + _GRAIN) for start in sorted(starts, reverse=True)]
