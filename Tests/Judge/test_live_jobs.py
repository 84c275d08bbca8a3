"""No cut inside a live detach or attach loses flushed data, for TierCache, its last release or stock Linux."""

import dataclasses
import random
from collections import Counter

import pytest

from Judge import rig as rigs
from Judge import verdict
from Judge.campaign import SEED
from Judge.drives import FAST, SLOW, SUPERBLOCK
from Judge.rig import CURRENT, DATA_OFFSET, RELEASED
from Judge.verdict import Finding
from Judge.workloads import Files, Sectors
from Support.pairs import MIB
from tiercache import process

CUTS_EACH = 10

_DETACH = "$tool detach --backing /dev/disk/slow"
_ATTACH = "$tool attach --backing /dev/disk/slow --cache /dev/disk/fast"
_FUNCTIONS = [
    # Stock Linux runs a stale or detached slow drive at once. A clean one waits for its cache.
    "register() { for drive; do echo /dev/disk/$drive >/sys/fs/bcache/register; done 2>/dev/null; find_volume; }",
    "arrive() { for drive; do $tool register /dev/disk/$drive; done; find_volume; }",
]


def names_its_cache(state):
    slow, fast = (state.images[drive][SUPERBLOCK + 56 :][:16] for drive in (SLOW, FAST))
    return any(slow) and slow == fast


def read_with(rig, name, line, size):
    result = rig.run(f"{line} && read_volume {size // MIB}", check=False)
    return rig.pair.reading.read_bytes()[:size] if result.exit_code == 0 else Finding(name, "refused", 1, result.output)


def export_with(rig, product, name, state, size):
    image = rig.folder / "export.img"
    image.unlink(missing_ok=True)
    members = [rig.pair.backing, *([rig.pair.cache] if names_its_cache(state) else [])]
    result = process.run([product.disk_tool, "export", *members, image], check=False)
    return image.read_bytes()[:size] if result.returncode == 0 else Finding(name, "refused", 1, result.stderr)


def judge(rig, workload, state, chance):
    """`export` decides as firmware does. Afterwards the owner's next command must work."""
    order, size = " ".join(chance.sample([FAST, SLOW], 2)), workload.size
    rig.power_on(state)
    results = {
        name: export_with(rig, product, name, state, size)
        for name, product in (("export", CURRENT), ("released export", RELEASED))
    }
    results["stock Linux"] = read_with(rig, "stock Linux", f"register {order}", size)
    rig.power_on(state)
    results["Linux"] = read_with(rig, "Linux", f"arrive {order}", size)
    again = f"{{ sleep 600 <$volume & holder=$!; {_ATTACH} --wipe-cache; status=$?; kill $holder; [ $status = 0 ]; }}"
    results["attached again"] = read_with(rig, "attached again", again, size)
    results["the slow drive afterwards"] = rig.pair.backing.read_bytes()[DATA_OFFSET:][:size]
    refusals = [result for result in results.values() if isinstance(result, Finding)]
    readings = {name: result for name, result in results.items() if not isinstance(result, Finding)}
    return [*refusals, *verdict.check(workload, state, readings)]


def live(rig, workload, mode, chance):
    jobs, steps = workload.jobs(), 70 if isinstance(workload, Sectors) else 12
    with rig.record(rig.new_state(workload, CURRENT), chance) as run:
        run.start("first start")
        if mode != run.mode:
            run.set_mode(mode)
        run.work(jobs, steps)
        if mode == "writeback":
            # These jobs never leave the volume clean for a moment, so a detach under them is refused.
            rig.run("echo 0 >$slow/bcache/writeback_running")
            run.work(jobs, steps // 4)
            run.step("detach", _DETACH)
        else:
            run.under_load("detach", _DETACH, jobs)
        run.under_load("attach", f"{_ATTACH} && tune", jobs)
        run.stop()
    return run.recording


@pytest.mark.soak
@pytest.mark.parametrize(
    ("kernel", "lives"),
    [
        ("6.1", [(Sectors(), "writethrough"), (Files(), "writeback")]),
        ("6.12", [(Files(), "writethrough"), (Sectors(), "writeback")]),
    ],
    ids=["6.1", "6.12"],
)
def test_no_cut_in_a_live_job_loses_flushed_data(tmp_path, capsys, kernel, lives):
    chance, counts, wrong = random.Random(f"{SEED} {kernel}"), Counter(), []
    with rigs.start(tmp_path, kernel) as rig:
        rig.install(CURRENT)
        for line in _FUNCTIONS:
            rig.run(line)
        for workload, mode in lives:
            recording = live(rig, workload, mode, chance)
            for phase in (each for each in recording.phases if each.name in ("detach", "attach")):
                # The windows that matter are short, and lie around the writes of a superblock.
                cuts = recording.cuts(phase, CUTS_EACH, chance, kinds=["superblock"])
                for cut in cuts + recording.cuts(phase, CUTS_EACH // 2, chance):
                    state = recording.state(cut)
                    counts[phase.name, state.mark] += 1
                    if findings := judge(rig, workload, state, chance):
                        wrong.append(f"{workload.name}, {cut}; the slow drive says {state.mark}: {findings}")
        lying = dataclasses.replace(recording, flushes_work=False)
        cut = lying.cut(phase, phase.end, chance, {FAST: "nothing", SLOW: "nothing"})
        assert judge(rig, workload, lying.state(cut), chance), "Drives that ignore flushes must be noticed."
    with capsys.disabled():
        print(f"\nLinux {kernel}: {counts.total()} cuts, {dict(counts)}")
    assert not wrong, "\n".join(wrong)
    assert {mark for _, mark in counts} >= {"none", "clean", "stale"}
