"""Whether pinned files stay in the cache while other reads go through it, with no refresh asked for."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median

from Bench.linux import fio, jobs, model, pinning, rig, stacks
from Bench.report import Report, Row

# A quarter of the cache. The large file is longer than the sequential cutoff.
_SIZES = [6 * model.MIB, model.MIB, *[64 * model.KIB] * 12, *[8 * model.KIB] * 32]
FILES = {str(index): size for index, size in enumerate(_SIZES)}
_PINNED = sum(_SIZES)


@dataclass(frozen=True)
class Pins:
    """Percentages of the pinned bytes in the cache: before and after the other reads, and at each refresh."""

    before: float
    after: float
    at_refreshes: list[float]
    # Bytes a second.
    other_reads: float


def measure(stack: stacks.Stack, tree: Path, *, depth: int = 1) -> Pins:
    """Pin the files, or read them three times where there are no pins. Then read 3x the cache at the model's speed."""
    use = jobs.once("pins", _PINNED, 8 * model.KIB, filename=":".join(f"/mnt/pinned/{name}" for name in FILES))
    use = replace(use, options={key: value for key, value in use.options.items() if key != "size"})
    flood = jobs.once("other reads", 3 * model.CACHE_SIZE, offset=400 * model.MIB, iodepth=depth)
    with rig.start(stack, tree=tree) as guest:
        if stack.served:
            pinning.prepare(guest)
            guest.shell(f"{pinning.COMMAND} /pinned")
            pinning.allow_refreshes(guest)
        *_, before, other = fio.measure(guest, [*[use] * (1 if stack.served else 4), replace(flood, timed=True)])
        found = []
        if stack.served:
            # No refresh may help from here on.
            guest.shell("rm /bin/systemctl; kill -STOP $(pidof python3) 2>/dev/null || true")
            found = [100 * pin["fast_bytes"] / pin["bytes"] for pin in pinning.refreshes(guest)]
        [after] = fio.measure(guest, [use])
    return Pins(before.hit_percent, after.hit_percent, found, other.rate)


def run() -> Report:
    """Measure."""
    compared = stacks.readers()
    with pinning.tree(FILES) as tree:
        results = rig.repeated(lambda stack: measure(stack, tree), compared)
    rows, details = [], {}
    for stack in compared:
        runs = results[stack.name]
        details[stack.name] = list(map(asdict, runs))
        what = f"Files resident after reading 3x the cache, with no refresh asked for: {stack.name}"
        beside = f"{median(each.before for each in runs):.0f}% before"
        rows.append(Row.at_least(99, what, beside, median(each.after for each in runs), "%"))
        if stack.served:
            least = median(min(each.at_refreshes, default=0) for each in runs)
            count = median(len(each.at_refreshes) for each in runs)
            rows.append(
                Row(f"The least that a refresh found meanwhile: {stack.name}", f"{count} refreshes", least, "%")
            )
    return Report(rows, details=details)
