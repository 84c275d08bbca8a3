"""A partition table is written on the raw slow drive by the real tools. Every job notices, and mend undoes it."""

import random

import pytest

from Support import gpt_disks, jobs, release
from Support.gpt_disks import DATA_OFFSET, MIB, SPARE, make_disk, patch
from Support.jobs import DIRTY_AT, NEWEST, Pair, superblock
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

# Shell commands, with the drive as $1. A new MBR alone leaves the superblock whole.
WRITERS = {
    "gdisk's repair": r"printf '1\nw\ny\ny\n' | gdisk $1",
    "sgdisk zap": "sgdisk --zap $1",
    "sgdisk new": "sgdisk --zap $1; sgdisk --new=1:0:0 $1",
    "parted gpt": "parted --script $1 mklabel gpt",
    "parted msdos": "parted --script $1 mklabel msdos",
    "sfdisk gpt": r"printf 'label: gpt\n,\n' | sfdisk $1",
    "sfdisk dos, wiping": r"printf 'label: dos\n,\n' | sfdisk --wipe=always $1",
    "sfdisk dos": r"printf 'label: dos\n,\n' | sfdisk --wipe=never $1",
}


def write_table(pair, writer="sfdisk gpt"):
    start = gpt_disks.read(pair.backing, 0, 8192)
    # sgdisk reports the table that it found as a failure, although it does as it was told.
    process.run(["sh", "-c", WRITERS[writer], "sh", pair.backing], check=writer != "sgdisk zap")
    assert gpt_disks.read(pair.backing, 0, 8192) != start


@pytest.fixture
def pair(tmp_path, capfd):
    disktool.path()
    disk = make_disk(tmp_path / "disk")
    # gdisk looks for the volume's backup entries here, and writes nothing if it finds noise.
    patch(disk, -DATA_OFFSET - 33 * 512, bytes(32 * 512))
    return Pair(new_image(tmp_path / "cache", 32 * MIB), disk, capfd)


@pytest.fixture
def used(tmp_path, capfd):
    return Pair(*jobs.used_pair(tmp_path), capfd)


def alone(pair):
    return Pair(None, pair.backing, pair.capfd)


def dirty_place(pair):
    return gpt_disks.read(pair.backing, DIRTY_AT, len(NEWEST))


@pytest.mark.parametrize("has_spare", [True, False], ids=["spare", "no spare"])
@pytest.mark.parametrize("writer", WRITERS)
def test_every_job_points_to_mend_and_the_disk_comes_back(pair, writer, has_spare):
    plain = pair.backing.read_bytes()
    pair.do("enable")
    old = superblock(pair.backing)
    if not has_spare:
        jobs.remove_spare(pair.backing)
    write_table(pair, writer)
    for job in ("create", "enable", "disable", "attach"):
        assert "zero" not in pair.refuses(job, "`tiercache mend`")

    pair.do("mend")
    assert superblock(pair.backing)["dev.label"] == old["dev.label"]
    assert process.run(["blkid", "-p", "-o", "value", "-s", "TYPE", "-s", "PTTYPE", pair.backing]).stdout == "bcache\n"
    assert "The plan" not in pair.do("mend")
    pair.do("attach")
    pair.do("disable")
    assert pair.backing.read_bytes() == plain


def test_dirty_data_is_written_back_only_on_request(used):
    old = superblock(used.backing)
    write_table(used)
    used.refuses("mend", "holds unwritten data", "--trust-cache", "--discard-dirty")
    used.refuses("mend", "Choose one", options=["--trust-cache", "--discard-dirty"])
    alone(used).refuses("mend", "was not given", "--discard-dirty")
    used.do("mend", "--trust-cache")
    assert dirty_place(used) == NEWEST
    new = superblock(used.backing)
    assert new["dev.uuid"] != old["dev.uuid"] and new["cset.uuid"] != old["cset.uuid"]
    used.do("attach")


@pytest.mark.parametrize("has_spare", [True, False], ids=["spare", "no spare"])
def test_an_old_cache_is_not_revived(used, tmp_path, has_spare):
    if not has_spare:
        jobs.remove_spare(used.backing)
    later = b"written while the cache was away"
    patch(used.backing, DIRTY_AT, later)
    write_table(used)
    used.refuses("mend", "holds unwritten data")
    assert "is lost" in used.do("mend", "--discard-dirty")
    disktool.run(["export", used.cache, used.backing, tmp_path / "volume"])
    assert gpt_disks.read(tmp_path / "volume", DIRTY_AT - DATA_OFFSET, len(later)) == later
    used.do("attach", "--wipe-cache")
    assert dirty_place(used).startswith(later)


def test_clean_copies_in_the_cache_are_not_written_back(used):
    patch(used.backing, DIRTY_AT, NEWEST)
    patch(used.backing, jobs.CLEAN_AT, b"later")
    write_table(used)
    assert "Write everything" not in used.do("mend")
    assert gpt_disks.read(used.backing, jobs.CLEAN_AT, 5) == b"later"


@pytest.mark.parametrize("has_spare", [True, False], ids=["spare", "no spare"])
def test_another_volumes_cache_is_not_written_back(used, tmp_path, has_spare):
    other = Pair(new_image(tmp_path / "lost", 32 * MIB), make_disk(tmp_path / "other"), used.capfd)
    other.do("enable")
    if not has_spare:
        jobs.remove_spare(other.backing)
    write_table(other)
    other.cache = used.cache
    other.refuses("mend", "is not the drive that was given", options=["--trust-cache"])
    alone(other).do("mend", "--discard-dirty")


def test_an_unreadable_cache_needs_consent(used):
    write_table(used)
    patch(used.cache, 8192, bytes(4 * MIB))
    used.refuses("mend", "cannot be read", "--discard-dirty")
    used.do("mend", "--discard-dirty")


@pytest.mark.parametrize("has_spare", [True, False], ids=["spare", "no spare"])
def test_a_volume_without_a_table_comes_back(pair, has_spare):
    new_image(pair.backing, 8 * MIB)
    pair.do("create")
    process.run(["mke2fs", "-q", "-F", "-t", "ext4", "-E", f"offset={DATA_OFFSET},nodiscard", pair.backing, "7M"])
    files = pair.backing.read_bytes()[DATA_OFFSET : DATA_OFFSET + 7 * MIB]
    if not has_spare:
        jobs.remove_spare(pair.backing)
    write_table(pair)
    assert "zero" not in pair.refuses("enable", "`tiercache mend`")
    pair.do("mend")
    assert superblock(pair.backing)["dev.data.first_sector"] == "1024"
    assert pair.backing.read_bytes()[DATA_OFFSET : DATA_OFFSET + 7 * MIB] == files


def test_a_drive_in_new_use_can_be_cached_as_it_is(pair):
    pair.do("enable")
    write_table(pair)
    table = gpt_disks.table(pair.backing, 512)
    new_image(pair.cache, 32 * MIB)
    pair.refuses("enable", "--forget-volume")
    pair.do("enable", "--forget-volume")
    assert gpt_disks.table(pair.backing, 512, origin=DATA_OFFSET) == table


def test_an_mbr_in_new_use_is_kept_by_following_the_advice(pair):
    pair.do("enable")
    process.run(["sfdisk", "--wipe=never", pair.backing], input="label: dos\n2048,4096\n")
    new_image(pair.cache, 32 * MIB)
    pair.refuses("enable", "wipefs --all --types bcache")
    process.run(["wipefs", "--all", "--types", "bcache", pair.backing])
    jobs.zero_as_advised(pair.backing, pair.refuses("enable", "--mbrtogpt", options=["--forget-volume"]))
    pair.sgdisk("--mbrtogpt")
    pair.do("enable", "--forget-volume")
    assert [each[1:3] for each in gpt_disks.table(pair.backing, 512, origin=DATA_OFFSET).partitions] == [(MIB, 3 * MIB)]


def test_such_a_drive_is_not_taken_for_a_fast_drive(pair, tmp_path):
    make_disk(pair.backing, size=40 * MIB)
    pair.do("enable")
    write_table(pair)
    Pair(pair.backing, make_disk(tmp_path / "other"), pair.capfd).refuses("enable", "`tiercache mend`")
    carve = disktool.run(["carve", "--device", pair.backing, "--esp", new_image(tmp_path / "esp", MIB)], check=False)
    assert "`tiercache mend`" in carve.stderr


def test_a_plain_disk_is_never_mended(pair):
    pair.refuses("mend", "nothing to mend")
    patch(pair.backing, DATA_OFFSET, random.Random(1).randbytes(8192))
    pair.refuses("mend", "nothing to mend")


def test_a_disk_that_was_edited_after_a_cut_is_still_plain(pair):
    """An enable that is cut off before its superblock leaves the volume's table in the gap."""
    plain = pair.backing.read_bytes()
    pair.do("enable")
    patch(pair.backing, 0, plain[:DATA_OFFSET])
    patch(pair.backing, -MIB, plain[-MIB:])
    new_image(pair.cache, 32 * MIB)
    pair.sgdisk("--delete=128")
    pair.refuses("mend", "nothing to mend")
    pair.do("enable")


def test_the_release_and_the_spare_get_along(pair):
    def released(job):
        process.run([release.disk_tool(), job, "--cache", pair.cache, "--backing", pair.backing])

    plain = pair.backing.read_bytes()
    released("enable")
    write_table(pair, "gdisk's repair")
    assert "no spare superblock" in pair.do("mend")
    pair.do("attach")
    released("disable")
    assert any(gpt_disks.read(pair.backing, SPARE, 512))
    pair.refuses("mend", "nothing to mend")
    pair.do("enable")
    pair.do("disable")
    assert pair.backing.read_bytes() == plain
