"""Whole drives are named, and the members lie in their partitions."""

import json
import os

import pytest

from Support.gpt_disks import patch
from Support.pairs import MIB, SMALL, Pair
from Support.rescue import CLEAN, generate, tiercache, uncertain
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

START = 4 * MIB
# fdisk's keys for a table whose last partition starts at START, and that partition's number.
LAYOUTS = {
    "gpt": ("g\nn\n1\n\n+1M\nn\n7\n{first}\n{last}\n", 7),
    "mbr": ("o\nn\np\n1\n\n+1M\nn\np\n2\n{first}\n{last}\n", 2),
    "logical": ("o\nn\ne\n1\n\n\nn\n{first}\n{last}\n", 5),
}


def drive_around(member, layout="gpt", sector=512):
    size = member.stat().st_size
    drive = new_image(member.with_suffix(".drive"), START + size + MIB)
    keys = LAYOUTS[layout][0].format(first=START // sector, last=(START + size) // sector - 1)
    process.run(["fdisk", "--sector-size", str(sector), drive], input=f"{keys}w\n")
    patch(drive, START, member.read_bytes())
    return drive


def drive_with(path, *members):
    sizes = "".join(f"size={member.stat().st_size // MIB}MiB\n" for member in members)
    process.run(["sfdisk", "--quiet", "--no-tell-kernel", new_image(path, 64 * MIB)], input=f"label: gpt\n{sizes}")
    for member, partition in zip(members, disktool.partitions(path)["partitions"], strict=True):
        patch(path, partition["offset"], member.read_bytes())
    return path


@pytest.mark.parametrize(("layout", "sector"), [("gpt", 512), ("gpt", 4096), ("mbr", 512), ("logical", 512)])
def test_every_reader_finds_both_members(tmp_path, layout, sector):
    pair, volume, dirty = generate(tmp_path)
    fast, slow = (drive_around(member, layout, sector) for member in (pair.cache, pair.backing))
    number = LAYOUTS[layout][1]

    report = json.loads(tiercache("inspect", "--json", slow, fast).stdout)
    assert (report["verdict"], report["dirty_bytes"]) == ("cached", dirty)
    members = [(member["path"], member["partition"], member["role"]) for member in report["members"]]
    assert members == [(str(slow), number, "backing"), (str(fast), number, "cache")]
    assert f"partition {number}: a volume cached by {fast}" in tiercache("scan", fast, slow).stdout

    result = tiercache("export", fast, slow, pair.reading)
    assert (result.returncode, pair.reading.read_bytes()) == (0, volume)
    assert "salvage" not in result.stderr


@pytest.mark.parametrize(("layout", "sector"), [("gpt", 512), ("gpt", 4096), ("mbr", 512)])
def test_an_image_that_was_cut_short_still_gives_its_member(tmp_path, layout, sector):
    pair, volume, _ = generate(tmp_path, **CLEAN)
    slow = drive_around(pair.backing, layout, sector)
    os.truncate(slow, START + SMALL["backing_size"])
    assert tiercache("export", pair.cache, slow, pair.reading).returncode == 0
    assert pair.reading.read_bytes() == volume

    os.truncate(slow, START + MIB)
    out, left = tmp_path / "out", len(volume) - MIB
    assert "The volume is cut short" in tiercache("export", pair.cache, slow, out).stderr
    result = tiercache("export", "--salvage", pair.cache, slow, out)
    assert (result.returncode, uncertain(result)) == (3, [(left, MIB)])
    assert out.read_bytes()[:left] == volume[:left]
    assert "is cut short" in disktool.run(["attach", "--cache", pair.cache, "--backing", slow], check=False).stderr


def test_the_cache_of_a_divided_drive_is_found(tmp_path):
    pair, volume, _ = generate(tmp_path)
    fast = new_image(tmp_path / "fast", 64 * MIB)
    disktool.run(["carve", "--device", fast, "--esp", new_image(tmp_path / "esp", MIB)])
    patch(fast, disktool.partitions(fast)["partitions"][1]["offset"], pair.cache.read_bytes())
    result = tiercache("export", "--salvage", fast, pair.backing, pair.reading)
    assert (result.returncode, pair.reading.read_bytes()) == (0, volume)


def test_among_several_members_the_pair_is_chosen_and_never_guessed(tmp_path):
    pair, volume, _ = generate(tmp_path)
    other = Pair.at(tmp_path, "other")
    other.generate(**SMALL, seed=2)
    slow = drive_with(tmp_path / "slow", other.backing, pair.backing)
    assert tiercache("export", slow, pair.cache, pair.reading).returncode == 0
    assert pair.reading.read_bytes() == volume

    fast = drive_with(tmp_path / "fast", other.cache, pair.cache)
    assert tiercache("export", fast, pair.backing, tmp_path / "again").returncode == 0
    assert (tmp_path / "again").read_bytes() == volume

    result = tiercache("export", fast, slow, tmp_path / "which")
    assert result.returncode == 2
    assert f"partition 1 of {slow} and partition 2 of {slow} are both slow drives" in result.stderr


@pytest.mark.parametrize(("count", "code"), [(64, 1), (65, 2)])
def test_the_limit_of_members_in_a_drive(tmp_path, count, code):
    pair, _, _ = generate(tmp_path)
    drive = new_image(tmp_path / "drive", (count + 2) * MIB)
    process.run(["sfdisk", "--quiet", "--no-tell-kernel", drive], input="label: gpt\n" + "size=1MiB\n" * count)
    superblock = pair.backing.read_bytes()[:8192]
    for number in range(1, count + 1):
        patch(drive, number * MIB, superblock)
    result = tiercache("inspect", drive)
    assert (result.returncode, "over 64" in result.stderr) == (code, count > 64)


def test_a_drive_with_a_member_in_a_partition_is_not_divided(tmp_path):
    pair, _, _ = generate(tmp_path, cache_size=48 * MIB)
    fast = drive_around(pair.cache)
    carve = ["carve", "--device", fast, "--esp", new_image(tmp_path / "esp", MIB), "--wipe"]
    before = fast.read_bytes()
    assert f"Partition 7 of {fast} is part of a cached volume" in disktool.run(carve, check=False).stderr
    assert fast.read_bytes() == before
    patch(fast, START + 4096, bytes(4096))
    disktool.run(carve)
