"""The published workloads, a fill and deep reads on every stack, beside the slow drive alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import mean

from Bench.linux import calibration, fio, jobs, model, rig, stacks
from Bench.linux.fio import Measurement
from Bench.report import Plot, Report, Row
from tiercache import process

Results = Mapping[str, Sequence[Measurement]]
_ALONE = stacks.SLOW_ALONE.name
_CONTROL = stacks.SLOW_ALONE_WITHOUT_WRITE_CACHE.name
_LEAST_RATIO = 0.9


def _measure(stack: stacks.Stack) -> list[Measurement]:
    with rig.start(stack) as guest:
        measurements = fio.measure(guest, list(jobs.everything()))
    process.progress(f"Measured {stack.name}")
    return measurements


def _named(measurements: Sequence[Measurement], name: str) -> list[Measurement]:
    return [each for each in measurements if each.name == name]


def score(measurements: Sequence[Measurement], name: str) -> float:
    """The mean rate of a workload's jobs."""
    return mean(each.rate for each in _named(measurements, name))


def ratios(results: Results) -> dict[str, dict[str, float]]:
    """Each other stack's scores over those of the slow drive alone."""
    return {
        stack: {name: score(measurements, name) / score(results[_ALONE], name) for name in jobs.WORKLOADS}
        for stack, measurements in results.items()
        if stack != _ALONE
    }


def _cached_ratios(results: Results) -> dict[str, dict[str, float]]:
    return {stack: scores for stack, scores in ratios(results).items() if stack != _CONTROL}


def loads(job: Measurement) -> tuple[float, float]:
    """How near the fast and the slow drive came to their limits during a job, in percent."""
    moved = job.traffic
    fast = model.FAST.slowed().seconds_for(moved.fast_read, moved.fast_written, moved.fast_reads, moved.fast_writes)
    slow = model.SLOW.slowed().seconds_for(moved.slow_read, moved.slow_written, moved.slow_reads, moved.slow_writes)
    return 100 * fast / job.seconds, 100 * slow / job.seconds


def _profile(results: Results) -> Iterator[Row]:
    """For each of our misses and deep reads, the drives' loads in its last job: the deepest, or all writes."""
    every = ratios(results)
    for mode in stacks.MODES:
        stack = stacks.ours(mode).name
        for name in (*(name for name, ratio in every[stack].items() if ratio < _LEAST_RATIO), *jobs.DEEP_READS):
            for drive, load in zip(("fast", "slow"), loads(_named(results[stack], name)[-1]), strict=True):
                yield Row(f"Load on the {drive} drive, {name}: {stack}", "its limit", load, "%")
    for name, ratio in every[_CONTROL].items():
        if ratio < _LEAST_RATIO:
            yield Row(f"{name.capitalize()}: {_CONTROL}", "the slow drive alone", ratio, "x")


def _rows(results: Results, fast_rate: float) -> Iterator[Row]:
    cached = _cached_ratios(results)
    for stack, scores in cached.items():
        worst = min(scores, key=scores.get)
        yield Row.at_least(
            _LEAST_RATIO, f"Worst workload: {stack} ({worst})", "the slow drive alone", scores[worst], "x"
        )
    for name in jobs.DEEP_READS:
        for stack in cached:
            ratio = score(results[stack], name) / fast_rate
            yield Row.at_least(1.4, f"Deep reads, {name}: {stack}", "the fast drive alone", ratio, "x")
    for stack in cached:
        [before], [after] = (_named(results[stack], f"{when} the fill") for when in ("before", "after"))
        what = f"Warm set cached after a fill of 4x the cache: {stack}"
        yield Row.at_least(90, what, f"{before.hit_percent:.1f}% before", after.hit_percent, "%")
    error = max(abs(each.clock_error) for measurements in results.values() for each in measurements)
    yield Row("Guest's clock, worst job", "the host's", error, "s")


def _plots(results: Results, fast_rate: float) -> Iterator[Plot]:
    cached = _cached_ratios(results)
    series = {stack: list(scores.values()) for stack, scores in cached.items()}
    title = "Published workloads (emulated H10)"
    yield Plot("linux-workloads", title, "", "times the slow drive alone", jobs.WORKLOADS, series, "bars", target=0.9)
    series = {stack: [score(results[stack], name) / fast_rate for name in jobs.DEEP_READS] for stack in cached}
    title = "Reads at depth 32 (emulated H10)"
    yield Plot("linux-deep-reads", title, "", "times the fast drive alone", jobs.DEEP_READS, series, "bars", target=1.4)
    for pattern in ("random", "sequential"):
        series = {
            stack: [each.rate * model.SCALE / 1e6 for each in _named(results[stack], f"mixed {pattern}")]
            for stack in (*cached, _ALONE)
        }
        title = f"Mixed {pattern} (emulated H10)"
        yield Plot(
            f"linux-mixed-{pattern}", title, "writes, %", "MB/s at real scale", list(jobs.WRITE_PERCENTS), series
        )


def run() -> Report:
    """Measure."""
    compared = [kind(mode) for kind in (stacks.stock, stacks.dm_cache, stacks.ours) for mode in stacks.MODES]
    compared += [stacks.ours("writearound"), stacks.eager_bypass("writethrough"), stacks.SLOW_ALONE]
    compared.append(stacks.SLOW_ALONE_WITHOUT_WRITE_CACHE)
    bare = calibration.measure()
    results = dict(zip((stack.name for stack in compared), rig.each(_measure, compared), strict=True))
    details = {
        "scale": model.SCALE,
        "stacks": [asdict(stack) for stack in compared],
        "calibration": asdict(bare),
        "ratios": ratios(results),
        "jobs": {stack: [asdict(each) for each in measurements] for stack, measurements in results.items()},
    }
    rows = [*_rows(results, bare.fast_read_rate), *_profile(results), *bare.rows()]
    return Report(rows, list(_plots(results, bare.fast_read_rate)), details)
