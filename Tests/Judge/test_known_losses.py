"""Five ways in which stock bcache loses flushed data. The judge must find each in the last release, and none now."""

import dataclasses
import random

import pytest

from Judge import rig as rigs
from Judge import verdict
from Judge.drives import FAST, SLOW, Pace
from Judge.rig import CURRENT, DATA_OFFSET, RELEASED
from Judge.workloads import SECTOR, Files, Sectors
from Support.pairs import MIB

SLOW_DRIVE_BEHIND = {FAST: "everything", SLOW: "nothing"}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rigs.start(tmp_path_factory.mktemp("judge"), "6.1", 32 * MIB) as rig:
        yield rig


def commit_overtakes_data(rig, chance):
    """ext4's commit is durable on the fast drive before the slow drive has flushed a file that bypassed the cache."""
    workload = Files(32 * MIB, largest=8 * MIB)
    with rig.record(rig.new_state(workload, RELEASED), chance, Pace(slow=(0.05, 0.1))) as run:
        run.start("first start")
        run.work(workload.jobs("large"), 2)
        phase = run.work(workload.jobs("large"), 2)
    return workload, run.recording, phase, {"kinds": ["slow flush"], "losses": SLOW_DRIVE_BEHIND}


def index_overtakes_promoted_data(rig, chance):
    """Reads fill the cache, and the fast drive keeps the btree node that lists them but not the data."""
    workload = Sectors()
    with rig.record(rig.new_state(workload, RELEASED), chance) as run:
        run.start("first start")
        phase = run.work(workload.jobs("read"), 200)
    return (
        workload,
        run.recording,
        phase,
        {"kinds": ["btree write"], "losses": {FAST: "the newest", SLOW: "everything"}},
    )


def cache_overtakes_slow_drive(rig, chance):
    """Neither drive loses a write that it completed."""
    workload = Sectors()
    with rig.record(rig.new_state(workload, RELEASED), chance, Pace(slow=(0.05, 0.1))) as run:
        run.start("first start")
        phase = run.work(workload.jobs(), 15)
    losses = {FAST: "the completed", SLOW: "the completed"}
    return workload, run.recording, phase, {"kinds": ["slow write"], "losses": losses}


def stream_passes_dirty_data(rig, chance):
    """A stream bypasses the cache, which drops the flushed data before the slow drive has the new."""
    workload = Sectors(8 * MIB)
    with rig.record(rig.new_state(workload, RELEASED), chance) as run:
        run.start("first start")
        run.set_mode("writeback")
        run.work([("fill", 0, workload.size // SECTOR)], 1)
        run.recording.log.pace = Pace(slow=(0.4, 0.5))
        phase = run.work([("stream", 0, workload.size // SECTOR)], 1)
    return workload, run.recording, phase, {"kinds": ["slow write", "end"], "losses": SLOW_DRIVE_BEHIND}


def write_back_is_not_flushed(rig, chance):
    """Started without our tool, Linux writes back into the slow drive's write cache and calls the data clean."""
    workload = Sectors()
    with rig.record(rig.new_state(workload, RELEASED), chance) as run:
        run.start("first start")
        run.set_mode("writeback")
        run.stop()
    with rig.record(run.recording.end_state(chance, {FAST: "everything", SLOW: "everything"}), chance) as run:
        run.start("warm start", "start_without_tool" if rig.product.released else "start")
        rig.run("cd $slow/bcache; echo 0 >writeback_running; echo 0 >writeback_percent; echo 0 >writeback_delay; cd /")
        run.work([("fill", 0, MIB // SECTOR)], 1)
        rig.run("echo 1 >$slow/bcache/writeback_running; await grep -q clean $slow/bcache/state")
        # Reads make Linux write the btree node, which now lists that data as clean.
        phase = run.work([("read", MIB // SECTOR, 5 * MIB // SECTOR)], 400)
    return workload, run.recording, phase, {"kinds": ["end"], "losses": SLOW_DRIVE_BEHIND}


# Each story, with who sees which fault in the release.
STORIES = {
    commit_overtakes_data: ("Linux", "broken file"),
    index_overtakes_promoted_data: ("Linux", "wrong data"),
    cache_overtakes_slow_drive: ("Linux", "changes when evicted"),
    stream_passes_dirty_data: ("Linux", "older than flushed"),
    write_back_is_not_flushed: (verdict.EVICTED, "older than flushed"),
}


def findings(rig, product, story, most_cuts, runs=1):
    chance = random.Random(story.__name__)
    rig.install(product)
    for _ in range(runs):
        workload, recording, phase, where = story(rig, chance)
        cuts = recording.cuts(phase, most_cuts, chance, **where) or recording.cuts(phase, 1, chance)
        for cut in cuts:
            yield from verdict.judge(rig, workload, recording.state(cut), chance)


@pytest.mark.parametrize("story", STORIES)
def test_the_release_loses_data(rig, story):
    seen = []
    # The kernel's timing varies, so not every run has a moment at which a cut does harm.
    for finding in findings(rig, RELEASED, story, 20, runs=10):
        seen.append(finding)
        if finding[:2] == STORIES[story]:
            print(finding)
            return
    pytest.fail(f"The judge found only {seen}")


@pytest.mark.parametrize("story", STORIES)
def test_nothing_is_lost_now(rig, story):
    assert list(findings(rig, CURRENT, story, 4)) == []


@pytest.mark.parametrize("workload", [Sectors(), Files()], ids=lambda workload: workload.name)
def test_a_plain_disk_loses_flushed_data_only_if_it_ignores_flushes(rig, workload):
    chance = random.Random(1)
    rig.install(RELEASED)
    state = rig.new_state(workload, RELEASED)
    state.images[SLOW][:] = state.images[SLOW][DATA_OFFSET:] + bytes(DATA_OFFSET)
    with rig.record(state, chance) as run:
        rig.run("volume=/dev/disk/slow")
        phase = run.work(workload.jobs(), 20)

    def faults(flushes_work, count):
        recording = dataclasses.replace(run.recording, flushes_work=flushes_work)
        cuts = recording.cuts(phase, count, chance)
        assert len(cuts) == count
        for after in map(recording.state, cuts):
            yield from verdict.check(workload, after, {"plain disk": after.images[SLOW][: workload.size]})

    assert list(faults(True, 30)) == []
    assert any(finding.fault == "older than flushed" for finding in faults(False, 10))
