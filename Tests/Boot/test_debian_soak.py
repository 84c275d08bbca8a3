"""Real Debian on bad days, with the other initramfs generator, encrypted, and across a GRUB upgrade."""

import dataclasses
import re
import time

import pytest

from Support import other_systems, qmp
from Support.debian_guest import Debian, Shell, boot
from Support.guest import Guest
from Support.initramfs_rig import CLEAN, STALE, qemu_write_cache
from Support.installed_debian import BCACHE, WAIT_FOR_UNITS, Installed, backing_state, firmware_entry
from tiercache import process
from tiercache.dev.vm import Drive, Vm, module, new_image
from tiercache.system import disktool

pytestmark = pytest.mark.soak

STOPPED = "the root file system is on a volume that cannot start"


def attach_and_warm(system):
    """Stands in for a first boot: afterwards the cache holds the first 64 MiB of the volume."""
    script = f"""
        for half in cache backing; do echo /dev/disk/$half >/sys/fs/bcache/register; done
        for knob in sequential_cutoff cache/congested_read_threshold_us cache/congested_write_threshold_us; do
          echo 0 >{BCACHE}/$knob
        done
        dd if=/dev/bcache0 of=/dev/null bs=64k count=1024 iflag=direct
        echo 1 >{BCACHE}/cache/stop
        while [ -e /sys/block/nvme0n1/bcache ] || [ -e /sys/block/nvme1n1/bcache ]; do sleep 0.1; done
    """
    Guest(script).run(module(system.cache, system.backing))
    return system


def with_cache_on_sata(machine):
    """Firmware has a driver for that, and the guest's initramfs has none."""
    backing, cache = machine.drives
    return dataclasses.replace(machine, drives=[backing, dataclasses.replace(cache, bus="sata")])


def test_a_writethrough_system_survives_losing_and_regaining_its_cache(tmp_path):
    system = attach_and_warm(Installed.at(tmp_path, Debian()))
    with boot(system.machine(with_cache=False)) as shell:
        assert "login:" in shell.vm.output
        assert firmware_entry(shell)["verdict"] == "degraded"
        status = shell.run("tiercache status").output
        assert "No cache is attached" in status
        assert "NOT RUNNING" not in status
        # The cache still holds the old ESP, and the old superblock and inodes of the root.
        sums = shell.run("head -c 1M /dev/urandom | tee /boot/efi/new >/new; sync; md5sum /new /boot/efi/new").output
    assert backing_state(system.backing) == STALE

    with Vm(system.machine(), time_limit=1800) as vm:
        vm.expect("grub: loaded")
        deadline = time.monotonic() + 1500
        # The kernel's "clean" stands only for a moment. If that is missed, the cut comes later.
        while backing_state(system.backing) != CLEAN and "debian: ready" not in vm.output:
            assert time.monotonic() < deadline, vm.output
            time.sleep(0.002)

    with boot(system.machine()) as shell:
        print("after the reset:", firmware_entry(shell)["message"])
        assert shell.run("md5sum /new /boot/efi/new").output == sums
        assert shell.run(f"cat {BCACHE}/state {BCACHE}/cache/congested_read_threshold_us").output == "clean\n0\n"


def test_the_root_boots_with_dracut(tmp_path):
    system = attach_and_warm(Installed.at(tmp_path, Debian(initramfs="dracut"), writeback=True))
    with boot(system.machine()) as shell:
        assert not qemu_write_cache(shell.vm, "backing")
        assert shell.run("ls /run/tiercache/initqueue-done; findmnt -no SOURCE /").output.endswith("/dev/bcache0p2\n")
        assert firmware_entry(shell)["verdict"] == "cached"
        shell.run(WAIT_FOR_UNITS, timeout=300)


@pytest.mark.parametrize("generator", ["initramfs-tools", "dracut"])
def test_a_restart_leaves_the_root_and_a_data_volume_warm(tmp_path, generator):
    system = Installed.at(tmp_path, Debian(initramfs=generator, append="tiercache.wait=0"))
    fast, slow = new_image(tmp_path / "fast", 64 << 20), new_image(tmp_path / "slow", 128 << 20)
    disktool.run(["create", "--cache", fast, "--backing", slow])
    process.run(["mke2fs", "-qF", "-t", "ext4", "-L", "data", "-E", f"offset={512 << 10}", slow, "100M"])
    # The initramfs has no driver for this bus, so udev starts the volume later.
    data = [Drive("fast", fast, "virtio"), Drive("slow", slow, "virtio")]
    machine = system.machine()
    machine = dataclasses.replace(machine, drives=[*machine.drives, *data])
    mount = "until [ -e /dev/disk/by-label/data ]; do sleep 1; done; mount /dev/disk/by-label/data /srv"

    with boot(machine) as shell:
        shell.run(f"{WAIT_FOR_UNITS}; {mount}; head -c 3M /dev/urandom >/srv/file; sync")
        shell.run("tiercache pin /srv/file; tiercache unpin /srv/file")
        names = shell.run("ls /dev/bcache/by-uuid").output
        assert (backing_state(system.backing), backing_state(slow), len(names.split())) == (STALE, STALE, 2)
        shell.power_off()
    assert (backing_state(system.backing), backing_state(slow)) == (CLEAN, CLEAN)

    with boot(machine) as shell:
        root, _ = sorted(shell.json("tiercache-disk hand-off")["volumes"], key=lambda each: -each["cache_bytes_read"])
        assert root["backing_bytes_read"] <= root["cache_bytes_read"] // 15
        shell.run(f"{WAIT_FOR_UNITS}; {mount}")
        before = qmp.block_stats(shell.vm)["slow"]["rd_bytes"]
        shell.run("dd if=/srv/file of=/dev/null bs=64k iflag=direct")
        assert qmp.block_stats(shell.vm)["slow"]["rd_bytes"] - before < (3 << 20) // 100
        assert shell.run("ls /dev/bcache/by-uuid").output == names
        if generator == "dracut":
            # As LVM or LUKS would, which makes dracut shut down from its own image.
            shell.run("mkdir -p /run/initramfs; touch /run/initramfs/.need_shutdown; systemctl start dracut-shutdown")
        shell.vm.send("systemctl reboot\n")
        shell.vm.wait()
        assert ("dracut" in shell.vm.output.rpartition("debian: end")[2]) == (generator == "dracut")
    assert (backing_state(system.backing), backing_state(slow)) == (CLEAN, CLEAN)


@pytest.mark.parametrize("version", ["own", "newest"])
def test_dracut_stops_with_the_way_out_and_that_works(tmp_path, version):
    debian = Debian(initramfs="dracut", append="rd.shell")
    if version == "newest":
        # Its root account is locked.
        debian = other_systems.dracut(version, systemd=True, append="SYSTEMD_SULOGIN_FORCE=1")
    system = attach_and_warm(Installed.at(tmp_path, debian))
    with Vm(with_cache_on_sata(system.machine()), time_limit=1800) as vm:
        way_out = vm.expect(r"does not see the cache drive .* run '(tiercache-disk .*)'", fail="debian: ready")[1]
        vm.expect(STOPPED)
        vm.expect("restart with SYSTEMD_SULOGIN_FORCE=1 ")
        if vm.expect(r"(Press Enter for)|# $", fail="Cannot open access")[1]:
            vm.send("\n")
            vm.expect(r"# $")
        vm.send(f"{way_out}; exit\n")
        # The root has the cache's driver, so the cache may be back by now, but never under the old UUID.
        shell = Shell(vm)
        assert shell.run("findmnt -no SOURCE /").output == "/dev/bcache0p2\n"
        assert shell.run(f"cat {BCACHE}/backing_dev_uuid").output.strip() != firmware_entry(shell)["backing"]["uuid"]


def test_an_encrypted_root_boots_and_is_recognised_when_it_cannot(tmp_path):
    system = attach_and_warm(Installed.at(tmp_path, Debian(luks=True, append="tiercache.wait=2")))
    with Vm(with_cache_on_sata(system.machine()), time_limit=1800) as vm:
        vm.expect(STOPPED, fail="Waiting for encrypted|debian: ready")
        vm.expect(r"does not see the cache drive(?s:.*)\(initramfs\) ")
    with boot(system.machine()) as shell:
        assert shell.run("lsblk -snro TYPE /dev/mapper/root").output.split()[:3] == ["crypt", "part", "disk"]
        assert firmware_entry(shell)["verdict"] == "cached"
        (pin,) = shell.json("tiercache pin --json /usr/bin/perl")["pins"]
        assert (pin["problem"], pin["files"] > 1) == (None, True)

        shell.run(WAIT_FOR_UNITS)
        shell.power_off()
    assert backing_state(system.backing) == CLEAN


def test_suspend_a_grub_upgrade_and_then_a_machine_without_acpi(tmp_path):
    system = Installed.at(tmp_path, Debian(), writeback=True)
    variables = tmp_path / "vars.fd"
    with boot(system.machine(vars=variables)) as shell:
        controller = f"/dev/$(basename $(readlink -f {BCACHE}/../device))"
        shell.run(f"{WAIT_FOR_UNITS}; udevadm settle; systemctl stop tiercache.service")
        shell.run(f"nvme set-feature {controller} -f 6 -v 1")
        assert qemu_write_cache(shell.vm, "backing")
        # The kernel's own test mode suspends the drives, and wakes without an alarm clock.
        shell.run(
            "echo devices >/sys/power/pm_test; echo s2idle >/sys/power/mem_sleep; systemctl start systemd-suspend"
        )
        assert "suspend exit" in shell.run("dmesg").output
        assert not qemu_write_cache(shell.vm, "backing")
        assert shell.run(f"cat {BCACHE}/writeback_running").output == "1\n"

        # What the package's own upgrade script runs, on a system without the signed build, which has every module.
        shell.run("rm -r /usr/lib/grub/x86_64-efi-signed /boot/efi/EFI/BOOT /boot/grub/grub.cfg")
        shell.run("mkdir /boot/grub/x86_64-efi; touch /boot/grub/x86_64-efi/core.efi /boot/grub/grub.cfg")
        print(shell.run("dpkg-reconfigure grub-efi-amd64; efibootmgr -v; sync").output)
        shell.run("cmp /boot/grub/x86_64-efi/core.efi /boot/efi/EFI/debian/grubx64.efi")

    # Without ACPI, Linux would take the slots for hot-plug ones and switch them off.
    no_acpi = ["-machine", "acpi=off", "-global", "pcie-root-port.hotplug=off"]
    with boot(system.machine(vars=variables, extra_args=no_acpi)) as shell:
        assert re.search(r'starting Boot\w+ "debian"', shell.vm.output)
        assert shell.run("findmnt -no SOURCE /").output == "/dev/bcache0p2\n"
        print(shell.run("ls /sys/firmware/acpi/tables; tiercache status", check=False).output)
        assert not qemu_write_cache(shell.vm, "backing")
