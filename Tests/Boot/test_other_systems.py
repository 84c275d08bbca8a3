"""Each kind of system is converted, gets a new kernel, restarts warm, loses power and goes back."""

import re

import pytest

from Support import other_systems, qmp
from Support.debian_guest import boot
from Support.initramfs_rig import CLEAN
from Support.installed_debian import HOLD_DIRTY_DATA, WAIT_FOR_UNITS, backing_state, firmware_entry
from Support.owned_machine import BACKING, CACHE
from tiercache.dev import firmware
from tiercache.dev.vm import Machine, module, new_image

pytestmark = pytest.mark.soak

PAIR = f"--cache {CACHE} --backing {BACKING} --yes"
UNDER_ROOT = "lsblk --inverse --raw --noheadings --output NAME $(findmnt -nvo SOURCE /)"
NEW_KERNEL = "cp /new/boot/* /boot; mv /new/modules/* /lib/modules; depmod $kernel"
# Older than the cache. If a write passes by, the next start replays its key over what later reads have cached.
READ_WARM = "dd if=/home/before of=/dev/null bs=64k iflag=direct"
STOP_SERVICES = "systemctl stop tiercache.service tiercache-refresh.service"
CHECK_FILES = "md5sum --quiet -c /sums"


def write(name):
    return f"head -c 3M /dev/urandom >/home/{name}; md5sum /home/{name} >>/sums; sync"


def assert_reads_from_the_cache(shell):
    before = qmp.block_stats(shell.vm)["backing"]["rd_bytes"]
    shell.run(READ_WARM)
    assert qmp.block_stats(shell.vm)["backing"]["rd_bytes"] - before < 1 << 20


def assert_an_outdated_unified_image_is_refused(shell):
    shell.run(f"cp {other_systems.OUTDATED_IMAGE} /boot/efi/EFI/Linux")
    refusal = shell.run(f"tiercache enable {PAIR}", check=False)
    assert refusal.exit_code != 0
    assert re.findall(r"(\S+)\s+lacks", refusal.output) == ["/boot/efi/EFI/Linux/outdated.efi"]
    shell.run("rm /boot/efi/EFI/Linux/outdated.efi")


@pytest.mark.parametrize(
    "kind",
    [
        "btrfs_with_newest_dracut",
        "unified_images_then_asynchronous_bcache",
        "both_dracuts_without_systemd",
        "lvm_on_luks",
    ],
)
def test_a_whole_life(tmp_path, kind):
    system = getattr(other_systems, kind)()
    backing = tmp_path / "backing.img"
    system.debian.write_plain(backing)
    drives = module(new_image(tmp_path / "cache.img", 512 << 20), backing, boot=True)
    machine = Machine(drives, firmware=firmware.ovmf("RELEASE"), vars=tmp_path / "vars.fd", memory_mib=1024)

    with boot(machine) as shell:
        assert "bcache" not in shell.run(UNDER_ROOT).output
        if system.debian.systemd_boot:
            assert_an_outdated_unified_image_is_refused(shell)
        shell.run(f"{write('before')}; tiercache enable {PAIR}")
        shell.power_off()

    with boot(machine) as shell:
        assert "TierCache: enable is done" in shell.vm.output
        assert "bcache0" in shell.run(UNDER_ROOT).output
        shell.run(system.proof)
        shell.run(f"{WAIT_FOR_UNITS}; kernel={system.new_kernel}; {NEW_KERNEL}; {system.update}")
        esp = shell.run("findmnt -no PARTUUID /boot/efi").output.strip()
        options = re.findall(r"(?:debian|Linux Boot Manager)\s.*GPT,([-\w]+),", shell.run("efibootmgr -v").output)
        assert options == ([esp] if re.search("grub-install|bootctl install", system.update) else [])
        # A busy cache lets some requests pass by, so one read may not be enough.
        shell.run(f"{STOP_SERVICES}; {write('after')}; for _ in 1 2 3; do {READ_WARM}; sleep 1; done")
        assert_reads_from_the_cache(shell)
        shell.power_off()
    assert backing_state(backing) == CLEAN

    with boot(machine) as shell:
        assert shell.run(f"{WAIT_FOR_UNITS}; uname -r").output.strip() == system.new_kernel
        shell.run(system.new_proof)
        assert firmware_entry(shell)["verdict"] == "cached"
        # The first read may fetch dd, and the second could hide a cold cache.
        shell.run(f"{STOP_SERVICES}; dd --version; ls -l /home")
        assert_reads_from_the_cache(shell)
        shell.run(f"{HOLD_DIRTY_DATA}\n{write('dirty')}")

    with boot(machine) as shell:
        assert firmware_entry(shell)["dirty_bytes"] >= 3 << 20
        shell.run(f"{CHECK_FILES}; tiercache disable {PAIR}")
        shell.power_off()

    with boot(machine) as shell:
        assert "TierCache: disable is done" in shell.vm.output
        assert "bcache" not in shell.run(UNDER_ROOT).output
        assert shell.run(f"{CHECK_FILES}; wc -l </sums").output == "3\n"
