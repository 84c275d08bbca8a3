"""The checks on the running machine, against fake trees."""

import pytest

from Support.fake_host import FakeHost
from tiercache.errors import TierCacheError
from tiercache.system import boot_guard, devices, host, mounts


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return FakeHost(tmp_path, monkeypatch)


def test_a_cached_data_disk_does_not_count(machine):
    machine.mount("/srv", machine.block("bcache0"))
    assert not host.boots_from_volume()


@pytest.mark.parametrize("layout", ["partition", "LVM on LUKS", "btrfs", "ESP only", "untraceable"])
def test_finds_a_volume_under_the_system(machine, layout):
    machine.block("bcache0")
    partition = machine.block("bcache0/bcache0p2")
    if layout == "LVM on LUKS":
        machine.mount("/", machine.block("dm-1", on=machine.block("dm-0", on=partition)))
    elif layout == "untraceable":
        machine.mount("/", "pool", number="0:30")
    else:
        machine.mount("/boot/efi" if layout == "ESP only" else "/", partition, "0:30" if layout == "btrfs" else None)
    with pytest.raises(TierCacheError, match="tiercache disable"):
        host.require_uncached_root("this")


def test_boot_guard_must_be_known_to_be_off(machine):
    with pytest.raises(TierCacheError, match="modprobe msr"):
        boot_guard.require_not_enforced()
    machine.boot_guard_register(0x3_0000_006D)
    with pytest.raises(TierCacheError, match="enforces Boot Guard"):
        boot_guard.require_not_enforced()
    machine.boot_guard_register(0x1_0000_0000)
    boot_guard.require_not_enforced()
    machine.write("proc/cpuinfo", "vendor_id\t: AuthenticAMD\n")
    assert boot_guard.state() is boot_guard.BootGuard.UNKNOWN


def test_odd_mount_points_are_read_as_they_are(machine):
    machine.mount(r"/mnt/a\040b\011c\134d\012é\042", "sda2")
    assert mounts.current()['/mnt/a b\tc\\d\né"'].devices == (devices.Device("sda2"),)


def test_every_member_of_a_btrfs_root_counts(machine):
    machine.block("bcache0")
    for member in ("sda2", machine.block("bcache0/bcache0p1")):
        machine.link(f"sys/fs/btrfs/1234/devices/{member}", f"sys/class/block/{member}")
    assert host.boots_from_volume()
