"""Debian guests that differ in release, initramfs generator, boot loader, root and kernel."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from Support.debian_guest import Debian
from Support.debian_guest.system import MAKE_UNIFIED_IMAGE
from tiercache import process
from tiercache.dev import apt, cache
from tiercache.dev.vm import kernels

_DRIVERS = ["nvme", "ext4", "btrfs", "vfat", "nls_cp437", "nls_ascii", "nls_utf8", "bcache", "efivarfs", "loop"]
_DRIVERS += ["dm-crypt", "xts", "ecb", "aes", "crc32c", "autofs4"]
_BASE = "kernel-modules rootfs-block base fs-lib shutdown"
_HOST_ONLY = "dracut --quiet --hostonly /boot/initrd.img-$kernel $kernel"
# dracut adds its own bcache module on such a root, unless it is given a list of modules, as here.
_HOST_ONLY_WITH_BCACHE = f"{_HOST_ONLY} --add bcache"
_INITRAMFS_TIME = "$(systemctl show -P InitRDTimestampMonotonic)"

# A unified kernel image whose initramfs lacks TierCache.
OUTDATED_IMAGE = "/root/outdated.efi"


@dataclass(frozen=True)
class System:
    debian: Debian
    # The kernel to update to, whose files wait in /new, and the commands that make it boot.
    new_kernel: str
    update: str
    # Commands that fail unless the running system is of the kind that is claimed: before the update, and after it.
    proof: str = "true"
    new_proof: str = "true"


def _newest_dracut():
    return apt.debian("sid").download(["dracut-core", "dracut-install"])


def dracut(version, *, systemd, **options):
    """Debian 13 with its own dracut, "106", or the "newest". No module is named that only ours needs."""
    modules = f"{_BASE} {'systemd systemd-initrd dracut-systemd' if systemd else 'resume'}"
    settings = f"""
        dracutmodules+=" {modules} "
        add_dracutmodules+=" tiercache "
        omit_dracutmodules+=" {"" if systemd else "systemd"} "
        drivers+=" nvme {"btrfs" if options.get("btrfs") else "ext4"} crc32c "
        compress="zstd -1"
        early_microcode=no do_strip=no do_hardlink=no
    """
    debs = _newest_dracut() if version == "newest" else []
    options["files"] = {"/etc/dracut.conf.d/guest.conf": settings, **options.get("files", {})}
    options["debs"] = [*debs, *options.get("debs", ())]
    return Debian(suite="trixie", initramfs="configured-dracut", **options)


def _kernel_files(series):
    """A kernel with only the modules that the guest uses: indexing all of them takes an emulated CPU minutes."""
    kernel = kernels.get(series)

    def make(folder: Path) -> None:
        modules = folder / "modules" / kernel.release
        source = kernel.root / "lib/modules" / kernel.release
        for file in [*kernel.module_files(_DRIVERS), *source.glob("modules.builtin*"), source / "modules.order"]:
            (modules / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, modules / file.relative_to(source))
        (folder / "boot").mkdir()
        for file in (kernel.image, *kernel.root.glob("boot/config-*")):
            shutil.copy(file, folder / "boot")
        process.run(["chmod", "-R", "a+rX", folder])

    folder = cache.cached("small-kernel", [series, kernel.release, *_DRIVERS], make)
    return kernel.release, {f"/new/{file.relative_to(folder)}": file for file in cache.files_under(folder)}


def btrfs_with_newest_dracut():
    release, files = _kernel_files("newest")
    debs = apt.debian("trixie").download(["btrfs-progs", "liblzo2-2", "libreiserfscore0t64"])
    debian = dracut("newest", systemd=True, btrfs=True, esp_last=True, debs=debs, files=files)
    return System(debian, release, f"{_HOST_ONLY}; update-grub; grub-install")


def unified_images_then_asynchronous_bcache():
    release, files = _kernel_files(kernels.ASYNCHRONOUS)
    ukify = ["systemd-ukify", "python3-pefile", "python3-zstandard", "python3-cffi-backend"]
    debs = apt.debian("trixie").download(["systemd-boot-efi", "systemd-boot-tools", *ukify])
    files["/etc/kernel/install.conf"] = "layout=uki\ninitrd_generator=dracut\nuki_generator=ukify\n"
    setup = f"""
        echo etc/hostname | cpio --quiet -o -H newc >/boot/initrd.img-$kernel
        {MAKE_UNIFIED_IMAGE}
        mv /boot/efi/EFI/Linux/*.efi {OUTDATED_IMAGE}
    """
    debian = dracut("106", systemd=True, systemd_boot=True, esp_last=True, debs=debs, files=files, setup=setup)
    proof = f"""
        dracut --version | grep 'dracut 106'
        [ {_INITRAMFS_TIME} != 0 ]
        cat /sys/firmware/efi/efivars/LoaderInfo-* | tr -d '\\0' | grep -a systemd-boot
        cat /sys/firmware/efi/efivars/StubInfo-* | tr -d '\\0' | grep -a systemd-stub
    """
    # The compiler drops this function where the option is off.
    workers = "$(grep -c 'register_cache_worker.*bcache' /proc/kallsyms)"
    update = f"""
        {_HOST_ONLY_WITH_BCACHE}
        bootctl install
        kernel-install add $kernel /boot/vmlinuz-$kernel /boot/initrd.img-$kernel
        bootctl set-default $(cat /etc/machine-id)-$kernel.efi
    """
    return System(debian, release, update, f"{proof}[ {workers} = 0 ]", f"{proof}[ {workers} != 0 ]")


def both_dracuts_without_systemd():
    release, files = _kernel_files("newest")
    files |= {f"/new/{deb.name}": deb for deb in _newest_dracut()}
    update = f"dpkg --install /new/*.deb; {_HOST_ONLY_WITH_BCACHE}; update-grub"
    proof = f"[ {_INITRAMFS_TIME} = 0 ]; dracut --version | grep"
    debian = dracut("106", systemd=False, files=files)
    return System(debian, release, update, f"{proof} 'dracut 106'", f"{proof} -v 'dracut 106'")


def lvm_on_luks():
    release, files = _kernel_files("6.12")
    packages = ["lvm2", "dmeventd", "libaio1", "libdevmapper-event1.02.1", "liblvm2cmd2.03", "libedit2", "libbsd0"]
    debian = Debian(suite="bookworm", luks=True, lvm=True, debs=apt.debian("bookworm").download(packages), files=files)
    return System(debian, release, "update-initramfs -c -k $kernel; update-grub")
