"""A change of mode turns the drives' write caches off and on. No flush may get lost in either moment."""

import itertools
import random

import pytest

from Judge import rig as rigs
from Judge.campaign import SEED
from Judge.drives import FAST, SLOW
from Judge.rig import CURRENT, DATA_OFFSET
from Judge.workloads import Files

CHANGES = 30


@pytest.mark.soak
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_the_slow_drive_has_every_file_as_soon_as_it_is_reported_flushed(tmp_path, capsys, kernel):
    chance, workload = random.Random(SEED), Files(largest=16384)
    with rigs.start(tmp_path, kernel) as rig:
        rig.install(CURRENT)
        with rig.record(rig.new_state(workload, CURRENT), chance) as run:
            run.start("first start")
            for mode in ["writearound", "writethrough"] * (CHANGES // 2):
                run.set_mode(mode, workload.jobs())
            last = run.stop()
    recording, wrong = run.recording, []
    for time, _ in recording.log.notes:
        state = recording.state(recording.cut(last, time + 1, chance, {FAST: "nothing", SLOW: "nothing"}))
        if any(workload.problems(state.images[SLOW][DATA_OFFSET:], state.flushed).values()):
            wrong.append(time)
    with capsys.disabled():
        print(f"\nLinux {kernel}: {len(recording.log.notes)} cuts, {len(wrong)} wrong")
    assert wrong == []
    cache_off = [request.cache_off for request in recording.log.requests if request.drive == SLOW and request.data]
    assert sum(before and not after for before, after in itertools.pairwise(cache_off)) >= CHANGES
