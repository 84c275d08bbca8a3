"""What `enable` checks before it converts the running system's disk, on a folder that stands for the system."""

import dataclasses
import os
from uuid import UUID

import pytest

from Support.fake_host import FakeHost
from tiercache.convert import boot_checks, enable
from tiercache.convert.mounts import DiskUse
from tiercache.install import variables

ESP_GUID = "11111111-2222-4333-8444-555555555555"
LISTING = """\
usr/bin/tiercache-disk
usr/lib/tiercache/initramfs/start
usr/lib/tiercache/initramfs/hooks/10-convert
usr/lib/modules/6.1/kernel/drivers/md/bcache/bcache.ko.xz
usr/lib/modules/6.1/kernel/fs/efivarfs/efivarfs.ko
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Here an initramfs is its own listing. Tests/Boot has the real ones."""
    fake = FakeHost(tmp_path, monkeypatch)
    fake.write("bin/lsinitramfs", '#!/bin/sh\ngrep . "$1"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    fake.write("boot/vmlinuz-6.1", "")
    fake.write("boot/initrd.img-6.1", LISTING)
    fake.write("boot/efi/EFI/debian/grubx64.efi", "MZ part_gpt")
    fake.write("etc/fstab", "# / was on /dev/nvme0n1p2\n/dev/disk/by-uuid/1 / ext4\n/dev/sdb1 /srv ext4\n")
    fake.write("dev/nvme0n1p2", "")
    fake.link("dev/disk/by-uuid/1", "dev/nvme0n1p2")
    fake.link("dev/disk/by-id/nvme-H10-part2", "dev/nvme0n1p2")
    return fake


def problems(machine, **changes):
    use = DiskUse(frozenset({"/dev/nvme0n1p2"}), frozenset({"/", "/boot/efi"}))
    system = boot_checks.System(machine.root, use, {ESP_GUID}, True, enable.driver_partitions())
    return boot_checks.problems(dataclasses.replace(system, **changes))


def point_driver_at(machine, guid):
    partition = variables.Partition(1, 2048, 4096, UUID(guid))
    machine.variable("Driver0001", variables.load_option("TierCache", partition, "EFI/TierCacheDxe.efi"))


def test_a_ready_system_passes(machine):
    assert problems(machine) == []


def test_the_driver_must_have_run(machine):
    (problem,) = problems(machine, firmware_has_driver=False)
    assert "install-driver" in problem


def test_the_driver_must_be_on_another_disk(machine):
    machine.write("boot/efi/EFI/TierCacheDxe.efi", "MZ")
    point_driver_at(machine, ESP_GUID)
    (problem,) = problems(machine)
    assert "stored on the disk to be converted" in problem
    point_driver_at(machine, ESP_GUID.replace("1", "9"))
    assert problems(machine) == []


@pytest.mark.parametrize(
    ("file", "content", "phrase"),
    [
        ("boot/efi/EFI/systemd/drivers/TierCacheDxex64.efi", "MZ", "may come from"),
        ("boot/efi/EFI/debian/grubx64.efi", "MZ part_msdos", "--modules=part_gpt"),
        ("usr/sbin/grub-install", "\x7fELF", "divert-grub add"),
        ("boot/efi/EFI/Linux/unified.efi", "MZ", "cannot be checked"),
        ("etc/fstab", "/dev/nvme0n1p2 / ext4\n", "/etc/fstab names /dev/nvme0n1p2"),
        ("etc/crypttab", "root /dev/disk/by-id/nvme-H10-part2 none\r\n", "names /dev/disk/by-id/nvme-H10-part2"),
        ("proc/cmdline", "quiet root=/dev/nvme0n1p2 ro\n", "UUID="),
        ("boot/vmlinuz-6.12", "", "Kernel 6.12 has no initramfs"),
        ("boot/initrd.img-6.1", "", "cannot be listed"),
        ("boot/initrd.img-6.1", LISTING.replace("bcache.ko", "other.ko"), "lacks the bcache module"),
        ("boot/initrd.img-6.1", LISTING.replace("10-convert", "other"), "lacks 10-convert"),
        ("boot/efi/0123abcd/6.1/initrd.img-6.1", "init\n", "0123abcd/6.1/initrd.img-6.1 lacks tiercache-disk"),
    ],
)
def test_each_fault_is_named(machine, file, content, phrase):
    machine.write(file, content)
    (problem,) = problems(machine)
    assert phrase in problem


def test_a_module_may_be_built_in(machine):
    machine.write("boot/initrd.img-6.1", LISTING.replace("efivarfs.ko", "other.ko"))
    machine.write("lib/modules/6.1/modules.builtin", "kernel/fs/efivarfs/efivarfs.ko\n")
    assert problems(machine) == []


def test_unmounted_boot_partitions_are_not_taken_for_good_ones(machine):
    (machine.root / "boot").rename(machine.root / "elsewhere")
    assert [problem.partition(" was")[0] for problem in problems(machine)] == ["No boot loader", "No kernel"]
