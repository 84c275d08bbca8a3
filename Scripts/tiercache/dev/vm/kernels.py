"""Debian's stock kernels, unpacked and never installed. Guests run Debian's on any host."""

import lzma
import struct
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache as memoised
from pathlib import Path

from tiercache import process
from tiercache.dev import apt, cache
from tiercache.errors import TierCacheError

# The Debian release and the package that follows each series, without its architecture.
_SERIES = {
    "6.1": ("bookworm", "linux-image"),
    "6.12": ("bookworm", "linux-image-6.12"),
    "newest": ("sid", "linux-image"),
}
# Linux 6.12, with a bcache that registers devices in the background.
ASYNCHRONOUS = "6.12-async"
_PARTS = ("linux-image-", "linux-base-", "linux-binary-", "linux-modules-")


@dataclass(frozen=True)
class Kernel:
    """An unpacked kernel: `root` holds boot/ and lib/modules/, and `packages` are the .deb files."""

    root: Path
    release: str
    packages: tuple[Path, ...]

    @property
    def image(self) -> Path:
        """vmlinuz, for boot loaders."""
        return self.root / f"boot/vmlinuz-{self.release}"

    @property
    def elf(self) -> Path:
        """The same kernel uncompressed, which QEMU's -kernel starts seconds sooner. Only for x86's BIOS."""
        return self.root / "vmlinux"

    def module_files(self, names: Iterable[str]) -> list[Path]:
        """These modules and what they need, in loading order. Built-in ones have no file."""
        command = ["modprobe", "-C", "/dev/null", "-d", str(self.root), "-S", self.release, "--show-depends", "-a"]
        lines = process.run([*command, *names]).stdout.splitlines()
        files = (line.removeprefix("insmod ").strip() for line in lines if line.startswith("insmod "))
        return [Path(file) for file in dict.fromkeys(files)]


def _decompress(image: Path, elf: Path) -> None:
    """The x86 boot protocol's header gives the payload's place; the payload ends with its own length."""
    data = image.read_bytes()
    offset, length = struct.unpack_from("<II", data, 0x248)
    payload = data[(data[0x1F1] + 1) * 512 + offset :][: length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        elf.write_bytes(lzma.decompress(payload))
    else:
        elf.with_suffix(".zst").write_bytes(payload)
        process.run([process.which("zstd", "zstd"), "-d", "--rm", elf.with_suffix(".zst")])


def _parts(archive: apt.Archive, package: str) -> list[str]:
    needed = [name for name in archive.dependencies(package) if name.startswith(_PARTS)]
    return list(dict.fromkeys(part for name in needed for part in (name, *_parts(archive, name))))


def _build_asynchronous_bcache(release: str, work: Path) -> Path:
    """Only the driver's own code reads the option, so the rest of the kernel can stay Debian's."""
    version = release.rpartition("-")[0]
    packages = [f"linux-headers-{release}", f"linux-headers-{version}-common", f"linux-kbuild-{version}"]
    for deb in apt.debian(_SERIES["6.12"][0]).download([*packages, "linux-source-6.12"]):
        process.run(["dpkg-deb", "--extract", deb, work])
    process.progress("Building bcache with asynchronous registration")
    sources = work / "usr/src"
    driver = "linux-source-6.12/drivers/md/bcache"
    process.run(["tar", "-xf", "linux-source-6.12.tar.xz", "--occurrence", driver], cwd=sources)
    # The headers' own Makefile names the other packages by their installed paths.
    folders = ["-C", sources / packages[1], f"O={sources / packages[0]}", f"M={sources / driver}"]
    options = ["KCFLAGS=-DCONFIG_BCACHE_ASYNC_REGISTRATION=1", "CONFIG_DEBUG_INFO_BTF_MODULES=", "CC=gcc"]
    process.run(["make", *map(str, folders), *options, f"KERNELRELEASE={release}", "modules"])
    process.run(["strip", "--strip-debug", sources / driver / "bcache.ko"])
    return sources / driver / "bcache.ko"


def _with_asynchronous_bcache(stock: Kernel) -> Kernel:
    def make(folder: Path) -> None:
        process.run(["cp", "--archive", "--link", stock.root / "boot", stock.root / "lib", stock.elf, folder])
        (module,) = folder.glob("lib/modules/*/kernel/drivers/md/bcache/bcache.ko.xz")
        with tempfile.TemporaryDirectory(prefix="tiercache-bcache-") as work:
            built = _build_asynchronous_bcache(stock.release, Path(work)).read_bytes()
        # It is a link to the stock kernel's file. Linux unpacks only XZ with this checksum.
        module.unlink()
        module.write_bytes(lzma.compress(built, check=lzma.CHECK_CRC32, preset=1))

    return Kernel(cache.cached("kernel-async", [stock.release], make), stock.release, ())


@memoised
def get(series: str | None = None, architecture: str = "amd64") -> Kernel:
    """The default Debian release's kernel, or that of a series: "6.1", "6.12", "newest" or ASYNCHRONOUS."""
    if (series, architecture) == (ASYNCHRONOUS, "amd64"):
        return _with_asynchronous_bcache(get("6.12"))
    if series is not None and series not in _SERIES:
        raise TierCacheError(f"There is no kernel {series}. Choose from {', '.join(_SERIES)}.")
    suite, stem = _SERIES[series] if series else (None, "linux-image")
    package = f"{stem}-{architecture}"
    archive = apt.debian(suite).for_architecture(architecture)

    def unpack(folder: Path) -> None:
        process.which("depmod", "kmod")
        for deb in archive.download(_parts(archive, package) or [package]):
            process.progress(f"Unpacking {deb.name}")
            process.run(["dpkg-deb", "--extract", deb, folder])
            (folder / deb.name).hardlink_to(deb)
        if not (folder / "lib").exists():
            (folder / "lib").symlink_to("usr/lib")
        # Newer packages leave the copy in /boot to their installation script.
        for packaged in folder.glob("lib/modules/*/vmlinuz"):
            (folder / "boot").mkdir(exist_ok=True)
            (folder / f"boot/vmlinuz-{packaged.parent.name}").hardlink_to(packaged)
        image = next(folder.glob("boot/vmlinuz-*"))
        process.run(["depmod", "-b", folder, image.name.removeprefix("vmlinuz-")])
        if architecture == "amd64":
            _decompress(image, folder / "vmlinux")

    root = cache.cached(f"kernel-{archive.name}", [package], unpack)
    release = next(root.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")
    return Kernel(root, release, tuple(sorted(root.glob("*.deb"))))
