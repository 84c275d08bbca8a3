"""Starting volumes under a kernel with CONFIG_BCACHE_ASYNC_REGISTRATION, whose `register` returns before it is done."""

from dataclasses import replace
from functools import partial
from unittest import mock

import pytest

from Support import initramfs_rig, qmp
from Support.guest import Guest
from Support.hand_off_tables import table
from Support.initramfs_rig import CLEAN, DATA_OFFSET, DIRTY, SIZE, STALE, WRITEBACK
from tiercache.dev.vm import kernels

pytestmark = pytest.mark.soak

ROUTES = ["initramfs", "cache backing", "backing cache"]
# A race is not lost every time.
ROUNDS = 5


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with (
        mock.patch.object(initramfs_rig, "Guest", partial(Guest, kernel=kernels.ASYNCHRONOUS)),
        initramfs_rig.start(tmp_path_factory.mktemp("rig"), programs=["chrt"]) as rig,
    ):
        yield rig


def start(rig, entry, route):
    """As the initramfs does, or as udev does for drives that appear in this order. Returns the messages."""
    if route != "initramfs":
        return rig.shell.run(f"for half in {route}; do tiercache-disk register /dev/disk/$half; done").output
    result = rig.boot(table(entry))
    assert result.exit_code == 0, result.output
    return result.output


def pair_with_a_telltale(rig, **settings):
    """Returns the entry, a sector that differs between the drives, and what the fast drive has there."""
    entry, extents = rig.pair(**settings)
    offset, _, cache_offset, _ = extents[-1]
    rig.patch("backing", DATA_OFFSET + offset, b"slow" * 128)
    return entry, offset, rig.image("cache").read_bytes()[cache_offset : cache_offset + 512]


def test_this_kernel_takes_a_cache_before_it_has_read_it(rig):
    rig.pair()
    rig.patch("cache", 8192, bytes(SIZE - 8192))
    # Any other kernel fails the write.
    rig.shell.run("dmesg -c >/dev/null; echo /dev/disk/cache >/sys/fs/bcache/register")
    rig.shell.run("until dmesg | grep 'fail to register cache device'; do sleep 0.1; done")


@pytest.mark.parametrize("route", ROUTES)
def test_every_start_after_an_orderly_stop_is_warm_and_marked(rig, route):
    entry, offset, cached = pair_with_a_telltale(rig)
    for _ in range(ROUNDS):
        assert start(rig, entry, route) == ""
        assert (rig.superblock("backing")[2], rig.read_volume(offset, 512)) == (STALE, cached)
        rig.shell.run("tiercache-disk stop")
        assert rig.superblock("backing")[2] == CLEAN
        rig.restart()


@pytest.mark.parametrize("route", ROUTES)
def test_a_cold_start_attaches_an_empty_cache_and_marks_the_slow_drive(rig, route):
    for _ in range(ROUNDS):
        entry, offset, _ = pair_with_a_telltale(rig, state=STALE, stamp=initramfs_rig.ALL_ONES)
        start(rig, entry, route)
        assert (rig.superblock("backing")[2], rig.sysfs("backing", "state")) == (STALE, "clean")
        assert rig.read_volume(offset, 512) == b"slow" * 128
        rig.restart()


@pytest.mark.parametrize("route", ROUTES)
def test_a_dirty_start_has_the_newest_data_and_the_write_caches_off(rig, route):
    for _ in range(ROUNDS):
        entry, offset, cached = pair_with_a_telltale(rig, state=DIRTY, mode=WRITEBACK)
        start(rig, entry, route)
        assert (rig.write_cache("backing"), rig.write_cache("cache")) == (False, False)
        assert (rig.sysfs("backing", "sequential_cutoff"), rig.read_volume(offset, 512)) == ("0.0k", cached)
        rig.restart()


def limit_reads(rig, per_second):
    limits = dict.fromkeys(["bps", "bps_rd", "bps_wr", "iops", "iops_wr"], 0)
    qmp.execute(rig.shell.vm, "block_set_io_throttle", device="cache-drive", iops_rd=per_second, **limits)


def test_a_cache_that_the_kernel_gives_up_on_leaves_the_volume_running_uncached(rig):
    entry, offset, _ = pair_with_a_telltale(rig)
    rig.patch("cache", 8192, bytes(SIZE - 8192))
    # The cache is in sysfs while the kernel reads it, and until a worker removes it. Our tool gets ahead of both.
    limit_reads(rig, 10)
    rig.shell.run("chrt -f -p 1 $PPID")
    # Our tool would examine the cache itself, unless firmware has just found it sound and clean.
    messages = start(rig, replace(entry, dirty_bytes=0), "initramfs")
    rig.shell.run("chrt -o -p 0 $PPID")
    limit_reads(rig, 0)
    assert "was refused by Linux" in messages
    assert rig.read_volume(offset, 512) == b"slow" * 128
