"""Each refusal names the true cause, and its advice is followed here to the end."""

import os
import random
import struct

import pytest

from Support import gpt_disks, jobs
from Support.gpt_disks import DATA_OFFSET, MIB, RST_SIGNATURE, make_disk, patch
from Support.jobs import Pair, superblock, zero_as_advised
from Support.layered import edit_superblock
from Support.power_cuts import Bench
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.dev.vm.initramfs import find_program
from tiercache.system import disktool

KIB = 1024


@pytest.fixture
def pair(tmp_path, capfd):
    disktool.path()
    return Pair(new_image(tmp_path / "cache", 32 * MIB), make_disk(tmp_path / "disk"), capfd)


def blkid_type(image, *options):
    return process.run(["blkid", "-p", "-o", "value", "-s", "TYPE", *options, image], check=False).stdout.strip()


def check_enabled(pair, *options):
    table = gpt_disks.table(pair.backing, 512)
    pair.do("enable", *options)
    assert gpt_disks.table(pair.backing, 512, origin=DATA_OFFSET) == table
    assert blkid_type(pair.backing) == "bcache"


def put_md_090(image, start, end):
    words = [0xA92B4EFC, 0, 90, 0, 0, 1, 2, 1, (end - start) // KIB - 128, 2, 2] + [0] * 1013
    words[38] = sum(words)
    patch(image, start + (end - start) // (64 * KIB) * 64 * KIB - 64 * KIB, struct.pack("<1024I", *words))
    return "linux_raid_member"


def put_zfs(image, start, end):
    """The rings of uberblocks in the last two of a member's four labels."""
    labels_end = start + (end - start) // (256 * KIB) * 256 * KIB
    for label in (labels_end - 512 * KIB, labels_end - 256 * KIB):
        patch(image, label + 128 * KIB, struct.pack("<QQ", 0x00BAB10C, 5000).ljust(KIB, b"\0") * 128)
    return "zfs_member"


@pytest.mark.parametrize("put", [put_md_090, put_zfs])
def test_a_signature_that_would_hide_the_volume(pair, put):
    def make_last_partition(end):
        pair.sgdisk("--delete=128", f"--new=128:3M:{end}")
        _, start, end, _ = gpt_disks.table(pair.backing, 512).partitions[-1]
        kind = put(pair.backing, start, end)
        assert blkid_type(pair.backing, "-O", str(start), "-S", str(end - start)) == kind
        return kind

    make_disk(pair.backing, size=80 * MIB + 24 * KIB)
    pair.refuses("enable", "would not find", make_last_partition("0"), "2 MiB or more")
    patch(pair.backing, 79 * MIB, bytes(MIB))
    make_last_partition("-2M")
    check_enabled(pair)


def test_a_signature_outside_every_partition(pair):
    pair.sgdisk("--delete=128")
    kind = put_md_090(pair.backing, 0, 5 * MIB)
    pair.refuses("enable", f"wipefs --all --types {kind}")
    process.run(["wipefs", "--all", "--types", kind, pair.backing])
    check_enabled(pair)


def test_a_gpt_of_over_1024_entries(pair):
    pair.sgdisk("--delete=128", "--resize-table=1152")
    assert "damaged" not in pair.refuses("enable", "1,024 entries", "--resize-table=128")
    pair.sgdisk("--resize-table=1024")
    check_enabled(pair)
    pair.do("disable")
    pair.sgdisk("--resize-table=1152")
    pair.sgdisk("--resize-table=128")
    check_enabled(pair)


@pytest.mark.parametrize(("made_with", "shown_as"), [(512, 4096), (4096, 512)])
def test_an_enclosure_with_another_sector_size(pair, made_with, shown_as):
    make_disk(pair.backing, "fdisk", made_with)
    for job in ("enable", "disable"):
        result, requests = Bench(pair.cache, pair.backing, shown_as).run(job)
        assert (result.returncode, requests) == (1, [])
        assert "enclosure" in result.stderr and "damaged" not in result.stderr
        Bench(pair.cache, pair.backing, made_with).finish(job)


def test_a_bios_boot_partition_at_sector_34(pair):
    pair.sgdisk("-a1", "--new=2:34:2047", "--typecode=2:ef02")
    patch(pair.backing, 34 * 512, b"GRUB's core" * 5000)
    assert "Move" not in pair.refuses("enable", "BIOS boot", "sgdisk --delete=2")
    pair.sgdisk("--delete=2")
    zero_as_advised(pair.backing, pair.refuses("enable", "boot loader"))
    check_enabled(pair)


@pytest.mark.parametrize("drive", ["cache", "backing"])
def test_a_leftover_rst_signature(pair, drive):
    image = getattr(pair, drive)
    patch(image, image.stat().st_size + MIB, RST_SIGNATURE.ljust(KIB, b"\0"))
    zero_as_advised(image, pair.refuses("enable", "Intel RST", "can be used any more"))
    if drive == "backing":
        pair.refuses("enable", "--move-second-header")
        pair.sgdisk("--move-second-header")
    check_enabled(pair)


def make_fat(image):
    """Some formatters leave messages in the boot sector, where an MBR has its partitions."""
    process.run(["mkfs.fat", "--mbr=n", image])
    patch(image, 446, b"Remove disks or other media. Press any key to restart")


@pytest.mark.parametrize(
    ("make", "kind"), [(lambda image: process.run(["mke2fs", "-q", "-F", image]), "ext2"), (make_fat, "vfat")]
)
def test_a_file_system_on_the_whole_disk(pair, make, kind):
    make(new_image(pair.backing, 8 * MIB))
    for job in ("create", "enable"):
        said = pair.refuses(job, kind, "copy the data", "`tiercache create --wipe-backing`")
        assert "tiercache enable" not in said and "mbrtogpt" not in said
    pair.do("create", "--wipe-backing")
    assert blkid_type(pair.backing) == "bcache"


def check_paired(pair):
    assert superblock(pair.cache)["cset.uuid"] == superblock(pair.backing)["cset.uuid"]


def test_an_unused_cache(pair):
    process.run([find_program("make-bcache"), "--block", "512", "--bucket", "32k", "--cache", pair.cache])
    pair.refuses("enable", "unused cache", "--wipe-cache")
    check_enabled(pair, "--wipe-cache")
    check_paired(pair)


def test_a_cache_that_has_grown(tmp_path, capfd):
    pair = Pair(*jobs.used_pair(tmp_path), capfd)
    assert "has grown" not in pair.do("attach")
    os.truncate(pair.cache, 48 * MIB)
    assert "uses 32 of the 48 MiB" in pair.do("attach")
    pair.do("attach", "--wipe-cache")
    assert superblock(pair.cache)["dev.cache.total_sectors"] == str(48 * MIB // 512)
    assert gpt_disks.read(pair.backing, jobs.DIRTY_AT, len(jobs.NEWEST)) == jobs.NEWEST
    check_paired(pair)


def test_a_second_slow_drive(pair, tmp_path):
    """An image stands for each partition of the divided fast drive."""
    pair.do("enable")
    second = Pair(pair.cache, make_disk(tmp_path / "second"), pair.capfd)
    second.refuses("enable", "a cache of its own", "tiercache disable", "two partitions")
    pair.do("disable")
    second.cache = new_image(tmp_path / "other half", 32 * MIB)
    check_enabled(pair)
    check_enabled(second)


@pytest.mark.parametrize("slots", ["retired", "earlier names", "strangers"])
def test_a_full_uuid_table(tmp_path, capfd, slots):
    """Linux cannot attach a volume that has a new UUID, so it runs uncached."""
    pair = Pair(*jobs.used_pair(tmp_path), capfd)
    patch(pair.backing, jobs.DIRTY_AT, jobs.NEWEST)
    uuid, chance = gpt_disks.read(pair.backing, 4096 + 40, 16), random.Random(1)
    cache = pair.cache.read_bytes()
    tables = [at for at in range(0, len(cache), 32 * KIB) if cache.startswith(uuid, at)]
    assert tables
    for table in tables:
        for slot in range(1, 32 * KIB // 128):
            name = chance.randbytes(6) + uuid[6:] if slots == "earlier names" else chance.randbytes(16)
            patch(pair.cache, table + 128 * slot, name + bytes(40) + struct.pack("<I", slots == "retired"))
    edit_superblock(pair.backing, {40: b"newest", 104: struct.pack("<Q", 3 << 61)})

    if slots == "strangers":
        pair.refuses("attach", "also serves another volume", "wipefs --all")
        process.run(["wipefs", "--all", pair.cache])
    pair.do("attach", *(["--wipe-cache"] if slots == "strangers" else []))
    assert pair.cache.read_bytes()[8192:] == bytes(32 * MIB - 8192)
    check_paired(pair)


def test_a_fast_drive_that_was_given_an_mbr(pair):
    """The MBR leaves the cache's superblock whole."""
    pair.do("enable")
    process.run(["sfdisk", "--wipe=never", pair.cache], input="label: dos\n,\n")
    patch(pair.cache, MIB, b"a file system")
    edit_superblock(pair.backing, {104: struct.pack("<Q", 3 << 61)})
    before = pair.cache.read_bytes()
    pair.refuses("attach", "holds data", "--wipe-cache")
    assert "is not erased" in pair.do("disable")
    assert pair.cache.read_bytes() == before
