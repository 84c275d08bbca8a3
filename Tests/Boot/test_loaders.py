"""Real loaders boot real Linux from a volume that lost power."""

import dataclasses
import os
import re
import struct
import subprocess
import sys
import uuid

import pytest

from Support import demo_pairs, layered, uefi_shell
from Support.volume_shell import both_builds
from tiercache import paths
from tiercache.dev import demo, firmware
from tiercache.dev.demo.installation import ESP_GUID
from tiercache.dev.vm import Drive, Machine, Vm
from tiercache.errors import TierCacheError


def test_demo_passes():
    environment = {**os.environ, "PYTHONPATH": str(paths.source_root() / "Scripts")}
    result = subprocess.run(
        [sys.executable, "-m", "tiercache", "demo"], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(
        r"TierCache: demo: replayed \d+ journal keys, checked \d+ nodes?, \d+ MiB only in cache", result.stdout
    )
    assert "has its root on /dev/bcache0p2" in result.stdout
    assert "GRUB's environment has boots=I\n" in result.stdout
    assert "The slow drive alone does not boot" in result.stdout


def test_slow_drive_check_can_come_out_either_way():
    assert demo.slow_drive_boots(demo_pairs.shared(demo.Options(mode="writethrough")), firmware.ovmf())


@both_builds
def test_grub_on_a_sata_backing_keeps_its_environment(tmp_path, target):
    """GRUB overwrites a dirty block, and reads it again after Linux has had the cache."""
    pair = demo_pairs.shared().copy_to(tmp_path)
    backing, cache = pair.drives(snapshot=False)
    machine = Machine([dataclasses.replace(backing, bus="sata"), cache], firmware=firmware.ovmf(target))
    for boots in ("I", "II"):
        with Vm(machine) as vm:
            demo.expect_recovery(vm, pair)
        assert f"GRUB's environment has boots={boots}\n" in vm.output


def test_systemd_boot_with_4096_byte_blocks_and_a_partition_as_cache():
    pair = demo_pairs.shared(demo.Options(loader="systemd-boot", block_size=4096, partitioned=("cache",)))
    with Vm(Machine(pair.drives(), topology="functions", firmware=firmware.ovmf())) as vm:
        demo.expect_recovery(vm, pair)
        # The check itself must be able to fail.
        vm.send("echo >>/data/$(ls /data | head -1); sed '/^# Busybox/,$d' /sbin/init | sh\n")
        with pytest.raises(TierCacheError, match="1 fsynced files are missing or damaged"):
            demo.expect_recovery(vm, pair)


def test_partitions_as_both_members_without_a_boot_order():
    pair = demo_pairs.shared(demo.Options(partitioned=("cache", "backing")))
    with Vm(Machine(pair.drives(boot=False), firmware=firmware.ovmf())) as vm:
        demo.expect_recovery(vm, pair)


def test_short_form_boot_option(tmp_path):
    """What efibootmgr writes: the ESP's GUID and a file, with no word of the drive."""
    partition = struct.pack("<BBHIQQ16sBB", 4, 1, 42, 1, 2048, 96 * 2048, uuid.UUID(ESP_GUID).bytes_le, 2, 2)
    name = "\\EFI\\debian\\grubx64.efi\0".encode("utf-16-le")
    path = partition + struct.pack("<BBH", 4, 4, 4 + len(name)) + name + b"\x7f\xff\x04\x00"
    option = struct.pack("<IH", 1, len(path)) + "short\0".encode("utf-16-le") + path
    script = tmp_path / "option.nsh"
    script.write_text(
        f"@echo -off\r\nsetvar Boot0077 -nv -bs -rt ={option.hex()}\r\nsetvar BootOrder -nv -bs -rt =7700\r\n"
    )

    machine = Machine(firmware=firmware.ovmf(), vars=tmp_path / "vars.fd")
    with uefi_shell.start(machine, [script]) as shell:
        assert "Unable" not in shell.run("option.nsh")
    with Vm(dataclasses.replace(machine, drives=demo_pairs.shared().drives(boot=False))) as vm:
        started = vm.expect(r'BdsDxe: starting Boot(\w+) "(.*?)" from (...)').groups()
        assert started == ("0077", "short", "HD("), vm.output
        vm.expect("GRUB: loading Linux", fail="Shell|grub>")


def test_refused_volume_does_not_stop_the_next_boot_option(tmp_path):
    refused = Drive("refused", layered.copy("dirty", tmp_path).backing, bootindex=0)
    backing, cache = demo_pairs.shared().drives(boot=False)
    machine = Machine([refused, dataclasses.replace(backing, bootindex=1), cache], firmware=firmware.ovmf())
    with Vm(machine) as vm:
        vm.expect("GRUB: loading Linux", fail="Shell|grub>")
    assert re.search(r"TierCache: dirty: .* not started", vm.output)
