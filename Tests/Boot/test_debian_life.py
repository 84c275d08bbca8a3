"""One Debian system, from a plain disk to a cached one and back, through firmware, shim and GRUB.

Each stage is a fixture that records what it saw.
"""

import base64
import re
import time
from types import SimpleNamespace

import pytest

from Support import gpt_disks, qmp
from Support.debian_guest import Debian, Shell, boot
from Support.debian_guest.disk import ROOT_UUID
from Support.debian_guest.report import REPORT, boot_to_root
from Support.initramfs_rig import CLEAN, STALE, qemu_write_cache
from Support.installed_debian import BCACHE, HOLD_DIRTY_DATA, WAIT_FOR_UNITS, Installed, backing_state
from Support.owned_machine import BACKING, CACHE, ENABLE
from tiercache import paths, process
from tiercache.dev.vm import Vm, kernels, new_image
from tiercache.dev.vm.machine import SERIAL_STEM
from tiercache.volume.sysfs import parse_amount

_MODULES = ["nvme", "ext4", "crc32c_generic", "bcache", "vfat", "nls_cp437", "nls_ascii", "efivarfs"]
_RULE = paths.source_root() / "Platform/Linux/Udev/72-tiercache-tuning.rules"
_TUNING = dict(re.findall(r'^ATTR\{bcache/(.*)\}="(\d+[kMG]?)"$', _RULE.read_text(), re.MULTILINE))
_CONTROLLER = f"/dev/$(basename $(readlink -f {BCACHE}/../device))"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """On a plain disk, with the next kernel ready in /root/next."""
    kernel = kernels.get("6.12")
    files = {f"/usr/lib/modules/{kernel.release}/kernel/{file.name}": file for file in kernel.module_files(_MODULES)}
    files |= {
        f"/usr/lib/modules/{kernel.release}/{file.name}": file
        for file in kernel.root.glob("lib/modules/*/modules.builtin*")
    }
    files |= {f"/root/next/{kernel.image.name}": kernel.image, f"/boot/config-{kernel.release}": "CONFIG_RD_ZSTD=y\n"}
    setup = f"""{REPORT}
        depmod {kernel.release}
        mkinitramfs -o /root/next/initrd.img-{kernel.release} {kernel.release}
        for name in vmlinuz initrd.img; do ln -s $name-{kernel.release} /root/next/$name; done
    """
    folder = tmp_path_factory.mktemp("life")
    installation = Debian(files=files, setup=setup).write_plain(folder / "backing.img")
    return Installed(new_image(folder / "cache.img", 512 << 20), folder / "backing.img", installation)


def with_variables(system, name):
    """A request waits in a UEFI variable for the next boot."""
    return system.machine(vars=system.backing.with_name(name))


@pytest.fixture(scope="module")
def converted(system):
    """The conversion is requested, and the next boot makes it."""
    seen = SimpleNamespace()
    with boot(with_variables(system, "enable.fd")) as shell:
        seen.plain_root = shell.run("findmnt -no SOURCE /").output
        shell.run(ENABLE)
        shell.power_off()
    seen.root, seen.console = boot_to_root(with_variables(system, "enable.fd"))
    return seen


def states_after_changes_through_sysfs(shell, system):
    """Each change makes the kernel write "clean". The service brings the mark back."""
    for change in ("writearound >cache_mode", "writethrough >cache_mode", "life >label"):
        shell.run(f"cd {BCACHE}; echo {change}; sleep 1")
        deadline = time.monotonic() + 300
        while backing_state(system.backing) != STALE and time.monotonic() < deadline:
            time.sleep(0.1)
        yield backing_state(system.backing)


@pytest.fixture(scope="module")
def first(system, converted):
    """The cache is empty. GRUB is installed again, the unit warms the cache, and the machine is shut down."""
    seen = SimpleNamespace()
    with boot(system.machine()) as shell:
        shell.run(WAIT_FOR_UNITS)
        shell.run("systemctl mask --runtime --now tiercache-refresh.service")
        seen.table = base64.b64decode(shell.run("base64 /sys/firmware/acpi/tables/UEFI").output)
        seen.tuning = shell.run(f"cd {BCACHE}; cat {' '.join(_TUNING)}").output.split()
        seen.hibernation = shell.run(
            "/lib/systemd/systemd-sleep hibernate || journalctl -o cat -u tiercache-no*"
        ).output
        seen.cold_pins = shell.json("tiercache pin --json /usr/lib/grub/x86_64-efi-signed sfdisk")["pins"]
        shell.run("grub-install --no-nvram --install-modules=normal --fonts= --locales=")
        shell.run("systemctl unmask --runtime tiercache-refresh.service; systemctl start tiercache-refresh.service")
        seen.status = shell.json("tiercache status --json")
        seen.root_ids = shell.run("/usr/lib/tiercache/initramfs/root-ids").output.split()
        seen.dirty_limit = shell.run(f"cat {BCACHE}/cache/internal/cutoff_writeback").output
        seen.states = [backing_state(system.backing), *states_after_changes_through_sysfs(shell, system)]
        seen.failed_units = shell.run("systemctl --failed --no-legend").output
        shell.run("echo 7 >/proc/sys/kernel/printk")
        shell.power_off()
        seen.shutdown = shell.vm.output
    seen.states.append(backing_state(system.backing))
    return seen


@pytest.fixture(scope="module")
def second(system, first):
    """The loader's reads are counted. The kernel is replaced in writeback mode, and the power is cut."""
    seen = SimpleNamespace()
    with Vm(system.machine(), time_limit=1800) as vm:
        vm.expect("grub: loaded")
        seen.loader, seen.loader_console = qmp.block_stats(vm), vm.output
        shell = Shell(vm)
        seen.loaded_bytes = int(shell.run("cat /boot/vmlinuz /boot/initrd.img | wc -c").output)
        seen.pins = shell.json("tiercache pin --refresh --json")["pins"]

        seen.write_cache = [qemu_write_cache(vm, "backing")]
        shell.run(f"systemctl stop tiercache.service\n{HOLD_DIRTY_DATA}")
        seen.write_cache.append(qemu_write_cache(vm, "backing"))
        shell.run(f"nvme set-feature {_CONTROLLER} -f 6 -v 1")
        seen.write_cache.append(qemu_write_cache(vm, "backing"))
        shell.run(f"nvme reset {_CONTROLLER}; udevadm settle")
        seen.write_cache.append(qemu_write_cache(vm, "backing"))
        seen.cutoff = shell.run(f"udevadm trigger --settle /dev/bcache0; cat {BCACHE}/sequential_cutoff").output

        # GRUB does not replay ext4's journal, and sync does not flush the metadata that it writes in place.
        shell.run("rm /boot/vmlinuz* /boot/initrd.img*; cp -P /root/next/* /boot; sync; sync; sync /dev/bcache0p2")
    return seen


@pytest.fixture(scope="module")
def third(system, second):
    """First without the cache, then with it. The way back is requested."""
    seen = SimpleNamespace()
    with Vm(system.machine(with_cache=False)) as vm:
        seen.refusal = vm.expect(r"TierCache: .*\n")[0]
    with boot(with_variables(system, "disable.fd")) as shell:
        seen.write_cache = [qemu_write_cache(shell.vm, "backing")]
        seen.release = shell.run("uname -r").output.strip()
        seen.console = shell.vm.output
        seen.status = shell.run("tiercache status").output
        seen.entry = shell.json("tiercache-disk hand-off")["volumes"][0]
        seen.state = shell.run(f"tiercache mode writethrough >/dev/null 2>&1; cat {BCACHE}/state").output
        seen.write_cache.append(qemu_write_cache(shell.vm, "backing"))
        shell.run(f"tiercache disable --cache {CACHE} --backing {BACKING} --yes")
        shell.power_off()
    return seen


def test_the_boot_after_the_request_moves_the_root_to_a_volume(converted):
    assert converted.plain_root.startswith("/dev/nvme")
    assert "TierCache: enable is done" in converted.console
    assert converted.root == "/dev/bcache0p2"


def test_iasl_accepts_the_table(first, tmp_path):
    (tmp_path / "table.dat").write_bytes(first.table)
    result = process.run(["iasl", "-d", "table.dat"], cwd=tmp_path)
    listing = (tmp_path / "table.dsl").read_text()
    assert "7C1E5B3A-9D42-4F68-B0A7-3E6D21C48F95" in listing
    assert not re.search(r"(?i)error|warning|incorrect|\*\*\*\*", result.stdout + result.stderr + listing)


def test_status_agrees_with_firmware_on_the_drives(first):
    (volume,), (entry,) = first.status["volumes"], first.status["firmware"]["volumes"]
    assert (volume["mode"], volume["state"], volume["warnings"]) == ("writethrough", "clean", [])
    assert entry["backing"]["uuid"] == volume["uuid"]
    for half in ("cache", "backing"):
        assert [entry[half][key] for key in ("serial", "size")] == [volume[half][key] for key in ("serial", "size")]
        assert volume[half]["wear_percent"] == 0
    assert first.failed_units == ""


def test_a_new_initramfs_would_know_what_the_root_is_on(first):
    assert {f"UUID={ROOT_UUID}", f"SERIAL={SERIAL_STEM}-1"} < set(first.root_ids)


def test_the_tuning_is_applied(first):
    assert _TUNING
    assert list(map(parse_amount, first.tuning)) == list(map(parse_amount, _TUNING.values()))


def test_hibernation_is_refused_with_the_reason(first):
    assert "disabled by configuration" in first.hibernation
    assert "can corrupt the volume" in first.hibernation
    assert first.status["hibernation_blocked"]


def test_shutdown_closes_the_volume_without_waiting(first):
    assert "Timeout waiting for devices to be closed" not in first.shutdown
    assert "bcache0 stopped" in first.shutdown


def test_the_slow_drive_is_marked_stale_until_an_orderly_stop(first):
    assert first.states == [STALE, STALE, STALE, STALE, CLEAN]


def test_writeback_modes_settings_reach_the_kernel_and_outlast_udev(first, second):
    assert (first.dirty_limit, second.cutoff) == ("70\n", "0.0k\n")


def test_the_second_boots_loader_reads_from_the_fast_drive(first, second):
    slow = second.loader["backing"]["rd_bytes"]
    print(f"loaded {second.loaded_bytes}, slow drive {slow}, fast drive {second.loader['cache']['rd_bytes']}")
    assert second.loader["cache"]["rd_bytes"] > second.loaded_bytes
    assert first.status["firmware"]["volumes"][0]["slow_ranges"]
    assert slow <= second.loaded_bytes // 100
    assert re.findall(r"error: (?!no suitable video).*", second.loader_console) == []


def test_pins_are_warm_after_a_reboot(first, second):
    cold, warm = first.cold_pins[0], second.pins[0]
    assert cold["fast_bytes"] < cold["bytes"] // 10
    assert warm["fast_bytes"] > warm["bytes"] * 0.9 > 4_000_000
    assert second.pins[1]["files"] > 3


def test_the_write_cache_follows_the_mode_and_survives_a_controller_reset(second, third):
    assert second.write_cache == [True, False, True, False]
    assert (third.write_cache, third.state) == ([False, True], "clean\n")


def test_a_dirty_system_without_its_cache_explains_itself(third):
    assert "the newest data is only in the cache. Reconnect the fast drive" in third.refusal


def test_the_new_kernel_boots_after_a_power_cut_and_status_shows_the_reconstruction(third):
    print(third.status)
    assert third.release == kernels.get("6.12").release
    assert third.entry["dirty_bytes"] > kernels.get("6.12").image.stat().st_size
    figures = re.search(r"TierCache: .*(replayed \d+ journal keys?, checked \d+ nodes?)", third.console)[1]
    assert figures in third.status


def test_it_goes_back_to_a_plain_disk_with_the_kernel_that_only_the_cache_had(system, third, tmp_path):
    root, console = boot_to_root(with_variables(system, "disable.fd"))
    assert "TierCache: disable is done" in console
    assert root.startswith("/dev/nvme")
    file_system = f"{system.backing}?offset={gpt_disks.table(system.backing, 512).partitions[1][1]}"
    process.run(["e2fsck", "-fn", file_system])
    kernel = kernels.get("6.12").image
    process.run(["debugfs", "-R", f"dump /boot/{kernel.name} {tmp_path}/vmlinuz", file_system])
    assert (tmp_path / "vmlinuz").read_bytes() == kernel.read_bytes()
