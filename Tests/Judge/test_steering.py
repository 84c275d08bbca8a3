"""No cut loses flushed data while the real service switches the cutoff as fast as it can, also over a striped range."""

import random
from collections import Counter

import pytest

from Judge import rig as rigs
from Judge import steering, verdict
from Judge.campaign import SEED
from Judge.drives import FAST, SLOW, Pace
from Judge.rig import CURRENT
from Judge.workloads import Files, Sectors
from Support.pairs import MIB

CUTS_EACH = 4
OVERWRITE = "overwriting dirty data"
WORST = {"kinds": ["slow write", "end"], "losses": {FAST: "everything", SLOW: "nothing"}}


def overwrite_dirty_data(rig, run, workload):
    """Here a write that passed by would lose flushed data."""
    rig.run("echo 0 >$slow/bcache/writeback_running")
    run.work(workload.jobs("fill", 3 * MIB), 1)
    run.recording.log.pace = Pace(slow=(0.1, 0.2))
    phases = run.recording.phases
    run.work(workload.jobs("small", 3 * MIB), 40)
    phases[-1] = phases[-1]._replace(name=OVERWRITE)
    run.recording.log.pace = Pace()


def live(rig, workload, other_mode, chance):
    """One boot. Returns its recording, and how often the cutoff switched."""
    jobs, steps = workload.jobs(), 70 if isinstance(workload, Sectors) else 12
    with rig.record(rig.new_state(workload, CURRENT), chance) as run:
        run.start("first start")
        rig.run(f"stripe {workload.size // 1024 // steering.STRIPE_KIB - 1} && serve && begin_switching")
        before = steering.sectors_written(rig)
        run.work(jobs, 2 * steps)
        fast, slow = (now - then for now, then in zip(steering.sectors_written(rig), before, strict=True))
        assert 0.1 < fast / slow < 0.95, "Some writes must enter the cache, and some pass it by."
        run.set_mode(other_mode, jobs)
        run.work(jobs, steps)
        if other_mode == "writeback":
            overwrite_dirty_data(rig, run, workload)
        run.set_mode("writethrough", jobs)
        run.work(jobs, steps)
        switches = int(rig.run("end_switching").output.split()[-1])
        rig.run("kill_service; $tool stand-down")
        assert rig.run("cat $slow/bcache/sequential_cutoff").output.strip() == "4.0M"
        run.stop()
    return run.recording, switches


@pytest.mark.soak
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_no_cut_loses_flushed_data_under_steering(tmp_path, capsys, kernel):
    chance, counts, wrong = random.Random(f"{SEED} {kernel}"), Counter(), []
    with rigs.start(tmp_path, kernel) as rig:
        steering.install(rig)
        for workload, other_mode in ((Sectors(), "writeback"), (Files(), "writearound")):
            recording, switches = live(rig, workload, other_mode, chance)
            counts["switches"] += switches
            # The last phase ends with the cache warm, so its cuts judge what the cache holds too.
            for phase in recording.phases[1:]:
                count, how = (3 * CUTS_EACH, WORST) if phase.name == OVERWRITE else (CUTS_EACH, {})
                states = [(cut, recording.state(cut)) for cut in recording.cuts(phase, count, chance, **how)]
                if phase is recording.phases[-1]:
                    states.append(("the end", recording.end_state(chance)))
                    assert states[-1][1].mark != "stale"
                for cut, state in states:
                    counts["cuts"] += 1
                    if findings := verdict.judge(rig, workload, state, chance):
                        wrong.append(f"{workload.name}, {phase.name} in {phase.mode}, {cut}: {findings}")
    with capsys.disabled():
        print(f"\nLinux {kernel}: {dict(counts)}")
    assert not wrong, "\n".join(wrong)
    assert counts["switches"] >= 100
