"""Firmware's writes reach the medium on every bus, or else firmware does not write."""

import re

import pytest

from Support import layered, qmp, setup_page, volume_shell
from Support.guest import Guest
from Support.layered import DIRTY, SECTOR
from Support.volume_shell import both_builds, drives, failing_flushes

READ_ONLY = r".*\. Read-only until Linux starts, as firmware cannot flush the drive of \d+ \w+"
NOT_OFFERED = 0x3


def assert_writes_are_flushed(shell, **buses):
    before = qmp.block_stats(shell.vm)
    source = layered.tagged("firmware")
    for count in range(1, 4):
        assert shell.write(source, DIRTY + count) == "Success"
        stats = qmp.block_stats(shell.vm)
        for name, bus in buses.items():
            assert stats[name]["wr_operations"] - before[name]["wr_operations"] == count
            # EDK II's SCSI writes ask to bypass the drive's cache, which QEMU counts as one more flush.
            assert stats[name]["flush_operations"] - before[name]["flush_operations"] == count * (1 + (bus == "scsi"))
    assert shell.read(DIRTY + 1, 3) == source[(DIRTY + 1) * SECTOR :][: 3 * SECTOR]


@both_builds
@pytest.mark.parametrize(("backing", "cache"), [("sata", "usb"), ("usb", "scsi"), ("virtio", "sata")])
def test_each_write_is_flushed_once(tmp_path, backing, cache, target):
    """The platform's own flush does nothing on SATA, SCSI and USB."""
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair, backing={"bus": backing}, cache={"bus": cache}), target) as shell:
        assert_writes_are_flushed(shell, backing=backing, cache=cache)


@both_builds
@pytest.mark.parametrize("bus", ["sata", "scsi", "usb"])
def test_failed_flush_fails_the_write(tmp_path, bus, target):
    pair = layered.copy("dirty", tmp_path)
    backing = {"bus": bus, "blkdebug": failing_flushes(tmp_path / "rules")}
    with volume_shell.start(drives(pair, backing=backing), target) as shell:
        assert shell.write(layered.tagged("firmware"), 1000) == "Device Error"
        assert shell.read(0, 8) == pair.reading.read_bytes()[: 8 * SECTOR]


def assert_only_firmware_is_read_only(shell, pair, verdict):
    assert [volume.access for volume in shell.volumes()] == ["ro"]
    assert re.fullmatch(READ_ONLY, shell.messages()[-1])
    assert shell.write(layered.tagged("firmware"), DIRTY) == "Write Protected"
    setup_page.tool(shell.shell, "detach 1 -y", NOT_OFFERED)
    assert shell.dump() == pair.reading.read_bytes()
    assert shell.writes() == 0
    assert shell.verdicts() == [verdict]


@both_builds
@pytest.mark.parametrize(("member", "bus"), [("backing", "usb"), ("cache", "scsi")])
def test_drive_that_refuses_flushes_is_not_written(tmp_path, member, bus, target):
    pair = layered.copy("dirty", tmp_path)
    refusing = {"bus": bus, "blkdebug": failing_flushes(tmp_path / "rules")}
    with volume_shell.start(drives(pair, **{member: refusing}), target, connect=False) as shell:
        # QEMU passes a flush on only after a write, so write the zeros that the drive starts with.
        qmp.execute(shell.vm, "human-monitor-command", **{"command-line": f'qemu-io {member}-drive "write -P 0 0 512"'})
        shell.shell.run("connect -r")
        assert_only_firmware_is_read_only(shell, pair, "cached")


@both_builds
def test_drive_of_an_unknown_kind_is_not_written(tmp_path, target):
    """A RAM disk stands for SD and eMMC, which OVMF lacks. Its driver too reports every flush as done."""
    pair = layered.copy("writethrough", tmp_path)
    with volume_shell.start([], target) as shell:
        shell.add_ram_disk(pair.backing)
        assert_only_firmware_is_read_only(shell, pair, "degraded")

    script = """
    for member in cache backing; do echo /dev/disk/$member >/sys/fs/bcache/register; done
    wait_for /dev/bcache0
    echo written by Linux | dd of=/dev/bcache0 conv=fsync
    """
    Guest(script).run(drives(pair))
    assert pair.backing.read_bytes()[layered.DATA_OFFSET :].startswith(b"written by Linux")
