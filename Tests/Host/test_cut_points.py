"""The library against Linux, at many points of one run's writes. A point that only one of them opens is a failure."""

import random
import shutil
from collections import Counter
from dataclasses import dataclass

import pytest

from Support import kernel_images, linux, write_log
from Support.pairs import MIB, Pair
from tiercache.dev.vm import new_image

SOAK_POINTS = 66


@dataclass(frozen=True)
class Scenario:
    """Points are taken after the script's mark "start", and densely between marks "from" and "to"."""

    format: str
    script: str
    cache_size: int = 8 * MIB
    backing_size: int = 12 * MIB


SCENARIOS = {
    # Many small keys; then discards empty the leaves, so that garbage collection coalesces them; then eviction.
    "collection": Scenario(
        "--block 512 --bucket 8k",
        """
        register c b
        mark start
        tune b writeback 0
        load $(volume b) 1 2500 512 1 20 0 3
        mark from
        load $(volume b) 2 60 512 768 0 90 10
        before=$(grep -c gc_end /mnt/trace)
        collected() { set_option c set/internal/trigger_gc 1; [ $(grep -c gc_end /mnt/trace) -gt $((before + 1)) ]; }
        await collected
        mark to
        load $(volume b) 3 1500 512 48 70 2 4
        """,
    ),
    # The cache discards its free buckets and old journal buckets, while writeback runs.
    "discard": Scenario(
        "--block 4096 --bucket 16k --discard",
        """
        register c b
        mark start
        tune b writeback 1
        load $(volume b) 4 2500 4096 8 45 5 6
        """,
        cache_size=16 * MIB,
        backing_size=20 * MIB,
    ),
    # A flash-only volume shares the tree. The backing is detached and attached again, which retires its slot.
    "flash-only": Scenario(
        "--block 512 --bucket 8k",
        """
        register c
        set_option c set/flash_vol_create 1M
        register b
        mark start
        tune b writeback 0
        load /dev/bcache0 5 600 512 8 0 2 5 &
        load $(volume b) 6 1200 512 16 40 2 5
        wait $!
        set_option b writeback_running 1
        set_option b detach 1
        await lacks b cache
        mark from
        load $(volume b) 7 10 512 256 0 0 30
        await set_option b attach $(set_uuid c)
        tune b writeback 1
        load $(volume b) 8 20 512 16 0 0 30
        mark to
        load /dev/bcache0 9 600 512 8 0 2 5 &
        load $(volume b) 10 1200 512 48 70 2 5
        wait $!
        """,
    ),
}

MOUNT = """
mark start
mark from
register c b
mark to
tune b {mode} $(({seed} % 2))
load $(volume b) 2{seed} 700 512 40 55 2 5
"""


def blank_pair(folder, scenario):
    pair = Pair.at(folder)
    new_image(pair.cache, scenario.cache_size)
    kernel_images.new_backing(pair.backing, scenario.backing_size)
    return pair


def formatter(scenario):
    return f"make-bcache {scenario.format} --cache /dev/disk/c --bdev /dev/disk/b >/dev/null\n"


def choose(log, count):
    """Equal shares of the marked windows, of metadata writes and of all writes. Every fifth is torn."""
    writes = [index for index in range(log.marks("start")[0], len(log.entries)) if log.entries[index].length]
    metadata = [index for index in writes if log.entries[index].flags & write_log.FUA]
    windows = list(zip(log.marks("from"), log.marks("to"), strict=True))
    marked = [index for index in metadata if any(first < index < last for first, last in windows)]
    generator = random.Random(count)
    chosen = set(generator.sample(marked, min(len(marked), count // 3)))
    for pool, total in ((metadata, count * 2 // 3), (writes, count)):
        chosen.update(generator.sample(sorted(set(pool) - chosen), total - len(chosen)))
    return [(index, number % 5 == 4) for number, index in enumerate(sorted(chosen))]


def judge(pair, outcome, torn):
    """Returns how the two agreed."""
    figures = pair.compare()
    verdict, cause = figures["verdict"], figures["cause"]
    evidence = (pair.cache, torn, figures, outcome)
    if outcome.how == "refused":
        # Only a torn btree write leaves a cache that Linux cannot open.
        assert (torn, cause) == (True, "bad-node"), evidence
        assert verdict in ("dirty-without-cache", "needs-consent", "degraded"), evidence
        return "both refused"
    assert outcome.how != "failed", evidence
    if (verdict, cause) == ("needs-consent", "not-listed"):
        # Linux attaches such a backing afresh. The decision table asks first, on purpose.
        return "not yet listed"
    # With discard on, Linux can erase the oldest live entries. Not every kernel excuses that, so we only read.
    discarded = (verdict, cause) == ("read-only", "discarded-journal")
    assert verdict in ("cached", "uncached") or discarded, evidence
    assert verdict == "uncached" or outcome.how == "cached", evidence
    assert figures["sectors"] > 0
    assert figures["wrong"] == 0, evidence
    if discarded:
        return "same but read-only"
    return "same but for evictions" if figures["evicted"] else "same"


def check(log, count, folder, kernel):
    points = choose(log, count)
    tally = Counter()
    for first in range(0, count, linux.PAIRS_PER_BOOT):
        batch = points[first : first + linux.PAIRS_PER_BOOT]
        (folder / "points").mkdir()
        pairs = list(log.replay(batch, folder / "points"))
        for pair, outcome, (_, torn) in zip(pairs, linux.read(pairs, kernel), batch, strict=True):
            tally[judge(pair, outcome, torn)] += 1
        shutil.rmtree(folder / "points")
    print(f"Linux {kernel}: {len(log.entries)} log entries, {dict(log.events)}: {dict(tally)}")
    assert tally["same"] + tally["same but for evictions"] >= count * 0.7


def soak(*values):
    return [pytest.param(kernel, *value, marks=pytest.mark.soak) for kernel in ("6.1", "6.12") for value in values]


@pytest.mark.parametrize(
    ("kernel", "name", "count"), [("6.1", "collection", 12), *soak(*((name, SOAK_POINTS) for name in SCENARIOS))]
)
def test_one_mount(tmp_path, kernel, name, count):
    scenario = SCENARIOS[name]
    log = write_log.record(blank_pair(tmp_path, scenario), formatter(scenario) + scenario.script, kernel)
    assert log.events["gc_end"] and log.events["btree_node_split"] and log.events["invalidate"]
    if name == "collection":
        assert log.events["btree_gc_coalesce"]
    if name == "discard":
        assert any(entry.flags & write_log.DISCARD and entry.offset < scenario.cache_size for entry in log.entries)
    check(log, count, tmp_path, kernel)


@pytest.mark.parametrize(("kernel", "mounts", "count"), [("6.12", 2, 3), *soak((6, SOAK_POINTS // 6))])
def test_mounts_with_our_writes_between(tmp_path, kernel, mounts, count):
    pair = blank_pair(tmp_path, SCENARIOS["collection"])
    script = formatter(SCENARIOS["collection"]) + "register c b\nstop c b\n"
    for mount in range(mounts):
        mode = ("writeback", "writeback", "writethrough")[mount % 3]
        log = write_log.record(pair, script + MOUNT.format(mode=mode, seed=mount), kernel)
        check(log, count, tmp_path, kernel)

        # Lose power under load, write as firmware would, and see Linux read it.
        (tmp_path / str(mount)).mkdir()
        (pair,) = log.replay([(len(log.entries) * 4 // 5, False)], tmp_path / str(mount))
        new_image(pair.reading, pair.backing.stat().st_size)
        assert pair.write(mount, 100)["verdict"] == "cached"
        script = ""
        if mount == mounts - 1:
            linux.assert_agreement(pair, *linux.read([pair], kernel))
