"""One small guest that plays many boots: the real kernel, our tool, and a made-up table."""

import base64
import os
import struct
from contextlib import contextmanager

from Support import qmp
from Support.debian_guest import Shell
from Support.guest import Guest
from Support.hand_off_tables import Entry
from Support.pairs import MIB, Pair
from tiercache import paths, process
from tiercache.dev.vm import Drive, new_image
from tiercache.system import disktool

SIZE = 32 * MIB
DATA_OFFSET = 8192
NONE, CLEAN, DIRTY, STALE = range(4)
WRITETHROUGH, WRITEBACK = range(2)
ALL_ONES = (1 << 64) - 1
ROOT_UUID = "aaaaaaaa-0000-4000-8000-000000000001"
ROOT_PARTUUID = "bbbbbbbb-0000-4000-8000-000000000001"

_BUSES = {"backing": "nvme", "cache": "nvme", "sata": "sata", "virtio": "virtio", "usb": "usb"}
# Long enough for the kernel to name a task that is stuck.
_STALL_SECONDS = 270
_SCRIPT = """
mount -t tmpfs tmpfs /sys/firmware/acpi/tables
touch /cmdline
mount --bind /cmdline /proc/cmdline
mkdir -p /lib/modules/$(uname -r)
echo bcache.ko: >/lib/modules/$(uname -r)/modules.dep
stty -echo
echo 'debian: ready'
while IFS= read -r line; do echo "$line"; done | sh
"""
# What 70-tiercache.rules makes of a trigger.
_UDEVADM = """#!/bin/sh
[ "$1" = trigger ] && [ ! -e /run/tiercache/off ] || exit 0
for disk in /dev/disk/*; do tiercache-disk register $disk 2>/dev/null; done
"""
_STOP = """
for stop in /sys/class/block/*/bcache/stop /sys/fs/bcache/*/stop; do (echo 1 >$stop) 2>/dev/null || true; done
while ls -d /sys/class/block/*/bcache /sys/fs/bcache/*-* /sys/block/bcache* 2>/dev/null | grep -q .; do sleep 0.02; done
"""
_RESET = f"""{_STOP}
losetup -d /dev/loop0 2>/dev/null || true
tiercache-disk guard
rm -rf /run/tiercache /run/udev /etc/tiercache /cryptroot /sys/firmware/acpi/tables/*
"""
# Writeback mode asks for these.
INTEGRATION = [
    "/usr/lib/udev/rules.d/70-tiercache.rules",
    "/usr/lib/systemd/system/tiercache.target",
    "/usr/lib/systemd/system-sleep/tiercache",
]


def _checksum(data):
    crc = ALL_ONES
    for byte in data:
        crc ^= byte << 56
        for _ in range(8):
            crc = (crc << 1 ^ (0x42F0E1EBA9EA3693 if crc >> 63 else 0)) & ALL_ONES
    return crc ^ ALL_ONES


class Rig:
    """Drives are named for their bus, but "backing" and "cache", which are NVMe. A blank one counts as absent."""

    def __init__(self, shell, folder):
        self.shell = shell
        self.folder = folder

    def image(self, name):
        return self.folder / f"{name}.img"

    def reset(self):
        self.restart()
        for name in _BUSES:
            self.put(name, b"")

    def stop(self):
        """Take the volumes from the kernel, and tell our tool nothing: the disks stay as a power cut leaves them."""
        self.shell.run(_STOP)

    def restart(self):
        """Forget this boot, and keep the disks."""
        self.shell.run(_RESET)

    def put(self, name, content):
        """Replace a drive's contents, and return the old ones."""
        with self.image(name).open("r+b") as file:
            old = file.read()
            file.seek(0)
            file.truncate()
            file.write(content)
            file.truncate(SIZE)
        return old

    def patch(self, name, offset, content):
        with self.image(name).open("r+b") as file:
            os.pwrite(file.fileno(), content, offset)

    def edit_superblock(self, name, offset, content, *, invert_checksum=False):
        self.patch(name, 4096 + offset, content)
        with self.image(name).open("rb") as file:
            block = os.pread(file.fileno(), 4096, 4096)
        end = 208 + 8 * int.from_bytes(block[206:208], "little")
        self.patch(name, 4096, struct.pack("<Q", _checksum(block[8:end]) ^ (ALL_ONES if invert_checksum else 0)))

    def superblock(self, name):
        """The device UUID, the set UUID, the state and the mode."""
        with self.image(name).open("rb") as file:
            device, cache_set, flags = struct.unpack("<16s16s32xQ", os.pread(file.fileno(), 72, 4096 + 40))
        return device, cache_set, flags >> 61 & 3, flags & 15

    def pair(self, *, backing="backing", cache="cache", state=CLEAN, mode=WRITETHROUGH, stamp=1, **settings):
        """Put a volume with the root file system on two drives, as an orderly stop leaves it unless `stamp` is not 1.

        Returns its entry, and its cached extents.
        """
        pair = Pair.at(self.folder)
        geometry = {"cache_size": SIZE, "backing_size": SIZE, "bucket_size": 16384, "journal_buckets": 16}
        contents = {"extents": 20, "stamp_every": 1, "dirty_percent": 100 if state == DIRTY else 0}
        extents = pair.generate(**geometry | contents | settings, state=state, mode=mode)
        self.put(backing, pair.backing.read_bytes())
        self.put(cache, pair.cache.read_bytes())
        self.patch(backing, DATA_OFFSET, (self.folder / "volume").read_bytes())
        self.edit_superblock(cache, 112, struct.pack("<Q", 1))
        self.edit_superblock(backing, 112, struct.pack("<Q", stamp))
        device, cache_set, _, _ = self.superblock(backing)
        # The generator lists an absent volume after ours.
        if (slot := pair.cache.read_bytes().find(device)) > 0:
            self.patch(cache, slot + 128, bytes(128))
        return Entry(device, self.superblock(cache)[0], cache_set, state=state, mode=mode), extents

    def boot(self, table=None, command_line=f"root=UUID={ROOT_UUID}"):
        """Run our step of the initramfs, and then what the initramfs prints before it opens a shell."""
        script = f"echo '{command_line}' >/cmdline\n"
        if table is not None:
            script += f"base64 -d >/sys/firmware/acpi/tables/UEFI <<END\n{base64.encodebytes(table).decode()}END\n"
        script += "tiercache-disk start || { tiercache-disk explain; exit 1; }"
        return self.shell.run(script, check=False)

    def sysfs(self, name, attribute):
        """An attribute of a member, or nothing if the kernel does not hold it."""
        file = f"/sys/class/block/$(basename $(readlink /dev/disk/{name}))/bcache/{attribute}"
        return self.shell.run(f"cat {file} 2>/dev/null", check=False).output.strip()

    def read_volume(self, offset, length):
        command = f"dd if=$(ls /dev/bcache[0-9]) bs=512 skip={offset // 512} count={length // 512} 2>/dev/null | base64"
        return base64.b64decode(self.shell.run(command).output)

    def write_cache(self, name):
        """Whether the drive's volatile cache is on, as QEMU sees it."""
        return qemu_write_cache(self.shell.vm, name)


def qemu_write_cache(vm, name):
    (drive,) = (each for each in qmp.execute(vm, "query-block") if each["device"] == f"{name}-drive")
    return drive["inserted"]["cache"]["writeback"]


def _make_volume(file):
    new_image(file, SIZE - DATA_OFFSET)
    layout = f"label: gpt\nstart=2048,size=2048\nstart=4096,size=8192,uuid={ROOT_PARTUUID}\n"
    process.run(["sfdisk", "--quiet", "--no-tell-kernel", file], input=layout)
    process.run(["mke2fs", "-q", "-F", "-U", ROOT_UUID, "-L", "rootfs", "-E", f"offset={2 * MIB}", file, "4M"])


@contextmanager
def start(folder, *, modules=(), programs=(), files=None):
    _make_volume(folder / "volume")
    drives = [Drive(name, new_image(folder / f"{name}.img", SIZE), bus) for name, bus in _BUSES.items()]
    files = {"/usr/bin/udevadm": _UDEVADM} | dict.fromkeys(INTEGRATION, "") | (files or {})
    files["/stacked-sets"] = (paths.source_root() / "Platform/Linux/Initramfs/stacked-sets").read_text()
    guest = Guest(
        _SCRIPT,
        modules=("bcache", "loop", "ext4", "crc32c_generic", *modules),
        programs=[disktool.path(), *programs],
        files=files,
    )
    with guest.start(drives, time_limit=1800) as vm:
        yield Rig(Shell(vm, timeout=_STALL_SECONDS), folder)
