"""A slow drive that was restored from a backup, beside the cache that it had."""

import struct

import pytest

from Support import gpt_disks, jobs
from Support.gpt_disks import MIB, patch
from Support.jobs import CLEAN_AT, DIRTY_AT, NEWEST, Pair
from Support.layered import edit_superblock

WRITETHROUGH, WRITEBACK, WRITEAROUND, NO_CACHING = range(4)
JOBS = [["disable"], ["attach", "--wipe-cache"]]


@pytest.fixture
def pair(tmp_path, capfd):
    return Pair(*jobs.used_pair(tmp_path), capfd)


def mark_clean(pair, mode):
    edit_superblock(pair.backing, {104: struct.pack("<Q", 1 << 61 | mode)})


def partitions(pair):
    return gpt_disks.read(pair.backing, MIB, 3 * MIB)


def check_wiped(pair):
    assert pair.cache.read_bytes()[8192:] == bytes(32 * MIB - 8192)


@pytest.mark.parametrize("job", JOBS, ids=" ".join)
@pytest.mark.parametrize("mode", [WRITETHROUGH, WRITEAROUND, NO_CACHING])
def test_outside_writeback_mode_nothing_is_copied(pair, job, mode):
    mark_clean(pair, mode)
    patch(pair.backing, CLEAN_AT, b"restored")
    before = partitions(pair)
    pair.do(*job)
    assert partitions(pair) == before
    check_wiped(pair)


@pytest.mark.parametrize("job", JOBS, ids=" ".join)
@pytest.mark.parametrize("differs", ["dirty data", "clean data"])
@pytest.mark.parametrize("choice", ["--discard-dirty", "--trust-cache"])
def test_in_writeback_mode_a_difference_is_put_to_the_owner(pair, job, differs, choice):
    mark_clean(pair, WRITEBACK)
    cached = NEWEST + partitions(pair)[len(NEWEST) :]
    if differs == "clean data":
        patch(pair.backing, DIRTY_AT, NEWEST)
        patch(pair.backing, CLEAN_AT, b"restored")
    restored = partitions(pair)
    pair.refuses(job[0], "restored from a backup", "--discard-dirty", "--trust-cache", options=job[1:])
    pair.do(*job, choice)
    assert partitions(pair) == (cached if choice == "--trust-cache" else restored)
    check_wiped(pair)


@pytest.mark.parametrize("job", JOBS, ids=" ".join)
@pytest.mark.parametrize("state", ["dirty", "clean and equal"])
def test_nothing_is_asked_without_a_doubt(pair, job, state):
    if state != "dirty":
        mark_clean(pair, WRITEBACK)
        patch(pair.backing, DIRTY_AT, NEWEST)
    pair.do(*job)
    assert partitions(pair).startswith(NEWEST)
    check_wiped(pair)
