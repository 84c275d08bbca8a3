"""Check that the model, and not the emulated CPU, sets the speed of the bare drives."""

from dataclasses import dataclass

from Bench.linux import fio, jobs, model, rig, stacks
from Bench.linux.model import LARGE_REQUEST, SMALL_REQUEST
from Bench.report import Row


@dataclass(frozen=True)
class Calibration:
    """By case: the share of its limit that a deep queue reached, and the real microseconds added at depth 1."""

    reached: dict[str, float]
    added_us: dict[str, float]
    fast_read_rate: float

    def rows(self) -> list[Row]:
        """The worst of each."""
        return [
            Row.at_least(
                0.95, "Bare drives, deep queue, worst case", "the throttle's limit", min(self.reached.values()), "x"
            ),
            Row(
                "Bare drives, depth 1, most latency added",
                "the model's, at real scale",
                max(self.added_us.values()),
                "us",
            ),
        ]


def measure() -> Calibration:
    """Read and write each drive, with small and large requests."""
    cases = [
        (name, rw, speed, request, depth)
        for name, half in (("cache", model.FAST), ("backing", model.SLOW))
        for rw, speed in (("read", half.read.slowed()), ("write", half.write.slowed()))
        for request, depth in ((SMALL_REQUEST, 1), (SMALL_REQUEST, 32), (LARGE_REQUEST, 32))
    ]
    todo = [
        fio.Job(
            f"{name} {rw} {request // model.KIB} KiB depth {depth}",
            jobs.timed(f"rand{rw}", request, depth, model.CACHE_SIZE, filename=f"/dev/disk/{name}"),
        )
        for name, rw, _, request, depth in cases
    ]
    with rig.start(stacks.SLOW_ALONE) as guest:
        *measured, deep = fio.measure(guest, [*todo, jobs.deep_random_on_fast_drive()])
    rates = {each.name: each.rate for each in measured}
    reached, added = {}, {}
    for (_, _, speed, request, depth), (name, rate) in zip(cases, rates.items(), strict=True):
        if depth == 1:
            added[name] = (request / rate * 1e6 - speed.latency_us) / model.SCALE
        else:
            reached[name] = rate / speed.limit(request)
    return Calibration(reached, added, deep.rate)
