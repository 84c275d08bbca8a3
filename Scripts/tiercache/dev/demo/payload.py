"""The files that the demo installs: Debian's loader and kernel, and a busybox system."""

from pathlib import Path
from typing import Literal

from tiercache.dev import apt
from tiercache.dev.vm import kernels
from tiercache.dev.vm.guest import KERNEL_ARGUMENTS
from tiercache.dev.vm.initramfs import Initramfs, find_program

Loader = Literal["GRUB", "systemd-boot"]
Files = dict[str, Path | str | bytes]

_HERE = Path(__file__).parent
_REMOVABLE_PATH = "esp/EFI/BOOT/BOOTX64.EFI"

_GRUB_STUB = """\
search --label demo-root --set root
set prefix=($root)/boot/grub
configfile $prefix/grub.cfg
"""

# Each boot adds a stroke to `boots`, which makes GRUB write to the volume.
_GRUB_CONFIG = f"""\
load_env
set boots="I$boots"
save_env boots
echo "GRUB: loading Linux from ($root)"
linux /boot/vmlinuz {KERNEL_ARGUMENTS}
initrd /boot/initrd.img
boot
"""


def _initrd() -> bytes:
    image = Initramfs()
    image.add("/init", _HERE / "initramfs_init.sh")
    image.add_modules(kernels.get(), ["nvme", "ahci", "sd_mod", "bcache", "ext4"])
    return image.archive()


def _grub() -> Files:
    program = apt.debian().unpack(["grub-efi-amd64-signed"]) / "usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed"
    return {
        _REMOVABLE_PATH: program,
        "esp/EFI/debian/grubx64.efi": program,
        "esp/EFI/debian/grub.cfg": _GRUB_STUB,
        "root/boot/grub/grub.cfg": _GRUB_CONFIG,
        "root/boot/grub/grubenv": "# GRUB Environment Block\n".ljust(1024, "#"),
        "root/boot/vmlinuz": kernels.get().image,
        "root/boot/initrd.img": _initrd(),
    }


def _systemd_boot() -> Files:
    return {
        _REMOVABLE_PATH: apt.debian().unpack(["systemd-boot-efi"]) / "usr/lib/systemd/boot/efi/systemd-bootx64.efi",
        "esp/loader/entries/demo.conf": f"linux /vmlinuz\ninitrd /initrd.img\noptions {KERNEL_ARGUMENTS}\n",
        "esp/vmlinuz": kernels.get().image,
        "esp/initrd.img": _initrd(),
    }


def files(loader: Loader) -> Files:
    """Contents by path, under root/ and esp/."""
    system: Files = {"root/bin/busybox": find_program("busybox"), "root/sbin/init": _HERE / "root_init.sh"}
    return system | (_grub() if loader == "GRUB" else _systemd_boot())
