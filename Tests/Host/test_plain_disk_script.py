"""The script in Docs/Safety.md that turns a slow drive into a plain disk without TierCache, run as it is printed."""

import json
import re

import pytest

from Support import gpt_disks
from Support.gpt_disks import DATA_OFFSET, MIB, SUPERBLOCK, make_disk, patch, read
from Support.layered import edit_superblock
from tiercache import paths, process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

MODE, STATE = 104, 111
WRITEBACK, CLEAN, DIRTY, STALE = b"\1", b"\x20", b"\x40", b"\x60"
# The backup GPT is rewritten.
BACKUP_SIZE = 33 * 512


def run_script(drive, without=None):
    page = (paths.source_root() / "Docs/Safety.md").read_text()
    lines = re.search(r"plain\.sh.*?```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    script = "\n".join(line for line in lines if not (without and without in line))
    return process.run(["sh", "-c", script, "plain.sh", drive], env={"TMPDIR": str(drive.parent)}, check=False)


def enable(disk):
    disktool.run(["enable", "--cache", new_image(disk.with_name("cache"), 32 * MIB), "--backing", disk])
    return disk


def check_plain(disk, table):
    assert gpt_disks.has_mbr(disk)
    assert gpt_disks.table(disk, 512) == gpt_disks.table(disk, 512, backup=True) == table
    assert "No problems found" in process.run(["sgdisk", "--verify", disk]).stdout
    # Neither the superblock, nor its spare, nor the volume's table is left for a tool to find.
    assert not any(read(disk, 34 * 512, MIB - 34 * 512))
    assert read(disk, SUPERBLOCK + 24, 16) != gpt_disks.BCACHE_MAGIC


@pytest.mark.parametrize(("tool", "state"), [("sgdisk", STALE), ("fdisk", CLEAN), ("parted", b"\0")])
def test_the_disk_gets_its_table_back_and_keeps_its_data(tmp_path, tool, state):
    disk = make_disk(tmp_path / "slow drive", tool)
    table, data = gpt_disks.table(disk, 512), disk.read_bytes()[MIB:-BACKUP_SIZE]
    edit_superblock(enable(disk), {STATE: state})
    assert gpt_disks.table(disk, 512) is None
    result = run_script(disk)
    assert (result.returncode, result.stdout) == (0, f"{disk} is a plain disk.\n"), result.stderr
    check_plain(disk, table)
    assert disk.read_bytes()[MIB:-BACKUP_SIZE] == data
    assert json.loads(disktool.run(["inspect", "--json", enable(disk)]).stdout)["boots"]


def test_sector_numbers_past_32_bits_and_a_name_that_looks_like_a_field(tmp_path):
    disk = new_image(tmp_path / "slow", 3 << 40)
    process.run(["sgdisk", "-n", "1:1M:+2500G", "-n", "2:0:0", "-c", "2:start=7 é", "-A", "2:set:60", disk])
    table = gpt_disks.table(disk, 512)
    assert run_script(enable(disk)).returncode == 0
    check_plain(disk, table)


def refused(drive, words):
    before = drive.read_bytes()
    result = run_script(drive)
    assert result.returncode == 1
    assert re.search(f"Nothing was changed: .* {words}", result.stderr)
    assert drive.read_bytes() == before


@pytest.mark.parametrize("change", [{MODE: WRITEBACK, STATE: CLEAN}, {STATE: DIRTY}])
def test_writeback_data_is_given_up_only_on_purpose(tmp_path, change):
    disk = make_disk(tmp_path / "slow")
    table = gpt_disks.table(disk, 512)
    edit_superblock(enable(disk), change)
    refused(disk, "may lack writeback data")
    assert run_script(disk, without="writeback").returncode == 0
    check_plain(disk, table)


def test_other_drives_are_refused(tmp_path):
    disk = make_disk(tmp_path / "slow")
    refused(disk, "is not a bcache drive")
    refused(enable(disk).with_name("cache"), "is not a slow drive")
    patch(disk, DATA_OFFSET + 512, bytes(512))
    refused(disk, "has no GPT")
    # As on a drive with 4096-byte sectors, whose header is further on.
    large = make_disk(tmp_path / "large", "fdisk", 4096)
    patch(disk, DATA_OFFSET, read(large, 0, 24 << 10))
    refused(disk, "has no GPT")
