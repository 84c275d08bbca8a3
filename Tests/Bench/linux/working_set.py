"""The hit rate of 4 KiB random reads, as their span grows past the cache's size."""

from Bench.linux import fio, jobs, model, rig, stacks
from Bench.report import Plot, Report, Row

PERCENTS = (25, 50, 75, 85, 90, 95, 100, 125)
_TARGET_PERCENT = 85
_SAMPLE = 4 * model.MIB


def measure(stack: stacks.Stack, percents: tuple[int, ...] = PERCENTS) -> list[float]:
    """For each span, the hits in a sample, once its new part has been read three times."""
    todo, known = [], 0
    for percent in percents:
        span = model.CACHE_SIZE * percent // 100 // model.SMALL_REQUEST * model.SMALL_REQUEST
        # On a busy host, bcache leaves up to a tenth of one pass uncached.
        todo += [jobs.once("warm", span - known, model.SMALL_REQUEST, offset=known)] * 3
        todo.append(jobs.once("sample", span, model.SMALL_REQUEST, io_size=min(span, _SAMPLE)))
        known = span
    with rig.start(stack) as guest:
        return [each.hit_percent for each in fio.measure(guest, todo) if each.name == "sample"]


def run() -> Report:
    """Measure."""
    compared = stacks.readers()
    series = dict(zip((stack.name for stack in compared), rig.each(measure, compared), strict=True))
    what = f"Hits with a working set of {_TARGET_PERCENT}% of the cache"
    rows = [
        Row.at_least(99, f"{what}: {name}", "the bytes read", hits[PERCENTS.index(_TARGET_PERCENT)], "%")
        for name, hits in series.items()
    ]
    title = "4 KiB random reads (emulated H10)"
    return Report(
        rows, [Plot("linux-working-set", title, "span, % of the fast drive", "hits, %", PERCENTS, series, target=99)]
    )
