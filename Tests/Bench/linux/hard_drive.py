"""The M10 before a hard drive: the published workloads on a cold cache, and reads of what is cached."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from statistics import median

from Bench.linux import fio, jobs, model, rig, stacks, workloads
from Bench.linux.fio import Job, Measurement
from Bench.linux.model import LARGE_REQUEST, MIB, SMALL_REQUEST
from Bench.report import Report, Row

# At the usual scale a seek takes seven seconds. With less slowing, emulation costs the cached stacks more.
_SEEKING_SLOWDOWN = model.SCALE // 4
_RANDOM_REQUESTS, _SEQUENTIAL_REQUESTS, _MIXED_REQUESTS = 4, 16, 8
_ALONE_WITHOUT_WRITE_CACHE = replace(
    stacks.SLOW_ALONE, name="slow drive alone, write cache off", slow=model.SLOW_WITHOUT_WRITE_CACHE
)
_CACHED_RANDOM, _REREAD = "Cached random reads", "A 1 GB file, read again"
_CACHED_SPAN = 4 * MIB


def cold_jobs() -> Iterator[Job]:
    """Each makes a fixed number of requests, because few fit in a few seconds."""
    starts = count(0, 4 * MIB)

    def job(name: str, rw: str, depth: int, **more: object) -> Job:
        if "random" in name:
            place = {"rw": f"rand{rw}", "bs": SMALL_REQUEST, "size": jobs.SUSTAINED_SPAN}
        else:
            place = {"rw": rw, "bs": LARGE_REQUEST, "size": 3 * MIB, "offset": next(starts)}
        requests = _MIXED_REQUESTS if more else _RANDOM_REQUESTS if "random" in name else _SEQUENTIAL_REQUESTS
        return Job(name, place | {"iodepth": depth, "io_size": requests * place["bs"], **more}, clean_before=True)

    for pattern, mixed_depth in (("random", 4), ("sequential", 1)):
        for rw in ("read", "write"):
            yield job(f"burst {pattern} {rw}", rw, 1)
            yield from (job(f"sustained {pattern} {rw}", rw, depth) for depth in (1, 2, 4))
        yield from (job(f"mixed {pattern}", "rw", mixed_depth, rwmixwrite=percent) for percent in (20, 50, 80))
    size = model.scaled_size(model.M10_SIZE) * 2
    options = {"rw": "write", "bs": LARGE_REQUEST, "iodepth": 32, "offset": 2 * jobs.SUSTAINED_SPAN, "size": size}
    yield Job("fill", options, clean_before=True)


def measure_cold(stack: stacks.Stack) -> list[Measurement]:
    """Nearly every read misses, so the cache can only be in the way."""
    with rig.start(stacks.with_hard_drive(stack, _SEEKING_SLOWDOWN)) as guest:
        # Two seconds after it starts, the service looks for a LUKS header. That one seek is a fifth of a short job.
        guest.shell("sleep 5")
        return fio.measure(guest, list(cold_jobs()))


def measure_cached(stack: stacks.Stack) -> list[Measurement]:
    """The stack without a driver reads the module itself. The cache has its real size, or it would drop large reads."""
    target = {"filename": "/dev/disk/cache"} if stack.driver == "none" else {}
    size = round(1e9 / model.SCALE / LARGE_REQUEST) * LARGE_REQUEST
    file = {"rw": "read", "bs": LARGE_REQUEST, "offset": 64 * MIB, "size": size, **target}
    todo = [jobs.prepare(_CACHED_SPAN)] * 3 + [Job("first read", file), Job(_REREAD, file, idle_before=6)]
    todo += [
        Job(_CACHED_RANDOM, jobs.timed("randread", SMALL_REQUEST, depth, _CACHED_SPAN, runtime=3, **target))
        for depth in (1, 2, 4)
    ]
    with rig.start(stacks.with_hard_drive(stack, model.SCALE), real_size=True) as guest:
        return fio.measure(guest, todo)


def _compared() -> list[stacks.Stack]:
    return [stacks.stock("writethrough"), stacks.dm_cache("writethrough"), stacks.ours("writethrough", hard_drive=True)]


def cold_report() -> Report:
    """Our writeback mode turns the hard drive's write cache off, so it is compared with such a drive."""
    writeback = stacks.ours("writeback", hard_drive=True)
    pairs = [(stack, stacks.SLOW_ALONE) for stack in _compared()] + [(writeback, _ALONE_WITHOUT_WRITE_CACHE)]
    compared = [*_compared(), writeback, stacks.SLOW_ALONE, _ALONE_WITHOUT_WRITE_CACHE]
    results = rig.repeated(measure_cold, compared, seconds_apart=30)
    ratios = {stack.name: workloads.ratios(results[stack.name], results[alone.name]) for stack, alone in pairs}
    rows = [workloads.worst_row(stack.name, ratios[stack.name], f"the {alone.name}") for stack, alone in pairs]
    gains = workloads.ratios(results[writeback.name], results[stacks.SLOW_ALONE.name])
    rows += [
        Row(f"{name.capitalize()}: {writeback.name}", "the slow drive alone", gains[name], "x")
        for name in ("burst random write", "burst sequential write", "fill")
    ]
    return Report(rows, details={"ratios": ratios, "jobs": workloads.as_data(results)})


def cached_rows() -> Sequence[Row]:
    """Beside the module alone."""
    results = rig.repeated(measure_cached, [*_compared(), stacks.SLOW_ALONE])

    def rate(stack: stacks.Stack, name: str) -> float:
        return median(workloads.score(run, name) for run in results[stack.name])

    return [
        Row.at_least(
            0.9, f"{name}: {stack.name}", "the module alone", rate(stack, name) / rate(stacks.SLOW_ALONE, name), "x"
        )
        for name in (_CACHED_RANDOM, _REREAD)
        for stack in _compared()
    ]


def run() -> Report:
    """Measure."""
    cold = cold_report()
    return replace(cold, rows=[*cold.rows, *cached_rows()])
