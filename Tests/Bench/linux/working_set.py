"""The hit rate of 4 KiB random reads over most of the cache."""

from statistics import median

from Bench.linux import fio, model, rig, stacks
from Bench.report import Report, Row

PERCENT = 90
_SAMPLE = 4 * model.MIB


def measure(stack: stacks.Stack) -> float:
    """The hits in a sample, once the span has been read twice at the model's speed, which the service steers by."""
    span = model.CACHE_SIZE * PERCENT // 100 // model.SMALL_REQUEST * model.SMALL_REQUEST
    options = {"rw": "randread", "bs": model.SMALL_REQUEST, "iodepth": 4, "size": span}
    todo = [*[fio.Job("warm", options)] * 2, fio.Job("sample", options | {"io_size": _SAMPLE})]
    with rig.start(stack) as guest:
        return fio.measure(guest, todo)[-1].hit_percent


def run() -> Report:
    """Measure."""
    what = f"Hits with a working set of {PERCENT}% of the cache"
    results = rig.repeated(measure, stacks.readers(), seconds_apart=60)
    rows = [Row.at_least(99, f"{what}: {name}", "the bytes read", median(hits), "%") for name, hits in results.items()]
    return Report(rows, details=results)
