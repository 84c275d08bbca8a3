"""Record a volume's life, cut the power at many of its moments, and judge each cut."""

import itertools
import os
import random
from collections import Counter

from Judge import verdict
from Judge.rig import CURRENT, RELEASED
from Judge.workloads import Files, Sectors

MODES = ("writeback", "writethrough", "writearound")
SEED = os.environ.get("TIERCACHE_JUDGE_SEED", "1")

# Enough that Linux reuses the cache's buckets in the second boot.
_STEPS = {Sectors: 70, Files: 12}
_CHAIN_LENGTH = 3


def _life(rig, workload, mode, other_mode, chance):
    """Yield the recording of each boot."""
    jobs, steps = workload.jobs(), _STEPS[type(workload)]
    with rig.record(rig.new_state(workload, chance.choice([RELEASED, CURRENT])), chance) as run:
        run.start("first start")
        if mode != run.mode:
            run.set_mode(mode)
        run.work(jobs, 2 * steps)
        run.stop()
    yield run.recording

    stopped = run.recording.end_state(chance)
    assert stopped.mark != "stale", "An orderly stop must leave the cache warm."
    with rig.record(stopped, chance) as run:
        run.start("warm start")
        load = run.work(jobs, steps)
        run.set_mode(other_mode, jobs)
        run.set_mode(mode, jobs)
        run.stop()
    yield run.recording

    # Each boot follows a cut in the one before: under load, then while starting, then under load again.
    phase = load
    for link in range(_CHAIN_LENGTH):
        (cut,) = run.recording.cuts(phase, 1, chance)
        with rig.record(run.recording.state(cut), chance) as run:
            phase = run.start("start after a cut")
            if link > 0:
                phase = run.work(jobs, steps // 2)
            if link == _CHAIN_LENGTH - 1:
                run.set_mode(other_mode)
                run.stop()
        yield run.recording


class Campaign:
    def __init__(self, rig):
        self.rig = rig
        self.counts = Counter()

    def live(self, workload, mode, other_mode, cuts_each):
        """Judge a life that is mostly in `mode`, with about `cuts_each` cuts in each phase. Returns what was wrong."""
        chance = random.Random(f"{SEED} {self.rig.kernel} {workload.name} {mode} {other_mode}")
        self.rig.install(CURRENT)
        wrong = []
        for recording in _life(self.rig, workload, mode, other_mode, chance):
            for phase in recording.phases:
                for cut in recording.cuts(
                    phase, cuts_each * (2 if phase.name in ("load", "mode change") else 1), chance
                ):
                    state = recording.state(cut)
                    self.counts[phase.mode, phase.name, workload.name] += 1
                    if findings := verdict.judge(self.rig, workload, state, chance):
                        text = f"{cut}; the slow drive says {state.mode}, {state.mark}: {findings}"
                        wrong.append(f"{self._keep(state, text)}: {text}")
        return wrong

    def _keep(self, state, text):
        """Timing differs from run to run, so a seed alone does not bring a cut back."""
        folder = self.rig.folder / f"cut-{self.counts.total()}"
        folder.mkdir()
        for drive, image in state.images.items():
            (folder / f"{drive}.img").write_bytes(image)
        (folder / "flushed.txt").write_text("".join(f"{version}\n" for version in state.flushed))
        (folder / "findings.txt").write_text(f"{text}\n")
        return folder

    def report(self):
        lines = [f"Linux {self.rig.kernel}: {self.counts.total()} cuts"]
        lines += [f"  {count:4} {', '.join(key)}" for key, count in sorted(self.counts.items())]
        return "\n".join(["", *lines])


def soak(rig, capsys):
    """One kernel's half of the long campaign."""
    campaign = Campaign(rig)
    wrong = []
    for mode, other_mode in itertools.permutations(MODES, 2):
        wrong += campaign.live(Sectors(), mode, other_mode, 3)
    for mode, other_mode in zip(MODES, MODES[1:] + MODES[:1], strict=True):
        wrong += campaign.live(Files(), mode, other_mode, 3)
    with capsys.disabled():
        print(campaign.report())
    assert not wrong, "\n".join(wrong)
    assert campaign.counts.total() >= 500
