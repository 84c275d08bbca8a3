"""Measure the window that stock bcache leaves: with most of the cache dirty, writes go past dirty data."""

import random
from typing import NamedTuple

import pytest

from Judge import rig as rigs
from Judge import verdict
from Judge.drives import FAST, SLOW, Pace
from Judge.rig import CACHE_SIZE, CURRENT
from Judge.workloads import SECTOR, Sectors
from Support.pairs import MIB

CUTS = 12
# Past this share of the cache, Linux no longer holds background writes back.
CUTOFF_PERCENT = 70


class Level(NamedTuple):
    written_percent: int
    in_use_percent: int
    cuts: int
    cuts_with_loss: int
    most_lost_sectors: int


def in_use_percent(rig):
    """The share that Linux goes by, which only a garbage collection renews."""
    cache = "$slow/bcache/cache"
    return 100 - int(
        rig.run(f"echo 1 >{cache}/internal/trigger_gc; sleep 1; cat {cache}/cache_available_percent").output
    )


def measure(rig, percent):
    chance, workload = random.Random(percent), Sectors(CACHE_SIZE)
    sectors = CACHE_SIZE * percent // 100 // SECTOR
    with rig.record(rig.new_state(workload, CURRENT), chance) as run:
        run.start("first start")
        run.set_mode("writeback")
        rig.run("echo 0 >$slow/bcache/writeback_running")
        # Last sectors last, so that those that are overwritten were written while there was room.
        for first, count in ((0, 3 * MIB // SECTOR), (3 * MIB // SECTOR, sectors - 3 * MIB // SECTOR)):
            run.work([("fill", first, count)], 1)
        in_use_percent(rig)
        run.recording.log.pace = Pace(slow=(0.05, 0.1))
        phase = run.work(workload.jobs("small", 3 * MIB), 25)
        in_use = in_use_percent(rig)

    worst = {FAST: "everything", SLOW: "nothing"}
    kinds = ["slow write"] if "slow write" in run.recording.moments(phase) else None
    lost = []
    for cut in run.recording.cuts(phase, CUTS, chance, kinds=kinds, losses=worst):
        findings = verdict.judge(rig, workload, run.recording.state(cut), chance)
        assert {finding.fault for finding in findings} <= {"older than flushed"}, findings
        lost.append(max((finding.count for finding in findings), default=0))
    return Level(percent, in_use, len(lost), sum(map(bool, lost)), max(lost))


@pytest.mark.soak
def test_flushed_data_is_safe_below_the_cutoff(tmp_path, capsys):
    with rigs.start(tmp_path, "6.12", CACHE_SIZE) as rig:
        rig.install(CURRENT)
        levels = [measure(rig, percent) for percent in (30, 60, 75, 90, 100)]
    with capsys.disabled():
        print("", *levels, sep="\n")
    below = [level for level in levels if level.in_use_percent <= CUTOFF_PERCENT]
    assert max(level.in_use_percent for level in below) >= CUTOFF_PERCENT - 10
    assert [level for level in below if level.cuts_with_loss] == []
