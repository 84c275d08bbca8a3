"""Outside writeback mode a cache is trusted only after an orderly stop. All under the real kernel."""

import json
import struct
from dataclasses import replace

import pytest

from Bench.linux.stacks import WRITEBACK_SETTINGS
from Support import initramfs_rig, qmp, release
from Support.hand_off_tables import table
from Support.initramfs_rig import CLEAN, DATA_OFFSET, DIRTY, INTEGRATION, NONE, STALE, WRITEBACK, WRITETHROUGH
from Support.pairs import copy_sparse
from tiercache import process
from tiercache.system import disktool
from tiercache.volume.sysfs import parse_amount

VOLUME = "$(ls /dev/bcache[0-9])"
SETTINGS = "/sys/block/bcache[0-9]/bcache"
ORDERS = [("cache", "backing"), ("backing", "cache")]


def register(rig, *drives):
    return rig.shell.run("".join(f"tiercache-disk register /dev/disk/{drive}\n" for drive in drives or ORDERS[0]))


def state(rig, drive="backing"):
    return rig.superblock(drive)[2]


def write(rig, offset, letter):
    data = f"head -c 4096 /dev/zero | tr '\\0' {letter}"
    rig.shell.run(f"{data} | dd of={VOLUME} bs=4k seek={offset // 4096} iflag=fullblock oflag=direct conv=fsync")


def plant(rig, offset):
    """Make the slow drive differ from the cache, which shows where reads come from."""
    rig.patch("backing", DATA_OFFSET + offset, b"slow" * 128)


def is_cached(rig, offset):
    return rig.read_volume(offset, 512) != b"slow" * 128


def verdict(rig, tool=None):
    # The running guest has its images locked.
    copies = [copy_sparse(rig.image(name), rig.folder / f"{name}.copy") for name in ("cache", "backing")]
    report = process.run([tool or disktool.path(), "inspect", "--json", *copies])
    return json.loads(report.stdout)["verdict"]


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_the_mark_stands_while_the_volume_runs_and_an_orderly_stop_leaves_the_cache_warm(rig, order):
    entry, _ = rig.pair(state=NONE, format_only=1, stamp=0)
    for letter in "ab":
        register(rig, *order)
        assert (rig.sysfs("backing", "state"), state(rig)) == ("clean", STALE)
        assert rig.sysfs("backing", "cache/errors").startswith("[unregister]")
        assert letter == "a" or is_cached(rig, 0)
        write(rig, 0, letter)
        rig.shell.run("tiercache-disk stop")
        assert rig.superblock("backing")[::2] == (entry.backing, CLEAN)
        assert (verdict(rig), verdict(rig, release.disk_tool())) == ("cached", "cached")
        plant(rig, 0)
        rig.restart()


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_after_each_cut_the_cache_is_attached_empty_under_the_same_name_and_slot(rig, order):
    entry, _ = rig.pair()
    for letter in "abc":
        register(rig, *order)
        assert letter == "a" or not is_cached(rig, 0)
        assert rig.shell.run(f"cd {SETTINGS}/cache; echo bdev*").output == "bdev0\n"
        write(rig, 0, letter)
        plant(rig, 0)
        assert is_cached(rig, 0)
        rig.restart()
        assert rig.superblock("backing")[::2] == (entry.backing, STALE)
        assert (verdict(rig), verdict(rig, release.disk_tool())) == ("uncached", "uncached")


def test_the_name_that_firmware_changed_after_a_cut_comes_back(rig):
    entry, _ = rig.pair(state=STALE, stamp=initramfs_rig.ALL_ONES, dirty_percent=50)
    renamed = b"newone" + entry.backing[6:]
    rig.edit_superblock("backing", 40, renamed)
    assert rig.boot(table(replace(entry, backing=renamed, verdict="uncached"))).exit_code == 0
    assert rig.superblock("backing")[0] == entry.backing
    (volume,) = rig.shell.json("tiercache-disk hand-off")["volumes"]
    assert volume["backing"]["current_uuid"] == rig.sysfs("backing", "backing_dev_uuid")


def test_dirty_data_under_an_earlier_name_is_kept_since_it_may_be_a_clones(rig):
    entry, extents = rig.pair(state=STALE, stamp=0, dirty_percent=100)
    plant(rig, extents[-1][0])
    rig.edit_superblock("backing", 40, b"newone" + entry.backing[6:])
    register(rig)
    assert rig.shell.run(f"cd {SETTINGS}/cache; echo bdev*").output == "bdev1\n"
    assert not is_cached(rig, extents[-1][0])


def test_a_slow_drive_restored_from_a_backup_gets_an_empty_cache(rig):
    rig.pair()
    backups = []
    for letter in "ab":
        register(rig)
        write(rig, 0, letter)
        rig.shell.run("tiercache-disk stop")
        backups.append(rig.image("backing").read_bytes())
        rig.restart()
    rig.put("backing", backups[0])
    assert verdict(rig) == "degraded"
    register(rig)
    assert (rig.read_volume(0, 4096), rig.sysfs("backing", "state")) == (b"a" * 4096, "clean")


def test_a_pair_that_another_system_stopped_starts_with_an_empty_cache(rig):
    entry, extents = rig.pair(stamp=0)
    plant(rig, extents[-1][0])
    assert rig.boot(table(entry)).exit_code == 0
    assert not is_cached(rig, extents[-1][0])


@pytest.mark.parametrize("damage", ["cut-while-emptying", "torn-node"])
def test_what_a_cut_can_leave_of_the_cache_is_emptied(rig, damage):
    if damage == "torn-node":
        rig.pair(state=STALE, corrupt_kind=5)
    else:
        rig.pair(state=STALE)
        rig.edit_superblock("cache", 104, struct.pack("<Q", 0), invert_checksum=True)
        assert rig.shell.run("echo /dev/disk/cache >/sys/fs/bcache/register", check=False).exit_code != 0
    register(rig)
    write(rig, 0, "a")
    rig.shell.run("tiercache-disk stop")
    assert verdict(rig) == "cached"


@pytest.mark.parametrize("change", ["echo new >label", "echo writearound >cache_mode"])
def test_the_mark_returns_after_the_kernel_has_removed_it(rig, change):
    rig.pair()
    register(rig)
    rig.shell.run(f"cd {SETTINGS}; {change}; sleep 0.5")
    assert (state(rig), verdict(rig)) == (CLEAN, "degraded")
    rig.shell.run("tiercache-disk guard")
    assert state(rig) == STALE


def test_an_idle_slow_drive_is_not_read_by_the_guard(rig):
    rig.pair()
    register(rig)
    rig.shell.run("tiercache-disk guard")
    before = qmp.block_stats(rig.shell.vm)["backing"]["rd_operations"]
    rig.shell.run("tiercache-disk guard")
    assert qmp.block_stats(rig.shell.vm)["backing"]["rd_operations"] == before


def test_a_volume_in_use_is_neither_stopped_nor_marked_clean(rig):
    rig.pair(state=NONE, format_only=1)
    register(rig)
    rig.shell.run(f"mount -t ext4 -o ro {VOLUME}p2 /mnt")
    result = rig.shell.run("tiercache-disk stop", check=False)
    rig.shell.run("umount /mnt")
    assert (result.exit_code, rig.sysfs("backing", "running"), state(rig)) == (1, "1", STALE)


def test_no_mark_is_written_over_dirty_data_that_the_state_hides(rig):
    rig.pair(dirty_percent=100)
    rig.shell.run("for half in cache backing; do echo /dev/disk/$half >/sys/fs/bcache/register; done")
    rig.shell.run("tiercache-disk guard")
    assert (state(rig), rig.sysfs("backing", "cache/errors")) == (CLEAN, "unregister [panic]")


def test_dirty_data_whose_flag_never_landed_is_written_back_before_the_mark(rig):
    _, extents = rig.pair(mode=WRITEBACK, dirty_percent=100)
    offset, length, place, _ = extents[-1]
    only_copy = rig.image("cache").read_bytes()[place : place + length]
    register(rig)
    rig.shell.run(f"tiercache-disk set-mode {VOLUME} writethrough")
    assert state(rig) == STALE
    assert rig.image("backing").read_bytes()[DATA_OFFSET + offset :][:length] == only_copy


def test_writeback_mode_has_no_mark_and_lets_no_write_pass_the_cache_by(rig):
    rig.pair()
    register(rig)
    said = rig.shell.run(f"tiercache-disk set-mode {VOLUME} writeback").output
    assert "While over 40% of the cache is waiting" in said
    assert rig.superblock("backing")[2:] == (CLEAN, WRITEBACK)
    rig.shell.run(f"echo 4194304 >$(echo {SETTINGS})/sequential_cutoff; tiercache-disk guard")
    names = ["sequential_cutoff", "writeback_percent", "cache/congested_write_threshold_us", "cache/errors"]
    assert [rig.sysfs("backing", name) for name in names] == ["0.0k", "0", "0", "unregister [panic]"]
    for name, value in WRITEBACK_SETTINGS.items():
        assert parse_amount(rig.sysfs("backing", name.removeprefix("bcache/"))) == int(value)
    assert "TIERCACHE_WRITEBACK=1\n" in rig.shell.run(f"tiercache-disk udev-properties {VOLUME}").output

    write(rig, 0, "a")
    rig.shell.run(f"tiercache-disk set-mode {VOLUME} writethrough")
    assert rig.superblock("backing")[2:] == (STALE, WRITETHROUGH)
    assert [rig.sysfs("backing", name) for name in names[::3]] == ["4.0M", "[unregister] panic"]


@pytest.mark.parametrize("missing", INTEGRATION)
def test_writeback_mode_is_refused_without_our_rules_and_units(rig, missing):
    rig.pair()
    register(rig)
    result = rig.shell.run(f"rm {missing}; tiercache-disk set-mode {VOLUME} writeback", check=False)
    rig.shell.run(f"touch {missing}")
    assert (result.exit_code, missing in result.output, rig.superblock("backing")[3]) == (1, True, WRITETHROUGH)


@pytest.mark.parametrize(
    ("on_disk", "mode", "status"), [(CLEAN, WRITETHROUGH, 0), (CLEAN, WRITEBACK, 1), (DIRTY, WRITETHROUGH, 1)]
)
def test_the_package_must_stay_while_a_volume_writes_back(rig, on_disk, mode, status):
    rig.pair(state=on_disk, mode=mode)
    assert rig.shell.run("tiercache-disk check-removal", check=False).exit_code == status


def test_sleep_waits_for_the_batch_that_is_being_written_back(rig):
    rig.pair(state=DIRTY, mode=WRITEBACK, extents=200)
    limits = dict.fromkeys(("bps", "bps_rd", "bps_wr", "iops", "iops_rd"), 0)
    qmp.execute(rig.shell.vm, "block_set_io_throttle", device="backing-drive", iops_wr=40, **limits)
    try:
        register(rig)
        assert rig.sysfs("backing", "dirty_data") != "0.0k"
        rig.shell.run("tiercache-disk sleep pre")
        written = qmp.block_stats(rig.shell.vm)["backing"]["wr_operations"]
        rig.shell.run("sleep 1")
        assert qmp.block_stats(rig.shell.vm)["backing"]["wr_operations"] == written
    finally:
        qmp.execute(rig.shell.vm, "block_set_io_throttle", device="backing-drive", iops_wr=0, **limits)
    assert rig.sysfs("backing", "writeback_running") == "0"
    rig.shell.run("tiercache-disk sleep post")
    assert rig.sysfs("backing", "writeback_running") == "1"


def add_second_volume(rig):
    """Attach a copy of the backing's superblock, under another UUID, to the same cache."""
    rig.put("sata", rig.image("backing").read_bytes()[:8192])
    rig.edit_superblock("sata", 40, bytes(range(1, 17)))
    rig.edit_superblock("sata", 72, b"second".ljust(32, b"\0"))
    rig.edit_superblock("sata", 104, bytes(16))


def test_a_shared_cache_stays_warm_for_a_volume_that_comes_late(rig):
    rig.pair()
    add_second_volume(rig)
    register(rig, "cache", "sata", "backing")
    rig.shell.run("tiercache-disk stop")
    assert (state(rig), state(rig, "sata")) == (CLEAN, CLEAN)
    rig.restart()
    names = [rig.superblock(drive)[0] for drive in ("backing", "sata")]
    register(rig, "cache", "backing", "sata")
    assert [rig.superblock(drive)[::2] for drive in ("backing", "sata")] == [(name, STALE) for name in names]
    assert rig.shell.run("cd /sys/fs/bcache/*-*; echo bdev*").output == "bdev0 bdev1\n"


def test_a_shared_cache_is_not_emptied_while_another_volume_may_need_it(rig):
    _, extents = rig.pair(state=DIRTY, mode=WRITEBACK)
    offset, length, place, _ = extents[-1]
    only_copy = rig.image("cache").read_bytes()[place : place + length]
    add_second_volume(rig)
    register(rig, "cache", "sata")
    rig.restart()
    register(rig, "cache", "backing")
    assert rig.read_volume(offset, length) == only_copy
