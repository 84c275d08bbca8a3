"""A real Debian turns its own cache on and off, through shim, GRUB and its own initramfs."""

import hashlib
import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from Support import gpt_disks, power_cuts
from Support.debian_guest import Debian, boot
from Support.debian_guest.report import REPORT, boot_to_root
from Support.gpt_disks import MIB
from Support.power_cuts import Bench
from Support.stock_firmware import STOCK
from tiercache import process
from tiercache.dev import firmware
from tiercache.dev.vm import Drive, Machine, module, new_image
from tiercache.dev.vm.machine import SERIAL_STEM

pytestmark = pytest.mark.soak

PAIR = f"--cache /dev/disk/by-id/nvme-*{SERIAL_STEM}-2 --backing /dev/disk/by-id/nvme-*{SERIAL_STEM}-1"
IDENTITY = "cat /etc/fstab; efibootmgr -v | grep 'debian'; lsblk -no PARTUUID,UUID $(findmnt -no SOURCE /)"


@dataclass(frozen=True)
class Computer:
    folder: Path

    @property
    def cache(self):
        return self.folder / "cache"

    @property
    def backing(self):
        return self.folder / "backing"

    def machine(self, ovmf=None):
        drives = module(self.cache, self.backing, boot=True)
        return Machine(drives, firmware=ovmf or firmware.ovmf("RELEASE"), vars=self.folder / "vars")

    def copy(self, folder):
        shutil.rmtree(folder, ignore_errors=True)
        process.run(["cp", "-r", "--sparse=always", self.folder, folder])
        return Computer(folder)

    def partition_sums(self, table):
        sums = []
        for _, start, end, _ in table.partitions:
            digest = hashlib.md5()
            for offset in range(start, end, 16 * MIB):
                digest.update(gpt_disks.read(self.backing, offset, min(16 * MIB, end - offset)))
            sums.append(digest.hexdigest())
        return sums

    def file_sums(self):
        """Every file of the root file system of a plain disk."""
        root = f"{self.backing}?offset={gpt_disks.table(self.backing, 512).partitions[1][1]}"
        process.run(["e2fsck", "-fn", root])
        tree = self.folder / "tree"
        tree.mkdir()
        process.run(["debugfs", "-R", f"rdump / {tree}", root])
        files = (file for file in tree.rglob("*") if not file.is_symlink() and file.is_file())
        sums = {str(file.relative_to(tree)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        shutil.rmtree(tree)
        return sums


@dataclass(frozen=True)
class Story:
    """One system's life up to its request to disable, with a copy of it at each request."""

    requested: dict[str, Computer]
    identity: str
    files: dict[str, str]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("convert")
    computer = Computer(folder / "computer")
    computer.folder.mkdir()
    # fsck would stamp the root's superblock, and no partition byte may change.
    Debian(setup=REPORT, append="fsck.mode=skip").write_plain(computer.backing)
    new_image(computer.cache, 256 * MIB)
    with boot(computer.machine()) as shell:
        disk = shell.run("lsblk -no PKNAME $(findmnt -no SOURCE /)").output.strip()
        shell.run(f"efibootmgr -c -d /dev/{disk} -p 1 -L debian -l '\\EFI\\debian\\shimx64.efi'")
        identity = shell.run(IDENTITY).output
        assert shell.json("tiercache scan --json")["proposal"]["backing"] == f"/dev/{disk}"
        refusal = shell.run(f"touch /boot/vmlinuz-0; tiercache enable {PAIR} --yes; rm /boot/vmlinuz-0", check=False)
        assert "Kernel 0 has no initramfs" in refusal.output
        output = shell.run(f"rm /boot/vmlinuz-0; echo yes | tiercache enable {PAIR}").output
        print(output)
        assert "tiercache rescue-image" in output
        assert "The request is stored" in output
        shell.power_off()
    to_enable, files = computer.copy(folder / "to-enable"), computer.file_sums()

    with boot(computer.machine()) as shell:
        assert "TierCache: enable is done" in shell.vm.output
        assert (
            shell.run("findmnt -no SOURCE /; cat /sys/block/bcache0/bcache/state").output == "/dev/bcache0p2\nclean\n"
        )
        shell.power_off()
    with boot(computer.machine()) as shell:
        assert "was requested" not in shell.vm.output
        assert shell.json("tiercache-disk hand-off")["volumes"][0]["verdict"] == "cached"
        assert shell.run(IDENTITY).output == identity
        shell.run("tiercache mode writeback; echo 0 >/sys/block/bcache0/bcache/writeback_running")
        files["work"] = shell.run("head -c 3000000 /dev/urandom >/work; sync; sha256sum /work").output.split()[0]
        print(shell.run(f"tiercache disable {PAIR} --yes").output)
        shell.power_off()
    assert Bench(computer.cache, computer.backing, 512).look().state == "dirty"
    return Story({"enable": to_enable, "disable": computer}, identity, files)


def test_back_to_stock_firmware_with_every_file_intact(story, tmp_path):
    computer = story.requested["disable"].copy(tmp_path / "computer")
    with boot(computer.machine()) as shell:
        assert "TierCache: disable is done" in shell.vm.output
        assert shell.run("findmnt -no SOURCE /").output.startswith("/dev/nvme")
        shell.power_off()
    with boot(computer.machine(STOCK)) as shell:
        assert "TierCache" not in shell.vm.output
        assert shell.run(IDENTITY).output == story.identity
        shell.power_off()
    files = computer.file_sums()
    changed = [name for name, digest in story.files.items() if files.get(name) != digest]
    print(f"{len(story.files)} files; changed: {changed}")
    assert len(story.files) > 1000
    assert [name for name in changed if not name.startswith("var/log/")] == []


def test_a_data_disk_is_converted_while_udev_watches(story, tmp_path):
    script = """
    pair="--cache /dev/disk/by-id/nvme-*fast --backing /dev/disk/by-id/nvme-*slow --yes"
    part=/dev/disk/by-partlabel/data
    before=$(md5sum <$part)
    echo "$(readlink -f $part) /srv ext4 noauto" >>/etc/fstab
    tiercache enable $pair --skip-boot-checks 2>&1 | grep "/etc/fstab names /dev/nvme"
    sed -i '$d' /etc/fstab
    for _ in 1 2; do
      tiercache enable $pair
      until readlink $part | grep bcache; do sleep 1; done
      udevadm settle
      [ "$(md5sum <$part)" = "$before" ]
      tiercache disable $pair
      until readlink $part | grep nvme; do sleep 1; done
      udevadm settle
    done
    """
    slow, fast = gpt_disks.make_disk(tmp_path / "slow"), new_image(tmp_path / "fast", 32 * MIB)
    process.run(["sgdisk", "--change-name=26:data", slow])
    before = slow.read_bytes()
    machine = story.requested["enable"].copy(tmp_path / "computer").machine()
    with boot(replace(machine, drives=[*machine.drives, Drive("slow", slow), Drive("fast", fast)])) as shell:
        assert shell.run(script).output.count("Done.") == 4
    assert slow.read_bytes() == before


def distinct_states(computer, job):
    """One state of each kind that a cut can leave, and what the job makes of the partitions."""
    bench = Bench(computer.cache, computer.backing, 512)
    # How much of the erased cache is left makes no difference to a boot, and there are many blocks of it.
    requests = [each for each in bench.finish(job) if each.device != power_cuts.CACHE or each.offset < MIB]
    end = bench.look()
    table = end.inner or end.outer
    sums = computer.partition_sums(table)
    bench.reset()
    kinds = defaultdict(list)
    for state in power_cuts.states(requests):
        bench.apply(state)
        kinds[bench.look()].append(state)
        bench.reset()
    return {look: states[len(states) // 2] for look, states in kinds.items()}, table, sums


@pytest.mark.parametrize("job", ["enable", "disable"])
def test_every_intermediate_state_boots_and_finishes_unaided(story, tmp_path, job):
    states, table, sums = distinct_states(story.requested[job].copy(tmp_path / "computer"), job)
    assert len(states) >= 8

    def cut(state):
        computer = story.requested[job].copy(tmp_path / "computer")
        bench = Bench(computer.cache, computer.backing, 512)
        bench.apply(state)
        return computer, bench

    for look, state in states.items():
        print(look.name(), flush=True)
        computer, bench = cut(state)
        root, console = boot_to_root(computer.machine())
        assert f"TierCache: {job} is done" in console
        if job == "enable":
            assert root == "/dev/bcache0p2"
            assert bench.look() == ("stale", "paired", False, None, None, True, table, table)
        else:
            assert root.startswith("/dev/nvme")
            assert bench.look() == (None, "absent", True, table, table, False, None, None)
        assert computer.partition_sums(table) == sums

        if look.state and look.outer_mbr:
            print("  and on stock firmware, which repairs the table over the superblock", flush=True)
            computer, bench = cut(state)
            assert boot_to_root(computer.machine(STOCK))[0].startswith("/dev/nvme")
            assert bench.look()[:5] == (None, "absent", True, table, table)
            assert computer.partition_sums(table) == sums
