"""Power is cut at every point of enable, disable, attach and mend, with torn and unflushed writes."""

import hashlib
import re

import pytest

from Support import gpt_disks, jobs, power_cuts
from Support.gpt_disks import DATA_OFFSET, MIB, SPARE, SUPERBLOCK
from Support.guest import Guest
from Support.power_cuts import BACKING, CACHE, FORGET_VOLUME, TRUST_CACHE, WIPE_CACHE, Bench
from tiercache import process
from tiercache.dev.vm import module, new_image
from tiercache.system import disktool

# Linux repartitions the volume and rewrites most of it, and none of that leaves the cache.
DIRTY_WORK = """
echo /dev/disk/cache >/sys/fs/bcache/register
echo /dev/disk/backing >/sys/fs/bcache/register
wait_for /sys/block/bcache0/bcache/cache
cd /sys/block/bcache0/bcache
echo writeback >cache_mode
for knob in writeback_running sequential_cutoff cache/congested_read_threshold_us cache/congested_write_threshold_us; do
  echo 0 >$knob
done
sfdisk --quiet --part-label /dev/bcache0 26 renamed
for place in 0 9 200; do dd if=/dev/urandom of=/dev/bcache0 bs=4k seek=$((128 + place)) count=3 oflag=direct; done
sync /dev/bcache0
sleep 1
echo "partition 1: $(dd if=/dev/bcache0 bs=512k skip=1 count=2 iflag=direct | sha256sum)"
"""


def new_bench(folder, tool, block):
    return Bench(new_image(folder / "cache", 32 * MIB), gpt_disks.make_disk(folder / "disk", tool, block), block)


@pytest.fixture(params=[("sgdisk", 512), ("fdisk", 4096)], ids=["512", "4096"])
def bench(request, tmp_path):
    return new_bench(tmp_path, *request.param)


def contents(path, table, origin=0):
    return [gpt_disks.read(path, start - origin, end - start) for _, start, end, _ in table.partitions]


def check_safe(bench, table, data):
    """The machine boots, everything that can see the partitions sees the same, and their bytes are as they were."""
    look = bench.look()
    if look.state in ("clean", "dirty"):
        volume = bench.backing.with_name("volume")
        volume.unlink(missing_ok=True)
        disktool.run(["export", bench.cache, bench.backing, volume])
        assert gpt_disks.table(volume, bench.block).guid == table.guid
        assert contents(volume, table, DATA_OFFSET) == data
    else:
        # Linux reads no backup, so the primary must be right.
        assert (
            (look.inner_mbr, look.inner) == (True, table)
            if look.state
            else (look.outer_mbr, look.outer) == (True, table)
        )
        assert contents(bench.backing, table) == data
    if look.state and look.outer_mbr:
        # GRUB and stock firmware can reach the partitions past the volume, so no cache may count or come to count.
        assert look.cache != "paired"
        assert look.outer is None
        assert look.outer_backup in (None, table)
    return look


def let_firmware_repair(bench, look, plain):
    """PartitionDxe, when it gets to the drive before our driver, restores the primary table over the superblock."""
    if not (look.state and look.outer_mbr and look.outer_backup):
        return False
    bench.write(BACKING, bench.block, plain[bench.block : 2 * bench.block + 16384])
    return True


def check_cached(bench, table, data):
    look = check_safe(bench, table, data)
    assert look == ("none", "paired", False, None, None, True, table, table)
    check_start(bench)


def check_start(bench):
    """Before the volume there is only the superblock, and a spare with the same UUIDs and label."""
    start = gpt_disks.read(bench.backing, 0, DATA_OFFSET)
    assert start[SPARE + 48 : SPARE + 112] == start[SUPERBLOCK + 40 : SUPERBLOCK + 104]
    assert start[:SUPERBLOCK] + start[SUPERBLOCK + 512 : SPARE] == bytes(SPARE - 512)


def check_blank(cache):
    assert cache.read_bytes() == bytes(cache.stat().st_size)


def cut_everywhere(bench, job, flags=0, limit=32):
    """Put the bench in each state that a cut can leave. Returns to the start after each."""
    requests = bench.finish(job, flags)
    bench.reset()
    count = 0
    for count, state in enumerate(power_cuts.states(requests, limit), 1):  # noqa: B007
        bench.apply(state)
        yield state
        bench.reset()
    print(f"{job}: {count} states")
    assert count > 3


def test_enable_can_be_finished_or_undone_after_any_cut(bench):
    plain, table = bench.backing.read_bytes(), bench.look().outer
    data = contents(bench.backing, table)
    repairs = 0
    for state in cut_everywhere(bench, "enable"):
        look = check_safe(bench, table, data)
        bench.finish("enable")
        check_cached(bench, table, data)

        bench.reset()
        bench.apply(state)
        if let_firmware_repair(bench, look, plain):
            repairs += 1
            assert check_safe(bench, table, data).state is None
            bench.finish("enable")
            check_cached(bench, table, data)
        bench.finish("disable")
        assert bench.backing.read_bytes() == plain
    assert repairs


def test_enable_over_old_data_on_the_cache(tmp_path):
    bench = new_bench(tmp_path, "parted", 512)
    for offset in (0, 4096, MIB, -512):
        gpt_disks.patch(bench.cache, offset, b"old data")
    table = bench.look().outer
    data = contents(bench.backing, table)
    for _ in cut_everywhere(bench, "enable", WIPE_CACHE, limit=4):
        check_safe(bench, table, data)
        bench.finish("enable", WIPE_CACHE)
        check_cached(bench, table, data)


def test_disable_can_be_finished_or_undone_after_any_cut(bench):
    plain, table = bench.backing.read_bytes(), bench.look().outer
    data = contents(bench.backing, table)
    bench.finish("enable")
    gpt_disks.patch(bench.cache, 16 * MIB, b"a copy of a shredded file")
    bench.keep()
    for state in cut_everywhere(bench, "disable"):
        look = check_safe(bench, table, data)
        let_firmware_repair(bench, look, plain)
        bench.finish("disable")
        assert bench.backing.read_bytes() == plain
        check_blank(bench.cache)

        bench.reset()
        bench.apply(state)
        bench.finish("enable")
        check_cached(bench, table, data)


def test_disable_of_a_dirty_volume_loses_nothing(bench):
    bench.finish("enable")
    output = (
        Guest(DIRTY_WORK, programs=["sfdisk"]).run(module(bench.cache, bench.backing, block_size=bench.block)).output
    )
    bench.keep()
    before = bench.look()
    old_data = contents(bench.backing, before.inner)
    bench.finish("disable")
    plain, table = bench.backing.read_bytes(), bench.look().outer
    data = contents(bench.backing, table)
    bench.reset()

    assert before.state == "dirty"
    assert data != old_data
    assert hashlib.sha256(data[0]).hexdigest() == re.search(r"partition 1: (\w+)", output)[1]
    assert table != before.inner
    assert "renamed".encode("utf-16-le") in table.partitions[1][3]
    for _ in cut_everywhere(bench, "disable", limit=12):
        check_safe(bench, table, data)
        bench.finish("disable")
        assert bench.backing.read_bytes() == plain
        check_blank(bench.cache)


def test_attach_can_be_finished_after_any_cut(tmp_path):
    bench = new_bench(tmp_path, "sgdisk", 512)
    table = bench.look().outer
    data = contents(bench.backing, table)
    bench.finish("enable")
    Guest(DIRTY_WORK.partition("cd /sys")[0] + "sleep 1").run(module(bench.cache, bench.backing))
    bench.keep()
    # As far as a disable gets before it erases the cache: stale, beside the cache's old contents.
    superblock = next(each for each in bench.finish("disable") if each[:2] == (BACKING, 4096))
    bench.reset()
    bench.write(*superblock)
    bench.keep()
    assert bench.look()[:2] == ("stale", "paired")
    old_set = gpt_disks.read(bench.cache, 4096 + 56, 16)
    for _ in cut_everywhere(bench, "attach", limit=8):
        look = check_safe(bench, table, data)
        assert look.state == "stale" or gpt_disks.read(bench.backing, 4096 + 56, 16) != old_set
        bench.finish("attach")
        check_cached(bench, table, data)


def check_mended(bench, table, data):
    look = check_safe(bench, table, data)
    assert look == ("none", "unpaired", False, None, None, True, table, table)
    check_start(bench)


@pytest.mark.parametrize("has_spare", [True, False], ids=["spare", "no spare"])
def test_mend_can_be_finished_after_any_cut(bench, has_spare):
    plain, table = bench.backing.read_bytes(), bench.look().outer
    data = contents(bench.backing, table)
    bench.finish("enable")
    if not has_spare:
        jobs.remove_spare(bench.backing)
    process.run(["fdisk", "--sector-size", str(bench.block), bench.backing], input="g\nn\n7\n\n\nw\n")
    bench.keep()
    assert bench.look().state is None
    for _ in cut_everywhere(bench, "mend", limit=8):
        look = bench.look()
        assert (look.inner, contents(bench.backing, table)) == (table, data)
        # Firmware would "repair" the table over the new superblock.
        assert not (look.state and look.outer_mbr)
        bench.finish("mend")
        check_mended(bench, table, data)
    bench.finish("mend")
    bench.finish("disable")
    assert bench.backing.read_bytes() == plain


@pytest.mark.parametrize("label", ["gpt", "dos"])
def test_mend_of_a_dirty_volume_loses_nothing(tmp_path, label):
    bench = Bench(*jobs.used_pair(tmp_path), 512)
    table = bench.look().inner
    data = contents(bench.backing, table)
    data[0] = jobs.NEWEST + data[0][len(jobs.NEWEST) :]
    process.run(["sfdisk", "--wipe=never", bench.backing], input=f"label: {label}\n,\n")
    for _ in cut_everywhere(bench, "mend", TRUST_CACHE, limit=8):
        if bench.look().state in ("none", "stale"):
            assert contents(bench.backing, table) == data
        bench.finish("mend", TRUST_CACHE)
        look = check_safe(bench, table, data)
        assert look.state == {"gpt": "none", "dos": "stale"}[label]
        assert look[2:] == (False, None, None, True, table, table)
        assert gpt_disks.read(bench.backing, 0, 512) == bytes(512)


def test_a_cache_in_use_can_be_wiped_after_any_cut(tmp_path):
    bench = Bench(*jobs.used_pair(tmp_path), 512)
    table = bench.look().inner
    data = contents(bench.backing, table)
    data[0] = jobs.NEWEST + data[0][len(jobs.NEWEST) :]
    for _ in cut_everywhere(bench, "attach", WIPE_CACHE, limit=4):
        check_safe(bench, table, data)
        bench.finish("attach", WIPE_CACHE)
        check_cached(bench, table, data)


def test_a_volume_can_be_forgotten_after_any_cut(tmp_path):
    bench = new_bench(tmp_path, "sgdisk", 512)
    bench.finish("enable")
    new_image(bench.cache, 32 * MIB)
    process.run(["sfdisk", "--wipe=never", bench.backing], input="label: gpt\n2048,4096\n")
    bench.keep()
    table = bench.look().outer
    data = contents(bench.backing, table)
    for _ in cut_everywhere(bench, "enable", FORGET_VOLUME, limit=4):
        check_safe(bench, table, data)
        bench.finish("enable", FORGET_VOLUME)
        check_cached(bench, table, data)


@pytest.mark.parametrize("job", ["enable", "disable"])
def test_a_failed_write_or_flush_stops_the_job_safely(tmp_path, job):
    bench = new_bench(tmp_path, "sgdisk", 512)
    table = bench.look().outer
    data = contents(bench.backing, table)
    if job == "disable":
        bench.finish("enable")
        bench.keep()
    failures = 0
    while (result := bench.run(job, failing_request=failures)[0]).returncode != 0:
        assert "run the same command again" in result.stderr
        check_safe(bench, table, data)
        bench.finish(job)
        bench.reset()
        failures += 1
    assert failures > 12


@pytest.mark.parametrize("job", ["enable", "disable"])
def test_the_checks_notice_missing_flushes(tmp_path, job):
    bench = new_bench(tmp_path, "sgdisk", 512)
    table = bench.look().outer
    data = contents(bench.backing, table)
    if job == "disable":
        bench.finish("enable")
        bench.keep()
    unflushed = [request for request in bench.finish(job) if request.data or request.device == CACHE]
    with pytest.raises(AssertionError):
        for state in power_cuts.states(unflushed):
            bench.reset()
            bench.apply(state)
            check_safe(bench, table, data)
