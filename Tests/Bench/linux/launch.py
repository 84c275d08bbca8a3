"""How much of a real program's launch comes from the fast drive, launch after launch."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from Bench.linux import rig, stacks, trees
from Bench.report import Report, Row
from tiercache import process
from tiercache.units import format_size

_IMPORTS = "import asyncio, decimal, email.parser, http.client, json, sqlite3, xml.dom.minidom"
_SECTORS_READ = "awk '{ print $3 }' /sys/block/$(readlink /dev/volume)/stat"


@dataclass(frozen=True)
class Launch:
    """The bytes that it read from the volume."""

    size: int
    hit_percent: float


def _launch(guest: rig.Rig, command: str) -> Launch:
    # As after a pause: the promotions have finished, and memory has forgotten the files.
    guest.slow_down(on=False)
    guest.shell("sync; while grep -q '[1-9]' /sys/block/nvme*n1/inflight; do sleep 0.3; done")
    guest.shell("echo 3 >/proc/sys/vm/drop_caches")
    guest.slow_down(on=True)
    sectors, before = int(guest.shell(_SECTORS_READ)), guest.traffic()
    guest.shell(command)
    size = (int(guest.shell(_SECTORS_READ)) - sectors) * 512
    return Launch(size, guest.hit_percent(guest.traffic() - before, size))


def measure(stack: stacks.Stack, launches: int) -> list[Launch]:
    """Start fio, which loads some sixty libraries, and then Python, from ext4 on a module of the real size."""
    fio = process.which("fio", "fio")
    command = f"chroot /mnt {fio} --version && chroot /mnt {trees.PYTHON} -Bc '{_IMPORTS}'"
    with tempfile.TemporaryDirectory(prefix="tiercache-tree-") as tree:
        trees.stage(trees.with_libraries(fio) | trees.python(), Path(tree))
        with rig.start(stack, real_size=True, tree=Path(tree)) as guest:
            return [_launch(guest, command) for _ in range(launches)]


def run() -> Report:
    """Measure."""
    rows = []
    for name, runs in rig.repeated(lambda stack: measure(stack, 2)[1], stacks.readers()).items():
        size, hits = median(each.size for each in runs), median(each.hit_percent for each in runs)
        rows.append(
            Row.at_least(99, f"Second launch, from the fast drive: {name}", f"{format_size(size)} read", hits, "%")
        )
    return Report(rows)
