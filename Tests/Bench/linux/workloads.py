"""The published workloads, a fill and deep reads on the H10, beside the slow drive alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import mean, median

from Bench.linux import calibration, fio, jobs, model, rig, stacks
from Bench.linux.fio import Measurement
from Bench.report import Plot, Report, Row
from tiercache import process

Runs = Sequence[Sequence[Measurement]]
# Small requests need the most CPU, so no two runs make the same ones at once.
_SECONDS_APART = 90
_LEAST_RATIO = 0.95
_LEAST_DEEP_RATIO = 1.25


def _measure(stack: stacks.Stack, todo: Iterable[fio.Job]) -> list[Measurement]:
    with rig.start(stack) as guest:
        measurements = fio.measure(guest, list(todo))
    process.progress(f"Measured {stack.name}")
    return measurements


def _measure_all(compared: Sequence[stacks.Stack]) -> dict[str, Runs]:
    """Sustained random writes have the host to themselves. Other guests would slow a cache more than a bare drive."""
    alone = [
        {stack.name: _measure(stack, jobs.sustained_random_writes()) for stack in compared} for _ in range(rig.RUNS)
    ]
    together = rig.repeated(lambda stack: _measure(stack, jobs.all_others()), compared, _SECONDS_APART)
    return {
        name: [first[name] + others for first, others in zip(alone, runs, strict=True)]
        for name, runs in together.items()
    }


def _named(measurements: Sequence[Measurement], name: str) -> list[Measurement]:
    return [each for each in measurements if each.name == name]


def score(measurements: Sequence[Measurement], name: str) -> float:
    """The mean rate of a workload's jobs."""
    return mean(each.rate for each in _named(measurements, name))


def ratios(runs: Runs, alone: Runs) -> dict[str, float]:
    """For each workload, the median of each run's score over that of the slow drive in the same run."""
    return {
        name: median(score(run, name) / score(other, name) for run, other in zip(runs, alone, strict=True))
        for name in jobs.WORKLOADS
    }


def worst_row(stack: str, scores: Mapping[str, float], beside: str) -> Row:
    """The least of a stack's ratios."""
    worst = min(scores, key=scores.get)
    return Row.at_least(_LEAST_RATIO, f"Worst workload: {stack} ({worst})", beside, scores[worst], "x")


def as_data(results: Mapping[str, Runs]) -> dict[str, object]:
    """Every job of every run, for the JSON file."""
    return {stack: [list(map(asdict, run)) for run in runs] for stack, runs in results.items()}


def loads(job: Measurement) -> tuple[float, float]:
    """How near the fast and the slow drive came to their limits during a job, in percent."""
    moved = job.traffic
    fast = model.FAST.slowed().seconds_for(moved.fast_read, moved.fast_written, moved.fast_reads, moved.fast_writes)
    slow = model.SLOW.slowed().seconds_for(moved.slow_read, moved.slow_written, moved.slow_reads, moved.slow_writes)
    return 100 * fast / job.seconds, 100 * slow / job.seconds


def _profile(stack: str, runs: Runs, scores: Mapping[str, float]) -> Iterator[Row]:
    """For each miss and the deep reads, the drives' loads in its last job: the deepest, or all writes."""
    for name in (*(name for name, ratio in scores.items() if ratio < _LEAST_RATIO), jobs.WIDE_RANDOM):
        for index, drive in enumerate(("fast", "slow")):
            load = median(loads(_named(run, name)[-1])[index] for run in runs)
            yield Row(f"Load on the {drive} drive, {name}: {stack}", "its limit", load, "%")


def _rows(results: Mapping[str, Runs], every: Mapping[str, Mapping[str, float]], fast_rate: float) -> Iterator[Row]:
    def hits(stack: str, name: str) -> float:
        return median(_named(run, name)[0].hit_percent for run in results[stack])

    for stack, scores in every.items():
        yield worst_row(stack, scores, "the slow drive alone")
    for stack in every:
        ratio = median(score(run, jobs.WIDE_RANDOM) for run in results[stack]) / fast_rate
        what = f"Deep reads, {jobs.WIDE_RANDOM}, with {hits(stack, jobs.WIDE_RANDOM):.1f}% hits: {stack}"
        yield Row.at_least(_LEAST_DEEP_RATIO, what, "the fast drive alone", ratio, "x")
    for stack in every:
        what = f"Warm set cached after a fill of 4x the cache: {stack}"
        yield Row.at_least(
            90, what, f"{hits(stack, 'before the fill'):.1f}% before", hits(stack, "after the fill"), "%"
        )
    for stack, scores in every.items():
        if stack.startswith("TierCache"):
            yield from _profile(stack, results[stack], scores)
    error = max(abs(each.clock_error) for runs in results.values() for run in runs for each in run)
    yield Row("Guest's clock, worst job", "the host's", error, "s")


def run() -> Report:
    """Measure."""
    compared = [*stacks.readers(), stacks.ours("writeback"), stacks.SLOW_ALONE]
    bare = calibration.measure()
    results = _measure_all(compared)
    every = {stack.name: ratios(results[stack.name], results[stacks.SLOW_ALONE.name]) for stack in compared[:-1]}
    details = {
        "scale": model.SCALE,
        "stacks": [asdict(stack) for stack in compared],
        "calibration": asdict(bare),
        "ratios": every,
        "jobs": as_data(results),
    }
    series = {stack: list(scores.values()) for stack, scores in every.items()}
    title, unit = "Published workloads (emulated H10)", "times the slow drive alone"
    plot = Plot("linux-workloads", title, "", unit, jobs.WORKLOADS, series, "bars", target=_LEAST_RATIO)
    return Report([*_rows(results, every, bare.fast_read_rate), *bare.rows()], [plot], details)
