"""create, enable, disable and attach on image files, through the command line."""

import fcntl
import io
import json
import random
import struct
import zlib

import pytest

from Support import gpt_disks
from Support.gpt_disks import DATA_OFFSET, MIB, RST_SIGNATURE, make_disk, patch
from Support.jobs import Pair, superblock
from Support.power_cuts import Bench
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.dev.vm.initramfs import find_program
from tiercache.system import disktool


@pytest.fixture
def pair(tmp_path, capfd):
    disktool.path()
    return Pair(new_image(tmp_path / "cache.img", 32 * MIB), make_disk(tmp_path / "disk.img"), capfd)


def inner_disk(pair):
    inner = pair.backing.with_name("inner.img")
    inner.write_bytes(pair.backing.read_bytes()[DATA_OFFSET:])
    return inner


@pytest.mark.parametrize(
    ("tool", "block"), [("sgdisk", 512), ("fdisk", 512), ("parted", 512), ("fdisk", 4096), ("parted", 4096)]
)
@pytest.mark.parametrize("extra_blocks", [0, 3])
def test_an_unused_disk_comes_back_byte_for_byte(pair, tool, block, extra_blocks):
    make_disk(pair.backing, tool, block, 5 * MIB + extra_blocks * block)
    before, table = pair.digest(), gpt_disks.table(pair.backing, block)
    pair.do("enable")

    assert gpt_disks.table(pair.backing, block, origin=DATA_OFFSET) == table
    verdict = process.run(["fdisk", "--sector-size", str(block), inner_disk(pair)], input="v\nq\n")
    assert "No errors detected" in verdict.stdout
    assert verdict.stderr == ""
    backing, cache = superblock(pair.backing), superblock(pair.cache)
    assert backing["cset.uuid"] == cache["cset.uuid"]
    assert backing["dev.data.first_sector"] == "1024"
    assert backing["dev.data.cache_mode"] == "0 [writethrough]"
    assert backing["dev.sectors_per_block"] == str(block // 512)
    assert cache["dev.cache.discard"] == "no"

    assert "already cached" in pair.do("enable")
    pair.do("disable")
    assert "already a plain disk" in pair.do("disable")
    assert pair.digest() == before


@pytest.mark.parametrize("size", [2**41 + 512, 2**41 + 1000 * 512, 3 * 2**40])
def test_disks_around_the_limit_of_an_mbr_come_back(pair, size):
    def ends():
        return gpt_disks.read(pair.backing, 0, 2 * MIB), gpt_disks.read(pair.backing, size - MIB, MIB)

    make_disk(pair.backing, size=size)
    before = ends()
    pair.do("enable")
    assert gpt_disks.read(pair.backing, DATA_OFFSET + 458, 4) == struct.pack(
        "<I", min((size - DATA_OFFSET) // 512 - 1, 2**32 - 1)
    )
    pair.do("disable")
    assert ends() == before


@pytest.mark.parametrize("change", [["--resize-table=256"], ["-d1", "-d26", "-d128"]], ids=["large", "empty"])
def test_unusual_tables_come_back(pair, change):
    pair.sgdisk(*(["-d128"] if len(change) == 1 else []), *change)
    before = pair.digest()
    pair.do("enable")
    pair.do("disable")
    assert pair.digest() == before


def test_disable_restores_the_table_as_it_is_now(pair):
    pair.do("enable")
    inner = inner_disk(pair)
    process.run(["sfdisk", "--quiet", "--wipe=never", inner], input="label: gpt\nsize=1MiB,name=new\n")
    patch(pair.backing, DATA_OFFSET, inner.read_bytes())
    table = gpt_disks.table(pair.backing, 512, origin=DATA_OFFSET)
    pair.do("disable")
    assert len(table.partitions) == 1
    assert gpt_disks.table(pair.backing, 512) == gpt_disks.table(pair.backing, 512, backup=True) == table
    assert "No problems found" in process.run(["sgdisk", "--verify", pair.backing]).stdout


@pytest.mark.parametrize("job", ["create", "enable", "disable", "attach"])
def test_nothing_is_written_without_a_yes(pair, monkeypatch, job):
    if job == "create":
        new_image(pair.backing, 5 * MIB)
    elif job != "enable":
        pair.do("enable")
        new_image(pair.cache, 32 * MIB)
    before = pair.digest()
    assert "  1. " in pair.do(job, "--dry-run")
    for answer in ("", "\n", "y\n", "no\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        pair.refuses(job, "  1. ", "othing was changed", yes=False)
    assert pair.digest() == before
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    assert pair.run(job, yes=False)[0] == 0
    assert pair.digest() != before


def flip(pair, offset):
    offset %= pair.backing.stat().st_size
    patch(pair.backing, offset, bytes([gpt_disks.read(pair.backing, offset, 1)[0] ^ 1]))


def make_mbr(pair):
    process.run(["sfdisk", "--quiet", pair.backing], input="label: dos\n,\n")


def lend_cache(pair):
    disktool.run(["create", "--cache", pair.cache, "--backing", new_image(pair.cache.with_name("other"), 4 * MIB)])


def name_twice(pair):
    pair.cache.unlink()
    pair.cache.symlink_to(pair.backing)


BAD_INPUT = {
    "rst backing": (lambda p: patch(p.backing, -1024, RST_SIGNATURE), "Intel RST", "Turn Optane acceleration off"),
    "rst, first byte zeroed": (lambda p: patch(p.backing, -1024, b"\0" + RST_SIGNATURE[1:]), "Intel RST"),
    "rst cache": (lambda p: patch(p.cache, -1024, RST_SIGNATURE), "cache.img is a member of an Intel RST"),
    "mbr": (make_mbr, "MBR partition table", "--mbrtogpt"),
    "hybrid mbr": (lambda p: p.sgdisk("--hybrid=1"), "hybrid MBR", "gdisk"),
    "no table": (lambda p: new_image(p.backing, 5 * MIB), "has no GPT", "create"),
    "no mbr": (lambda p: patch(p.backing, 0, bytes(512)), "damaged GPT"),
    "primary header": (lambda p: flip(p, 512 + 56), "damaged GPT", "sgdisk --verify"),
    "primary array": (lambda p: flip(p, 9000), "damaged GPT"),
    "backup header": (lambda p: flip(p, -512), "damaged GPT"),
    "backup array": (lambda p: flip(p, -9000), "damaged GPT"),
    "grown": (lambda p: patch(p.backing, 6 * MIB - 1, b"\0"), "not at the end", "--move-second-header"),
    "short table": (lambda p: p.sgdisk("-d26", "-d128", "--resize-table=16"), "only 16 entries", "--resize-table"),
    "moved table": (lambda p: p.sgdisk("--move-main-table=200"), "was moved", "--move-main-table=2"),
    "no room": (lambda p: p.sgdisk("-a1", "-n2:1057:2047"), "no room", "GParted"),
    "loader in the gap": (lambda p: patch(p.backing, 34 * 512, b"GRUB"), "unknown data", "byte 17408"),
    "data at the offset": (lambda p: patch(p.backing, DATA_OFFSET + 512, b"x"), "unknown data"),
    "data late in the gap": (lambda p: patch(p.backing, MIB - 1, b"x"), "unknown data"),
    "hibernated": (lambda p: patch(p.backing, 2 * MIB + 4086, b"S1SUSPEND"), "Partition 26", "hibernated"),
    "same device": (name_twice, "same device"),
    "small cache": (lambda p: new_image(p.cache, 31 * MIB), "too small", "32 MiB"),
    "empty cache": (lambda p: new_image(p.cache, 0), "too small"),
    "empty backing": (lambda p: new_image(p.backing, 0), "too small"),
    "missing": (lambda p: p.cache.unlink(), "No such file", "tiercache scan"),
    "folder": (lambda p: (p.cache.unlink(), p.cache.mkdir()), "neither a block device nor an image"),
    "another's cache": (lend_cache, "serves another volume", "tiercache disable"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_no_flag_overrides_these(pair, case):
    spoil, *phrases = BAD_INPUT[case]
    spoil(pair)
    pair.refuses("enable", *phrases, options=["--wipe-cache", "--break-other-systems"])


def test_the_least_room_is_enough(pair):
    pair.sgdisk("-a1", "-n2:1058:2047")
    patch(pair.backing, 1058 * 512, b"first sector of a partition")
    before = pair.digest()
    pair.do("enable")
    pair.do("disable")
    assert pair.digest() == before


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda p: p.sgdisk("-t26:0c01"), "Windows installation"),
        (lambda p: p.sgdisk("-t26:2700"), "Windows installation"),
        (lambda p: patch(p.backing, 2 * MIB + 3, b"NTFS    "), "NTFS"),
        (lambda p: patch(p.backing, 2 * MIB + 3, b"-FVE-FS-"), "BitLocker"),
    ],
)
def test_windows_needs_consent(pair, spoil, phrase):
    spoil(pair)
    pair.refuses("enable", "Partition 26", phrase, "--break-other-systems")
    pair.do("enable", "--break-other-systems")


@pytest.mark.parametrize("offset", [0, 4096, 3 * MIB, -1])
def test_data_on_the_cache_needs_consent(pair, offset):
    patch(pair.cache, offset, b"x")
    pair.refuses("enable", "holds data", "--wipe-cache")
    assert "Everything on it is lost" in pair.do("enable", "--wipe-cache")
    pair.do("disable")
    assert not any(pair.cache.read_bytes()[:: MIB // 256] + pair.cache.read_bytes()[-1:])


@pytest.mark.parametrize("options", [[], ["--skip-boot-checks"]])
def test_an_image_needs_no_boot_checks(pair, options):
    assert "Done." in pair.do("enable", *options)


def test_a_locked_image_is_busy(pair):
    with pair.backing.open("rb") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_RDLCK, 0, 100, 1, 0))
        pair.refuses("enable", "is busy")


def test_swapped_drives_are_noticed(pair):
    pair.do("enable")
    for job in ("create", "enable", "disable", "attach"):
        Pair(pair.backing, pair.cache, pair.capfd).refuses(job, "swapped")


def test_create_erases_a_backing_only_with_consent(pair):
    pair.refuses("create", "holds data", "tiercache enable", "--wipe-backing")
    pair.do("create", "--wipe-backing")
    assert not gpt_disks.has_mbr(pair.backing)
    assert gpt_disks.table(pair.backing, 512, backup=True) is None
    assert superblock(pair.backing)["cset.uuid"] == superblock(pair.cache)["cset.uuid"]
    pair.refuses("disable", "holds no GPT", "tiercache export")


@pytest.mark.parametrize(("size", "sectors"), [("512", "1"), ("4096", "8"), ("1024", None)])
def test_the_disk_tool_creates_an_image_with_the_sectors_that_are_asked_for(pair, size, sectors):
    new_image(pair.backing, 5 * MIB + 512)
    before = pair.digest()
    words = ["create", "--cache", pair.cache, "--backing", pair.backing, "--block-size", size]
    assert process.run([disktool.path(), *words], check=False).returncode == (0 if sectors else 2)
    if sectors:
        assert {superblock(image)["dev.sectors_per_block"] for image in (pair.cache, pair.backing)} == {sectors}
    else:
        assert pair.digest() == before


def test_attach_needs_a_volume_and_disable_a_disk(pair):
    pair.refuses("attach", "not a volume", "tiercache enable")
    new_image(pair.backing, 5 * MIB)
    pair.refuses("disable", "not a volume")


def test_attach_changes_no_data_and_both_identities(pair):
    pair.do("enable")
    old, volume = superblock(pair.backing), inner_disk(pair).read_bytes()
    pair.cache = new_image(pair.cache.with_name("new.img"), 40 * MIB)
    pair.do("attach")
    new = superblock(pair.backing)
    assert old["cset.uuid"] != new["cset.uuid"] == superblock(pair.cache)["cset.uuid"]
    assert old["dev.uuid"] != new["dev.uuid"]
    assert inner_disk(pair).read_bytes() == volume


def test_one_drive_of_an_md_array_is_left_alone(pair):
    new_image(pair.backing, 5 * MIB)
    pair.do("create")
    place = 5 * MIB - 8192
    patch(pair.backing, place, struct.pack("<II136xQ", 0xA92B4EFC, 1, place // 512))
    new_image(pair.cache, 32 * MIB)
    pair.refuses("attach", "md array")


def test_a_hibernated_volume_is_not_disabled(pair):
    pair.do("enable")
    patch(pair.backing, 2 * MIB + 4086, b"S1SUSPEND")
    pair.refuses("disable", "hibernated", "shut it down")


def test_a_damaged_inner_table_or_superblock_is_not_restored(pair):
    pair.do("enable")
    flip(pair, DATA_OFFSET + 2000)
    pair.refuses("disable", "damaged GPT", "/dev/bcacheN")
    flip(pair, 4096 + 80)
    for job in ("enable", "disable", "attach"):
        pair.refuses(job, "superblock", "tiercache inspect")


@pytest.mark.parametrize("sectors", [16, 2048])
def test_a_volume_from_make_bcache_is_disabled_if_there_is_room(pair, sectors):
    plain, table = pair.backing.read_bytes(), gpt_disks.table(pair.backing, 512)
    pair.backing.write_bytes(bytes(sectors * 512) + plain)
    options = ["--block", "512", "--bucket", "32k", "--data_offset", str(sectors)]
    process.run([find_program("make-bcache"), *options, "--cache", pair.cache, "--bdev", pair.backing])
    if sectors == 16:
        pair.refuses("disable", "no room", "tiercache export")
    else:
        pair.do("disable")
        moved = tuple((number, start + MIB, end + MIB, rest) for number, start, end, rest in table.partitions)
        assert gpt_disks.table(pair.backing, 512).partitions == moved


@pytest.fixture
def esp(tmp_path):
    image = tmp_path / "esp.img"
    image.write_bytes(random.Random(2).randbytes(2 * MIB))
    return image


def test_no_command_wipes_the_carved_esp(pair, esp):
    new_image(pair.cache, 40 * MIB)
    disktool.run(["carve", "--device", pair.cache, "--esp", esp])
    assert "No problems found" in process.run(["sgdisk", "--verify", pair.cache]).stdout
    listed = json.loads(process.run(["sfdisk", "--json", pair.cache]).stdout)["partitiontable"]["partitions"]
    ours = json.loads(disktool.run(["partitions", pair.cache]).stdout)["partitions"]
    assert [(each["name"], each["type"].lower(), each["uuid"].lower(), each["start"] * 512) for each in listed] == [
        (each["name"], each["type"], each["guid"], each["offset"]) for each in ours
    ]
    assert gpt_disks.read(pair.cache, MIB, 2 * MIB) == esp.read_bytes()
    carved = pair.cache.read_bytes()

    pair.do("enable")
    assert gpt_disks.read(pair.cache, 3 * MIB + 4096 + 24, 16) == gpt_disks.BCACHE_MAGIC
    pair.do("disable")
    patch(pair.cache, 3 * MIB, b"data")
    pair.do("create", "--wipe-cache", "--wipe-backing")
    assert gpt_disks.read(pair.cache, 0, 3 * MIB) == carved[: 3 * MIB]
    assert gpt_disks.read(pair.cache, 39 * MIB, MIB) == carved[39 * MIB :]

    as_backing = Pair(new_image(esp.with_name("spare"), 32 * MIB), pair.cache, pair.capfd)
    as_backing.refuses("create", "TierCache driver", options=["--wipe-backing"])
    as_backing.refuses("enable", "TierCache driver")
    assert (
        "TierCache driver"
        in disktool.run(["carve", "--device", pair.cache, "--esp", esp, "--wipe"], check=False).stderr
    )
    patch(pair.cache, 512 + 16, b"bad!")
    new_image(pair.backing, 5 * MIB)
    pair.refuses("create", "TierCache driver", options=["--wipe-cache"])


def test_carve_refuses_what_a_cache_would(pair, esp):
    def complaint(*options):
        before = pair.digest()
        result = disktool.run(["carve", "--device", pair.cache, "--esp", esp, *options], check=False)
        assert pair.digest() == before
        return result.stderr

    assert "at least 36 MiB" in complaint()
    new_image(pair.cache, 36 * MIB)
    assert complaint("--dry-run") == ""
    patch(pair.cache, 0, b"data")
    assert "holds data" in complaint()
    pair.do("enable", "--wipe-cache")
    assert "part of a cached volume" in complaint("--wipe")
    patch(pair.cache, -1024, RST_SIGNATURE)
    assert "Intel RST" in complaint("--wipe")


def test_a_rescue_stick_has_one_esp(tmp_path, esp):
    stick = new_image(tmp_path / "stick.img", 4 * MIB)
    disktool.run(["carve", "--device", stick, "--esp", esp, "--esp-only"])
    assert "No problems found" in process.run(["sgdisk", "--verify", stick]).stdout
    assert [partition[:3] for partition in gpt_disks.table(stick, 512).partitions] == [(1, MIB, 3 * MIB)]


def test_odd_fields_with_good_checksums_are_refused_or_undone(pair):
    """Under the sanitizers. Both copies of the table get the same change."""
    bench = Bench(pair.cache, pair.backing, 512)
    last = pair.backing.stat().st_size - 512
    header_fields = [(12, "<I"), (40, "<Q"), (48, "<Q"), (80, "<I"), (84, "<I")]
    fields = [(False, *field) for field in header_fields] + [(True, 32, "<Q"), (True, 40, "<Q")]
    outcomes = set()
    for in_entry, place, form in fields:
        for value in (0, 1, 40, 256, 2048, last // 512, 2 ** (8 * struct.calcsize(form)) - 1):
            for header_at, array_at in ((512, 1024), (last, last - 16384)):
                header = bytearray(gpt_disks.read(pair.backing, header_at, 512))
                array = bytearray(gpt_disks.read(pair.backing, array_at, 16384))
                struct.pack_into(form, array if in_entry else header, place, value)
                struct.pack_into("<I", header, 88, zlib.crc32(array))
                struct.pack_into("<I", header, 16, 0)
                struct.pack_into("<I", header, 16, zlib.crc32(header[: struct.unpack_from("<I", header, 12)[0]]))
                bench.write(1, header_at, header)
                bench.write(1, array_at, array)
            before = pair.backing.read_bytes()
            code = bench.run("enable")[0].returncode
            if code == 0:
                bench.finish("disable")
            assert pair.backing.read_bytes() == before, (in_entry, place, value)
            outcomes.add(code)
            bench.reset()
    assert outcomes == {0, 1}
