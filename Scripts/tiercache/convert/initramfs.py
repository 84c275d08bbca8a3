"""Whether each installed kernel's initramfs can convert a disk and start a volume."""

import re
from collections.abc import Iterator
from pathlib import Path

from tiercache import process
from tiercache.convert.problems import Problem
from tiercache.errors import TierCacheError
from tiercache.system import mounts, sysroot

_FILES = ("bin/tiercache-disk", "71-tiercache-hold.rules")
_MODULES = ("bcache", "efivarfs")
_REBUILD = "Install TierCache's Debian package, then run `update-initramfs -u -k all` or `dracut -f --regenerate-all`."


def _listing(image: Path) -> str | None:
    lister = "lsinitrd" if sysroot.path("/usr/bin/lsinitrd").exists() else "lsinitramfs"
    try:
        return process.run([lister, image]).stdout
    except TierCacheError:
        return None


def _has_module(listing: str, name: str) -> bool:
    return re.search(rf"/{name}\.ko(\.\w+)?$", listing, re.MULTILINE) is not None


def _images(release: str) -> list[Path]:
    images = [sysroot.path(f"/boot/initrd.img-{release}"), sysroot.path(f"/boot/initramfs-{release}.img")]
    # systemd-boot loads a copy of its own.
    for folder in mounts.ESP_POINTS:
        images += sorted(sysroot.path(folder).glob(f"*/{release}/initrd*"))
    return [image for image in images if image.is_file()]


def _kernel_problems(release: str) -> Iterator[Problem]:
    built_in = sysroot.text(f"/lib/modules/{release}/modules.builtin")
    images = _images(release)
    if not images:
        # It may have one under another name, or inside a unified kernel image.
        yield Problem(
            f"Kernel {release} has no initramfs in /boot, and needs one to find its root on a volume. "
            "Make one, or remove the kernel.",
            unchecked=True,
        )
    for image in images:
        listing = _listing(image)
        if listing is None:
            yield Problem(f"The files in {image} cannot be listed. {_REBUILD}", unchecked=True)
            continue
        missing = [Path(name).name for name in _FILES if not re.search(f"{re.escape(name)}$", listing, re.MULTILINE)]
        missing += [f"the {name} module" for name in _MODULES if not _has_module(f"{listing}\n{built_in}", name)]
        if missing:
            yield Problem(f"{image} lacks {', '.join(missing)}. {_REBUILD}")


def problems() -> Iterator[Problem]:
    releases = sorted(kernel.name.removeprefix("vmlinuz-") for kernel in sysroot.path("/boot").glob("vmlinuz-*"))
    if not releases:
        yield Problem("No kernel was found in /boot, so no initramfs could be checked. Mount /boot.", unchecked=True)
    for release in releases:
        yield from _kernel_problems(release)
