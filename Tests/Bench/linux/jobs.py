"""The published workloads as fio jobs. Spans are scaled; request sizes and queue depths are not."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from Bench.linux import model
from Bench.linux.fio import Job
from Bench.linux.model import LARGE_REQUEST, MIB, SMALL_REQUEST

BURST_SPAN = model.scaled_size(16e9)
SUSTAINED_SPAN = model.scaled_size(64e9)
WARM_SET = model.CACHE_SIZE * 3 // 4
WRITE_PERCENTS = range(0, 101, 20)
# One bucket. bcache keeps a thousandth of a cache free, and so a small one drops promotions of larger requests.
PROMOTED_REQUEST = 32 * model.KIB

# Jobs that share a name make one score.
WORKLOADS = [
    *(
        f"{kind} {pattern} {rw}"
        for kind in ("burst", "sustained")
        for pattern in ("random", "sequential")
        for rw in ("read", "write")
    ),
    "mixed random",
    "mixed sequential",
    "fill",
]
WIDE_RANDOM = "random over 64 GB"

_DEEP_READS = {"rw": "randread", "bs": PROMOTED_REQUEST, "iodepth": 32}
_SUSTAINED_DEPTHS = (1, 2, 4)
_SECONDS = 6
_BURST_SECONDS = 2
_BURST_DUTY = 0.2
# More than a sequential job reaches.
_STREAM = 11 * MIB


def once(name: str, span: int, request: int = PROMOTED_REQUEST, **more: object) -> Job:
    """Read every part of a span once, in random order and at the host's speed."""
    return Job(name, {"rw": "randread", "bs": request, "size": span, **more}, timed=False)


def prepare(span: int) -> Job:
    """Bring a span into the cache."""
    return replace(once("warm", span), admitted=True)


def timed(rw: str, request: int, depth: int, span: int, **more: object) -> dict[str, object]:
    """Options for a job that ends on time."""
    return {"rw": rw, "bs": request, "iodepth": depth, "size": span, "time_based": 1, "runtime": _SECONDS, **more}


def warm_set() -> list[Job]:
    """Use the start of the volume often enough for any policy to take it."""
    return [prepare(WARM_SET)] * 3


def fill() -> list[Job]:
    """Write four times the cache's size behind the warm set, and see what is left of that."""
    options = {
        "rw": "write",
        "bs": LARGE_REQUEST,
        "iodepth": 32,
        "offset": SUSTAINED_SPAN,
        "size": 4 * model.CACHE_SIZE,
    }
    return [once("before the fill", WARM_SET), Job("fill", options), once("after the fill", WARM_SET)]


def deep_random() -> list[Job]:
    """Fill the cache from the sustained span, and read all of that twice at depth 32. Less would be luck."""
    options = _DEEP_READS | {"size": SUSTAINED_SPAN}
    return [prepare(SUSTAINED_SPAN), Job("settle", options), Job(WIDE_RANDOM, options)]


def deep_random_on_fast_drive() -> Job:
    """As many of the same requests. A shorter job would gain more from the burst that the throttle allows at first."""
    whole_drive = {"filename": "/dev/disk/cache", "size": model.CACHE_SIZE, "io_size": SUSTAINED_SPAN}
    return Job(WIDE_RANDOM, _DEEP_READS | whole_drive)


def sustained_random_writes() -> list[Job]:
    """Over a full cache. Their speed is that of single requests, so any wait for a CPU shows in it."""
    options = (timed("randwrite", SMALL_REQUEST, depth, SUSTAINED_SPAN) for depth in _SUSTAINED_DEPTHS)
    return [prepare(SUSTAINED_SPAN), *(Job("sustained random write", each) for each in options)]


def all_others() -> Iterator[Job]:
    """In an order where reads meet a warm cache, before sequential writes empty it."""
    starts = count(0, _STREAM)

    def options(pattern: str, rw: str, depth: int, span: int, **more: object) -> dict[str, object]:
        if pattern == "random":
            return timed(f"rand{rw}", SMALL_REQUEST, depth, span, **more)
        # Each stream starts somewhere else, or it would only meet what the last one left.
        start = next(starts) % (span - _STREAM)
        return timed(rw, LARGE_REQUEST, depth, span - start, offset=start, **more)

    def sustained(pattern: str, rw: str) -> list[Job]:
        name = f"sustained {pattern} {rw}"
        return [Job(name, options(pattern, rw, depth, SUSTAINED_SPAN)) for depth in _SUSTAINED_DEPTHS]

    yield from warm_set() + fill()
    for rw in ("read", "write"):
        for pattern in ("random", "sequential"):
            for idle in (0, _BURST_SECONDS / _BURST_DUTY - _BURST_SECONDS):
                burst = options(pattern, rw, 1, BURST_SPAN, runtime=_BURST_SECONDS)
                yield Job(f"burst {pattern} {rw}", burst, idle_before=idle)
    yield from deep_random() + sustained("random", "read") + sustained("sequential", "read")
    for pattern, depth in (("random", 4), ("sequential", 1)):
        for percent in WRITE_PERCENTS:
            yield Job(f"mixed {pattern}", options(pattern, "rw", depth, SUSTAINED_SPAN, rwmixwrite=percent))
    yield from sustained("sequential", "write")
