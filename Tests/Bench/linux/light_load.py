"""Whether files that are written at a light load, soon after a heavy one, are then read from the fast drive."""

import tempfile
from pathlib import Path
from statistics import median

from Bench.linux import fio, jobs, model, rig, stacks
from Bench.report import Report, Row

_FILES, _FILE_KIB = 40, 32
# Beyond the file system.
_SPARE = 520 * model.MIB


def measure(stack: stacks.Stack) -> float:
    """A file and its journal entry each second are about an eighth of what the fast half can write."""
    heavy = jobs.timed("randwrite", model.SMALL_REQUEST, 4, 32 * model.MIB, offset=_SPARE, allow_mounted_write=1)
    with tempfile.TemporaryDirectory(prefix="tiercache-tree-") as tree, rig.start(stack, tree=Path(tree)) as guest:
        fio.measure(guest, [fio.Job("heavy", heavy)])
        write = f"dd if=/dev/zero of=/mnt/$n bs={_FILE_KIB}k count=1 conv=fsync status=none"
        guest.shell(f"for n in $(seq {_FILES}); do sleep 1; {write}; done")
        guest.slow_down(on=False)
        before = guest.traffic()
        guest.shell(f"for n in $(seq {_FILES}); do dd if=/mnt/$n of=/dev/null bs=64k iflag=direct status=none; done")
        return guest.hit_percent(guest.traffic() - before, _FILES * _FILE_KIB * model.KIB)


def run() -> Report:
    """Measure."""
    results = rig.repeated(measure, stacks.readers())
    what = "Files written at a light load, then read from the fast drive"
    rows = [Row.at_least(90, f"{what}: {name}", "their size", median(hits), "%") for name, hits in results.items()]
    return Report(rows, details=results)
