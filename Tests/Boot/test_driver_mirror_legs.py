"""The driver leaves the legs of md arrays alone, and still takes members that have an array inside."""

import re
import shutil
from pathlib import Path

import pytest

from Support import gpt_disks, layered, volume_shell
from Support.gpt_disks import BCACHE_MAGIC, DATA_OFFSET, MIB, SUPERBLOCK
from Support.guest import Guest
from Support.volume_shell import both_builds
from tiercache import process
from tiercache.dev import cache
from tiercache.dev.vm import Drive, kernels, new_image

MD_MAGIC = bytes.fromhex("fc4e2ba9")
# No multiple of 64 KiB, as on real drives. That puts the last partition's md superblock where a leg's would be.
SIZE = 8 * MIB + 24 * 1024
SMALLER = {"new-smaller": 6 * MIB, "old-smaller": 6 * MIB, "old-tight-smaller": 8 * MIB - DATA_OFFSET}

LEGS = ["new", "new-smaller", "new-cache", "old", "old-smaller", "old-tight", "old-linear"]
MEMBERS = ["whole-new", "whole-old", "whole-old-gpt", "last-mbr-new", "last-mbr-old", "last-gpt-old"]

SCRIPT = """
array() {
  metadata=$1 level=$2; shift 2
  mdadm --create /dev/md0 --run --assume-clean --metadata=$metadata --level=$level --raid-devices=2 "$@"
}
stop() { sync; mdadm --stop /dev/md0; }
backing() { make-bcache --data-offset 1024 -B $1; }
on_array() { array "$@"; backing /dev/md0; stop; }
in_volume() {
  backing $1
  echo $1 >/sys/fs/bcache/register
  wait_for /dev/bcache0$3
  array $2 1 /dev/bcache0$3 missing $4
  stop
  echo 1 >/sys/block/bcache0/bcache/stop
  while [ -e /sys/block/bcache0 ]; do sleep 0.1; done
}
cd /dev/disk
on_array 1.0 1 ./new ./new-smaller
on_array 0.90 1 ./old ./old-smaller
on_array 0.90 1 ./old-tight ./old-tight-smaller
on_array 0.90 linear ./old-linear ./old-linear-2
array 1.0 1 ./new-cache missing; make-bcache --bucket 8k -C /dev/md0; stop
in_volume $PWD/whole-new 1.0
in_volume $PWD/whole-old 0.90
in_volume $PWD/whole-old-gpt 0.90 "" --size=7168
in_volume $PWD/last-mbr-new 1.0 p1
in_volume $PWD/last-mbr-old 0.90 p1
in_volume $PWD/last-gpt-old 0.90 p1
"""


def empty_disk(folder, label, size):
    """The bytes of a disk whose one partition reaches as far as the table allows."""
    image = new_image(folder / "table", size)
    process.run(
        ["sfdisk", "-q", image],
        input=f"label: {label}\nstart=2048, size={size // 512 - 2048 - 33 * (label == 'gpt')}\n",
    )
    return image.read_bytes()


def make_images(folder):
    drives = []
    for name in sorted({*LEGS, *MEMBERS, *SMALLER, "old-linear-2"}):
        image = new_image(folder / name, SMALLER.get(name, SIZE))
        # A real drive's device number is what tells this leg from an array on the whole volume.
        drives.append(Drive(name, image, "nvme" if name == "old-tight" else "virtio"))
        if name.startswith("last-"):
            gpt_disks.patch(
                image, DATA_OFFSET, empty_disk(folder, "gpt" if "gpt" in name else "dos", SIZE - DATA_OFFSET)
            )
    Guest(SCRIPT, modules=["bcache", "linear", "raid1"], programs=["make-bcache", "mdadm"]).run(drives)
    for name, volume_size in [
        ("old", 6 * MIB - 65536 - DATA_OFFSET),
        ("old-linear", 15 * MIB - DATA_OFFSET),
        ("whole-old-gpt", 7 * MIB),
    ]:
        gpt_disks.patch(folder / name, DATA_OFFSET, empty_disk(folder, "gpt", volume_size)[:SUPERBLOCK])


def attach(names, folder):
    """Drives that look alike: a bcache superblock at the start, and one of md's where a leg would have it."""
    made = cache.cached("md-arrays", [Path(__file__), kernels.get().release], make_images)
    drives = []
    for name in names:
        data = Path(shutil.copyfile(made / name, folder / name)).read_bytes()
        place = len(data) // 65536 * 65536 - 65536 if "old" in name else len(data) - 8192
        assert (data[SUPERBLOCK + 24 :][:16], data[place:][:4]) == (BCACHE_MAGIC, MD_MAGIC), name
        drives.append(Drive(name, folder / name))
    return drives


def legs_named(shell):
    pattern = r"QEMU NVMe Ctrl \((.*)\) is part of an md RAID array; left untouched\. .*"
    return sorted(re.fullmatch(pattern, line)[1] for line in shell.messages())


@both_builds
def test_legs_are_no_members(tmp_path, target):
    with volume_shell.start(attach(LEGS, tmp_path), target) as shell:
        assert legs_named(shell) == sorted(LEGS)
        assert shell.volumes() == []
        assert shell.verdicts() == []
        assert shell.writes() == 0


def test_linux_starts_the_volume_on_the_array(tmp_path):
    legs = attach(["new"], tmp_path)
    script = """
    mdadm --assemble --run /dev/md0 /dev/disk/new
    echo /dev/md0 >/sys/fs/bcache/register
    wait_for /dev/bcache0
    echo written by Linux | dd of=/dev/bcache0 conv=fsync
    """
    Guest(script, modules=["bcache", "raid1"], programs=["mdadm"]).run(legs)
    assert gpt_disks.read(legs[0].path, DATA_OFFSET, 16) == b"written by Linux"


@both_builds
def test_an_array_inside_the_volume_makes_no_leg(tmp_path, target):
    drives = attach(MEMBERS, tmp_path)
    # A cache can hold a copy of such a superblock anywhere.
    holder = layered.copy("dirty", tmp_path).cache
    gpt_disks.patch(holder, -65536, gpt_disks.read(tmp_path / "whole-old", 8 * MIB - 65536, 4096))
    with volume_shell.start([*drives, Drive("holder", holder)], target) as shell:
        assert [volume.access for volume in shell.volumes()] == ["rw"] * len(MEMBERS)
        assert sorted(shell.verdicts()) == ["cache-only"] + ["uncached"] * len(MEMBERS)


@both_builds
@pytest.mark.parametrize("held", [True, False])
def test_partition_driver_does_not_repair_a_leg(tmp_path, held, target):
    """The control lacks bcache's magic, so TierCache ignores it."""
    (leg,) = attach(["old"], tmp_path)
    old = empty_disk(tmp_path, "gpt", SIZE)
    gpt_disks.patch(leg.path, 0, old[:SUPERBLOCK] + (b"" if held else b"x" * 512))
    gpt_disks.patch(leg.path, -33 * 512, old[-33 * 512 :])
    with volume_shell.start([leg], target) as shell:
        shell.shell.run("reconnect -r")
        assert legs_named(shell) == ["old"] * (2 if held else 0)
        assert (shell.writes() == 0) == held
