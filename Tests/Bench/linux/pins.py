"""Whether one `tiercache pin --refresh` brings back pinned files that other reads have pushed out."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from Bench.linux import fio, jobs, model, rig, stacks, trees
from Bench.report import Report, Row

# A quarter of the cache. The large file is longer than the sequential cutoff.
_FILE_SIZES = [6 * model.MIB, model.MIB, *[64 * model.KIB] * 12, *[8 * model.KIB] * 32]
_TIERCACHE = f"PYTHONPATH=/opt chroot /mnt {trees.PYTHON} -Bm tiercache"


@dataclass(frozen=True)
class Pins:
    """Bytes: pinned, read from the slow drive by the refresh, and read from it afterwards."""

    size: int
    fetched: int
    missing: int


def _make_tree(tree: Path) -> None:
    trees.stage_tiercache(tree)
    for folder in ("pinned", "dev", "proc", "sys"):
        (tree / folder).mkdir()
    for index, size in enumerate(_FILE_SIZES):
        (tree / f"pinned/{index}").write_bytes(os.urandom(size))


def measure(stack: stacks.Stack) -> Pins:
    """Pin a folder, read three times the cache's size at random, refresh, and read the files past the page cache."""
    with tempfile.TemporaryDirectory(prefix="tiercache-tree-") as tree:
        _make_tree(Path(tree))
        with rig.start(stack, tree=Path(tree)) as guest:

            def slow_bytes(command: str) -> int:
                before = guest.traffic()
                guest.shell(command)
                return (guest.traffic() - before).slow_read

            guest.shell("for each in dev proc sys; do mount --bind /$each /mnt/$each; done")
            guest.shell(f"{_TIERCACHE} pin /pinned")
            fio.measure(guest, [jobs.once("other reads", 3 * model.CACHE_SIZE, offset=400 * model.MIB)])
            fetched = slow_bytes(f"{_TIERCACHE} pin --refresh")
            missing = slow_bytes(
                "(set -e; for file in /mnt/pinned/*; do dd if=$file of=/dev/null bs=128k iflag=direct; done)"
            )
    return Pins(sum(_FILE_SIZES), fetched, missing)


def run() -> Report:
    """Measure."""
    compared = [stacks.ours(mode) for mode in stacks.MODES]
    rows = []
    for stack, pins in zip(compared, rig.each(measure, compared), strict=True):
        what = f"Pinned bytes resident after reading 3x the cache and one refresh: {stack.name}"
        beside = f"the refresh fetched {pins.fetched / pins.size:.2f}x their size"
        rows.append(Row.at_least(100, what, beside, 100 * (1 - pins.missing / pins.size), "%"))
    return Report(rows)
