"""A machine as its owner has it: Debian with our package, a module, and firmware that has no driver of its own."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from Support.debian_guest import Debian, boot
from Support.installed_debian import BCACHE
from tiercache import paths, process
from tiercache.dev import cache
from tiercache.dev.firmware import Ovmf
from tiercache.dev.vm import Drive, Machine, Vm, new_image
from tiercache.dev.vm.machine import SERIAL_STEM

CACHE, BACKING = (f"/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_{SERIAL_STEM}-{half}" for half in (2, 1))
INSTALL = f"tiercache install-driver --cache {CACHE} --yes"
ENABLE = f"tiercache enable --cache {CACHE} --backing {BACKING} --yes"

# The repair at boot has ended.
_SETTLE = "while systemctl list-jobs | grep -q tiercache-driver; do sleep 1; done"
# GRUB needs this file, so no boot works without the cache's dirty data.
_WRITE_DIRTY = f"""
grep -q '\\[writeback\\]' {BCACHE}/cache_mode || tiercache mode writeback
systemctl stop tiercache.service
echo 0 >{BCACHE}/writeback_running
cp /boot/grub/grub.cfg /boot/grub/copy && mv /boot/grub/copy /boot/grub/grub.cfg
head -c 1M /dev/urandom >/work
md5sum /work >/work.md5
sync
# That sends no flush after FAT's writes.
sync /dev/bcache0
"""


def package():
    """Our Debian package, built once for these sources."""
    root = paths.source_root()
    sources = [root / name for name in ("Conf", "Platform", "Scripts", "TierCachePkg", "debian")]
    folder = cache.cached("deb", sources, lambda folder: process.run([root / "Scripts/build-deb.sh", folder]))
    return next(folder.glob("*.deb"))


@dataclass(frozen=True)
class OwnedMachine:
    folder: Path
    firmware: Ovmf
    secure: bool = False
    # To other root ports.
    moved: bool = False
    others: tuple[Drive, ...] = ()

    @property
    def cache(self):
        return self.folder / "cache.img"

    @property
    def variables(self):
        return self.folder / "vars.fd"

    def install_debian(self, **options):
        new_image(self.cache, 512 << 20)
        Debian(tiercache=False, debs=[package()], **options).write_plain(self.folder / "backing.img")
        return self

    def copy_to(self, folder, **changes):
        folder.mkdir(exist_ok=True)
        process.run(["cp", "--sparse=always", self.cache, self.folder / "backing.img", folder])
        shutil.copy(self.variables, folder)
        return replace(self, folder=folder, **changes)

    def machine(self):
        """Like real drives, these have an EUI-64, which is part of their device paths. Linux hides it."""
        arguments = []
        for half, name in ((1, "backing"), (2, "cache")):
            port = f"{'1d' if self.moved else '1c'}.{2 * half - 2}"
            arguments += ["-drive", f"if=none,id={name},format=raw,discard=unmap,file={self.folder}/{name}.img"]
            arguments += ["-device", f"pcie-root-port,id=port{half},chassis={half},addr={port},multifunction=on"]
            arguments += ["-device", f"nvme,id=half{half},bus=port{half},serial={SERIAL_STEM}-{half}"]
            arguments += ["-device", f"nvme-ns,bus=half{half},drive={name},eui64=0x5cd2e4a1b2c3d40{half}"]
        return Machine(self.others, firmware=self.firmware, vars=self.variables, smm=self.secure, extra_args=arguments)

    def start(self):
        return Vm(self.machine(), time_limit=1800)

    @contextmanager
    def boot(self):
        """Yields the root shell. Leaving the block cuts the power. OVMF restarts once if it wants more memory."""
        with boot(replace(self.machine(), reboot=True)) as shell:
            settle(shell)
            yield shell


def settle(shell):
    shell.run(_SETTLE)


def write_dirty(shell):
    shell.run(_WRITE_DIRTY)


def expect_recovery(shell, route):
    """The system runs from a writeback volume whose power was cut, and the driver came this way."""
    table = shell.json("md5sum --quiet -c /work.md5 && tiercache-disk hand-off")
    (volume,) = table["volumes"]
    assert (table["route"], volume["verdict"], volume["mode"]) == (route, "cached", "writeback")
    assert volume["dirty_bytes"] >= 1 << 20


def doctor(shell):
    """The report, and each check's result."""
    report = shell.json("tiercache doctor --json || true")
    return report, {check["name"]: check["result"] for check in report["checks"]}


def boot_order(shell):
    """The labels of the options, in order."""
    lines = shell.run("efibootmgr").output.splitlines()
    labels = {line[4:8]: line[10:].split("\t")[0] for line in lines if line[8:9] == "*"}
    order = next(line.split()[1] for line in lines if line.startswith("BootOrder:"))
    return [labels[number] for number in order.split(",") if number in labels]
