"""Debian and a data volume, whose fast drives can fail under a workload that checks its files."""

import re
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from Support import checked_workload
from Support.debian_guest import Debian, boot
from Support.failing_drive import FailingDrive
from Support.guest import Guest
from Support.installed_debian import WAIT_FOR_UNITS
from Support.pairs import MIB
from tiercache import process
from tiercache.dev import firmware
from tiercache.dev.vm import Drive, Machine, new_image
from tiercache.system import disktool

ROOT, DATA = "/work", "/srv/work"
# GRUB prints this file, which it reads through the firmware driver.
MARKER = "/boot/marker"

_FAST = {ROOT: "cache", DATA: "data-cache"}
_SLOW = {ROOT: "backing", DATA: "data-backing"}
# Defines $root and $data, the volumes, and `drive SERIAL`. A drive that returns is n2 if Linux still holds its n1.
_NAMES = """
drive() { for disk in /sys/block/nvme*n[0-9]; do [ $(cat $disk/device/serial) != $1 ] || echo ${disk##*/}; done; }
volume() { basename "$(readlink /sys/block/$(drive $1)/bcache/dev)"; }
root=$(volume backing); data=$(volume data-backing)
await() { tries=1500; until eval "$1"; do tries=$((tries - 1)); [ $tries -gt 0 ]; sleep 0.2; done; }
alert() { await "ls /run/tiercache/alerts/*.$1 >/dev/null 2>&1"; }
idle() { await '[ "$(pidof tiercache-disk | wc -w)" -le 1 ]'; }
"""
_LIST = f"""
list() {{
  for number in $(seq 0 {checked_workload.FILES - 1}); do
    sum=$(head -c {checked_workload.SIZE - checked_workload.SUM} $1/$number | md5sum | cut -c1-32)
    [ $sum = "$(tail -c 32 $1/$number)" ] && echo "version of $1/$number $(head -n 1 $1/$number)" || echo "$1 broken"
  done
}}
list $prefix{ROOT}; list $prefix{DATA}
"""
_STOCK_LINUX = f"""
for drive in cache backing data-cache data-backing; do echo /dev/disk/$drive >/sys/fs/bcache/register || true; done
volume() {{ basename $(readlink /sys/block/$(basename $(readlink /dev/disk/$1))/bcache/dev); }}
mount -t ext4 /dev/$(volume backing)p2 /mnt; mount -t ext4 /dev/$(volume data-backing) /mnt/srv
cat /mnt{MARKER}; prefix=/mnt
{_LIST}
"""


class FailingDebian:
    def __init__(self, folder, installation, fast):
        self.folder, self.installation, self.fast = folder, installation, fast
        self.shell = None
        self._notes = folder / "notes"
        self._notes.touch()
        self._boots = 0

    def run(self, script, **options):
        return self.shell.run(_NAMES + script, **options)

    def text(self, script):
        return self.run(script).output.strip()

    def notes(self, folder, kind):
        """The numbers that a workload has reported, over all boots."""
        return list(map(int, re.findall(rf"(?m)^{folder} {kind} (\d+)\n", self._notes.read_text(errors="replace"))))

    def work(self):
        """Start both workloads. Each boot's versions are higher than the last one's."""
        for folder in (ROOT, DATA):
            self.run(f"setsid python3 /workload.py {folder} {self._boots * 100000} >/dev/null 2>&1 &")
        self.wait_for_work(checked_workload.FILES if self._boots == 1 else 3)

    def wait_for_work(self, count=3):
        """Until each workload has tried so many more files."""

        def tries(folder):
            return len(self.notes(folder, "flushed") + self.notes(folder, "failed"))

        wanted, deadline = {folder: tries(folder) + count for folder in (ROOT, DATA)}, time.monotonic() + 300
        while any(tries(folder) < number for folder, number in wanted.items()):
            assert time.monotonic() < deadline, process.tail(self.shell.vm.output, 40)
            time.sleep(0.1)

    def check_listing(self, listing):
        """Every file is whole, and no older than what was flushed under its name. No read was wrong."""
        assert "broken" not in listing
        for folder in (ROOT, DATA):
            found = re.findall(rf"version of (?:/mnt)?{folder}/(\d+) (\d+)", listing)
            versions = {int(number): int(version) for number, version in found}
            assert len(versions) == checked_workload.FILES
            older = [each for each in self.notes(folder, "flushed") if each > versions[each % checked_workload.FILES]]
            assert (older, self.notes(folder, "wrong")) == ([], [])

    def check_with_stock_linux(self):
        """On copies of the drives. Returns what it printed."""
        names = (*_FAST.values(), *_SLOW.values())
        drives = [Drive(name, self.folder / f"{name}.img", snapshot=True) for name in names]
        output = Guest(_STOCK_LINUX, modules=("bcache", "ext4", "crc32c_generic")).run(drives).output
        self.check_listing(output)
        return output

    def _machine(self, through_firmware):
        drives = [Drive(name, self.folder / f"{name}.img") for name in _SLOW.values()]
        drives += [drive.nvme() for drive in self.fast.values()]
        port = [
            "-chardev",
            f"file,id=notes,append=on,path={self._notes}",
            "-device",
            "isa-serial,chardev=notes,index=1",
        ]
        if through_firmware:
            return Machine(drives, firmware=firmware.ovmf("RELEASE"), extra_args=port)
        direct = self.installation
        return Machine(drives, kernel=direct.kernel, initrd=direct.initrd, append=direct.append, extra_args=port)

    @contextmanager
    def boot(self, *, through_firmware=False):
        """Mounts the data volume, and checks the files of earlier boots. Leaving the block cuts the power."""
        self._boots += 1
        with boot(self._machine(through_firmware)) as self.shell:
            self.run(f"{WAIT_FOR_UNITS}; await '[ -e /sys/block/$(drive data-backing)/bcache/dev ]'")
            self.run("e2fsck -p /dev/$data || [ $? = 1 ]; mount /dev/$data /srv")
            if self._boots > 1:
                self.check_listing(self.run(_LIST).output)
            yield self.shell

    def check_clean_boot(self):
        trouble = self.text("systemctl --failed --no-legend; dmesg | grep -E 'EXT4-fs error|disabling caching' || true")
        assert trouble == ""
        assert self.text("findmnt -no OPTIONS /").startswith("rw")


@contextmanager
def install(folder):
    files = {"/workload.py": Path(checked_workload.__file__), MARKER: "marker 0\n"}
    debian = Debian(files=files, setup=f"sed -i '1i cat {MARKER}' /boot/grub/grub.cfg")
    installation = debian.write_pair(folder / "cache.img", folder / "backing.img", cache_mib=256)
    cache, backing = (new_image(folder / f"data-{half}.img", 64 * MIB) for half in ("cache", "backing"))
    disktool.run(["create", "--cache", cache, "--backing", backing])
    process.run(["mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-E", f"offset={MIB // 2},nodiscard", backing, "60M"])
    with ExitStack() as stack:
        fast = {place: stack.enter_context(closing(FailingDrive(name, folder))) for place, name in _FAST.items()}
        yield FailingDebian(folder, installation, fast)
