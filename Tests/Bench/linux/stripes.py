"""How fast one stream reads a large pinned file, which lies on both halves of a module of the real size."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from Bench.linux import fio, jobs, model, pinning, rig, stacks
from Bench.linux.model import LARGE_REQUEST, SMALL_REQUEST
from Bench.report import Report, Row
from tiercache.volume import stripes

# The smallest file that is striped gains least, because its start stays whole.
FILES = {"large": stripes.SMALLEST_FILE}
DEEP, PAGE_CACHE, SHALLOW, SPOILT = "depth 32", "through the page cache", "depth 1", "depth 1, after random reads"

_FILE = "/mnt/pinned/large"
_SPEEDS = "/mnt/var/lib/tiercache/drive-speeds.json"
# Enough for a file that is the same throughout.
_SAMPLE_SECONDS = 20


def _stream(name: str, **more: object) -> fio.Job:
    return fio.Job(name, {"filename": _FILE, "rw": "read", "bs": LARGE_REQUEST, "size": FILES["large"], **more})


def _pin(guest: rig.Rig) -> None:
    """The drives have the model's speed while they are measured. Fetching at that speed would only take longer."""
    pinning.prepare(guest)
    guest.slow_down(on=True)
    guest.shell(f"{pinning.COMMAND} /pinned & pin=$!; while [ -d /proc/$pin -a ! -e {_SPEEDS} ]; do sleep 1; done")
    guest.slow_down(on=False)
    guest.shell("wait $pin")


def measure(
    stack: stacks.Stack, tree: Path, names: tuple[str, ...] = (DEEP, PAGE_CACHE, SHALLOW, SPOILT)
) -> dict[str, float]:
    """Bytes a second. Where there are no pins, the file is read at random until the cache has it all."""
    limit = {} if stack.served else {"runtime": _SAMPLE_SECONDS}
    streams = {
        DEEP: [_stream(DEEP, iodepth=32, **limit)],
        PAGE_CACHE: [_stream(PAGE_CACHE, ioengine="psync", direct=0, invalidate=1, fadvise_hint=0, **limit)],
        SHALLOW: [_stream(SHALLOW, **limit)],
        SPOILT: [
            jobs.once("random", FILES["large"], SMALL_REQUEST, filename=_FILE, io_size=FILES["large"] // 16),
            _stream(SPOILT, **limit),
        ],
    }
    todo = [job for name in names for job in streams[name]]
    with rig.start(stack, real_size=True, tree=tree) as guest:
        if stack.served:
            _pin(guest)
        else:
            todo[:0] = [jobs.once("warm", FILES["large"], LARGE_REQUEST, filename=_FILE)] * 3
        return {each.name: each.rate for each in fio.measure(guest, todo) if each.name in names}


def bare_drives() -> dict[str, float]:
    """Bytes a second: the fast half at depth 32, and the slow one at depth 1."""
    todo = [
        fio.Job(name, jobs.timed("read", LARGE_REQUEST, depth, model.CACHE_SIZE, filename=f"/dev/disk/{name}"))
        for name, depth in (("cache", 32), ("backing", 1))
    ]
    with rig.start(stacks.SLOW_ALONE) as guest:
        longer = [replace(job, options={**job.options, "runtime": _SAMPLE_SECONDS}) for job in todo]
        return {each.name: each.rate for each in fio.measure(guest, longer)}


def run() -> Report:
    """Measure."""
    compared = stacks.readers()
    with pinning.tree(FILES) as tree:
        runs = rig.repeated(
            lambda stack: measure(stack, tree) if stack in compared else bare_drives(), [*compared, stacks.SLOW_ALONE]
        )
    fast, slow = (median(each[drive] for each in runs[stacks.SLOW_ALONE.name]) for drive in ("cache", "backing"))
    targets = {
        DEEP: (1.6, "the fast half alone", fast),
        PAGE_CACHE: (1.3, "the fast half alone", fast),
        SHALLOW: (1, "the slow drive alone", slow),
        SPOILT: (1, "the slow drive alone", slow),
    }
    rows = [
        Row.at_least(
            target,
            f"One stream of a large file, {name}: {stack.name}",
            beside,
            median(each[name] for each in runs[stack.name]) / rate,
            "x",
        )
        for name, (target, beside, rate) in targets.items()
        for stack in compared
    ]
    return Report(rows, details=runs)
