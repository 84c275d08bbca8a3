"""Members that answer late, vanish in mid-request, or turn up inside their own volume."""

import os

from Support import layered, qmp, volume_shell
from Support.layered import DATA_OFFSET, DIRTY, SECTOR
from Support.pairs import MIB, Pair
from Support.volume_shell import both_builds, drives
from tiercache import process
from tiercache.dev.vm import new_image

# The boot manager's order of reads does not matter: all fail until the first write.
LOCKED_UNTIL_WRITTEN = """
[inject-error]
state = "1"
event = "read_aio"
iotype = "read"
errno = "5"

[set-state]
event = "write_aio"
new_state = "2"

# A rule stays in force until another replaces it.
[inject-error]
state = "2"
event = "read_aio"
sector = "999999999"
"""


def assert_whole_after_restart(pair, target):
    with volume_shell.start(drives(pair), target) as shell:
        assert shell.dump() == pair.reading.read_bytes()


def test_a_drive_that_fails_its_first_reads_is_found_later(tmp_path):
    pair = layered.copy("dirty", tmp_path)
    rules = tmp_path / "rules"
    rules.write_text(LOCKED_UNTIL_WRITTEN)
    with volume_shell.start(drives(pair, cache={"blkdebug": rules})) as shell:
        assert shell.volumes() == []
        qmp.execute(shell.vm, "human-monitor-command", **{"command-line": 'qemu-io cache-drive "write -P 0 0 512"'})
        shell.shell.run("connect -r")
        assert shell.dump() == pair.reading.read_bytes()


@both_builds
def test_ejecting_a_member_fails_reads_and_nothing_else(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair, cache={"bus": "usb", "device_options": "removable=on"}), target) as shell:
        assert shell.read(DIRTY) == pair.reading.read_bytes()[DIRTY * SECTOR :][:SECTOR]
        qmp.execute(shell.vm, "eject", device="cache-drive", force=True)
        assert shell.read(DIRTY) == "Device Error"
        assert shell.read(DIRTY) == "Device Error"
        assert any("has stopped answering" in line for line in shell.messages())
    assert_whole_after_restart(pair, target)


@both_builds
def test_a_clone_of_a_volume_in_use_stops_it_until_a_restart(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair), target) as shell:
        assert shell.run("hold", 0)[0] == "Success"
        shell.add_ram_disk(pair.backing)
        assert any("that volume is stopped" in line for line in shell.messages())
        assert shell.read(DIRTY) == "Device Error"
        assert shell.write(layered.tagged("firmware"), DIRTY) == "Device Error"
        assert shell.writes() == 0
    assert_whole_after_restart(pair, target)


def test_a_copy_of_the_backing_inside_its_volume_is_no_clone(tmp_path):
    pair = Pair.at(tmp_path)
    pair.generate(cache_size=64 * MIB, bucket_size=32 << 10, backing_size=8 * MIB, extents=0)
    volume = new_image(tmp_path / "volume.img", 8 * MIB - DATA_OFFSET)
    process.run(["sfdisk", "-q", volume], input="label: gpt\nstart=1MiB, size=4MiB\n")
    with pair.backing.open("r+b") as backing:
        os.pwrite(backing.fileno(), volume.read_bytes(), DATA_OFFSET)
        os.pwrite(backing.fileno(), backing.read(DATA_OFFSET), DATA_OFFSET + MIB)
    with volume_shell.start(drives(pair)) as shell:
        assert [each.access for each in shell.volumes()] == ["rw"]
        assert len(shell.messages()) == 1
