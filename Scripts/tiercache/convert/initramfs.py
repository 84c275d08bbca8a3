"""Whether each installed kernel's initramfs can convert a disk and start a volume."""

import re
from collections.abc import Iterator
from pathlib import Path

from tiercache import process
from tiercache.convert.mounts import ESP_MOUNT_POINTS

_FILES = ("bin/tiercache-disk", "lib/tiercache/initramfs/start", "lib/tiercache/initramfs/hooks/10-convert")
_MODULES = ("bcache", "efivarfs")
_REBUILD = (
    "Install TierCache's Linux integration, then run `update-initramfs -u -k all` or `dracut -f --regenerate-all`."
)


def _listing(root: Path, image: Path) -> str | None:
    lister = "lsinitrd" if (root / "usr/bin/lsinitrd").exists() else "lsinitramfs"
    result = process.run([lister, image], check=False)
    return result.stdout if result.returncode == 0 else None


def _has_module(listing: str, name: str) -> bool:
    return re.search(rf"/{name}\.ko(\.\w+)?$", listing, re.MULTILINE) is not None


def _images(root: Path, release: str) -> list[Path]:
    images = [root / f"boot/initrd.img-{release}", root / f"boot/initramfs-{release}.img"]
    # systemd-boot loads a copy of its own.
    for folder in ESP_MOUNT_POINTS:
        images += sorted((root / folder.lstrip("/")).glob(f"*/{release}/initrd*"))
    return [image for image in images if image.is_file()]


def _kernel_problems(root: Path, release: str) -> Iterator[str]:
    built_in_file = root / f"lib/modules/{release}/modules.builtin"
    built_in = built_in_file.read_text(errors="replace") if built_in_file.is_file() else ""
    images = _images(root, release)
    if not images:
        yield f"Kernel {release} has no initramfs, and could not find its root on a volume. Make one, or remove it."
    for image in images:
        listing = _listing(root, image)
        if listing is None:
            yield f"{image} cannot be listed. {_REBUILD}"
            continue
        missing = [Path(name).name for name in _FILES if not re.search(f"{re.escape(name)}$", listing, re.MULTILINE)]
        missing += [f"the {name} module" for name in _MODULES if not _has_module(f"{listing}\n{built_in}", name)]
        if missing:
            yield f"{image} lacks {', '.join(missing)}. {_REBUILD}"


def problems(root: Path) -> Iterator[str]:
    """One sentence of cause and one of remedy for each initramfs that would not cope."""
    releases = sorted(kernel.name.removeprefix("vmlinuz-") for kernel in root.glob("boot/vmlinuz-*"))
    if not releases:
        yield "No kernel was found in /boot, so no initramfs could be checked. Mount /boot."
    for release in releases:
        yield from _kernel_problems(root, release)
