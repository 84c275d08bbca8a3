"""A short campaign, and the real driver's reading after a cut."""

import dataclasses
import random

import pytest

from Judge import rig as rigs
from Judge import verdict
from Judge.campaign import MODES, Campaign
from Judge.drives import FAST, SLOW
from Judge.rig import CURRENT
from Judge.workloads import Files, Sectors
from Support import release, volume_shell
from Support.pairs import Pair
from tiercache.dev.vm import Machine


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rigs.start(tmp_path_factory.mktemp("judge"), "6.12") as rig:
        yield rig


@pytest.mark.parametrize(
    ("workload", "mode", "other_mode"),
    [(Sectors(), "writeback", "writethrough"), (Files(), "writethrough", "writearound")],
    ids=["sectors", "ext4"],
)
def test_no_cut_loses_flushed_data(rig, workload, mode, other_mode):
    campaign = Campaign(rig)
    wrong = campaign.live(workload, mode, other_mode, 1)
    print(campaign.report())
    assert not wrong, "\n".join(wrong)
    assert campaign.counts.total() >= 15


@pytest.mark.parametrize(
    ("mode", "driver"),
    [
        pytest.param(mode, driver, marks=[] if (mode, driver) == ("writeback", "current") else pytest.mark.soak)
        for mode in MODES
        for driver in ("current", "released")
    ],
)
def test_the_driver_reads_flushed_data(rig, tmp_path, mode, driver):
    chance, workload = random.Random(f"{mode} {driver}"), Sectors()
    rig.install(CURRENT)
    with rig.record(rig.new_state(workload, CURRENT), chance) as run:
        run.start("first start")
        run.set_mode(mode)
        load = run.work(workload.jobs(), 40)
    late = load._replace(start=(load.start + load.end) // 2)
    write = "fast write" if mode == "writeback" else "slow write"
    (cut,) = run.recording.cuts(late, 1, chance, kinds=[write], losses={FAST: "some writes", SLOW: "nothing"})
    state = run.recording.state(cut)
    assert max(state.flushed) > 1

    pair = Pair.at(tmp_path)
    pair.cache.write_bytes(state.images[FAST])
    pair.backing.write_bytes(state.images[SLOW])
    machine = Machine(volume_shell.drives(pair))
    if driver == "released":
        machine = dataclasses.replace(machine, firmware=release.ovmf())
    with volume_shell.start(machine) as shell:
        assert list(verdict.check(workload, state, {"driver": shell.dump()})) == []
