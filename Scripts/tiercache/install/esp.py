"""Our files on an EFI system partition, mounted or not."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from tiercache import process
from tiercache.install.signing import Signer
from tiercache.system import release
from tiercache.system.files import PUBLIC, replace, sync

FOLDER = "EFI/TierCache"
DRIVER, SETUP_PAGE, FALLBACK = (
    f"{FOLDER}/{name}.efi" for name in (release.DRIVER, release.SETUP_PAGE, release.FALLBACK)
)
DEFAULT_LOADER = "EFI/BOOT/BOOTX64.EFI"

SIZE_MIB = 64


class FileSystem(Protocol):
    def read(self, name: str) -> bytes | None:
        """A file's contents, if it exists."""

    def write(self, name: str, content: bytes) -> None:
        """Replace a file, which keeps its old contents until the new ones are durable."""

    def remove(self, name: str) -> None:
        """Remove a file if it exists."""


@dataclass(frozen=True)
class Mounted:
    folder: Path

    def read(self, name: str) -> bytes | None:
        file = self.folder / name
        return file.read_bytes() if file.exists() else None

    def write(self, name: str, content: bytes) -> None:
        replace(self.folder / name, content, PUBLIC)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Unmounted:
    """A FAT file system at a byte offset in a device or image, through mtools."""

    device: Path
    offset: int = 0

    def _mtools(self, program: str, *arguments: str | Path, check: bool = True) -> bool:
        command = [str(process.which(program, "mtools")), "-i", f"{self.device}@@{self.offset}"]
        # mtools would refuse a size that is no whole number of tracks.
        return process.run([*command, *arguments], env={"MTOOLS_SKIP_CHECK": "1"}, check=check).returncode == 0

    def _exists(self, name: str) -> bool:
        return self._mtools("mdir", f"::{name}", check=False)

    def read(self, name: str) -> bytes | None:
        if not self._exists(name):
            return None
        with tempfile.TemporaryDirectory() as scratch:
            self._mtools("mcopy", f"::{name}", f"{scratch}/file")
            return Path(scratch, "file").read_bytes()

    def write(self, name: str, content: bytes) -> None:
        for folder in reversed(PurePosixPath(name).parents[:-1]):
            if not self._exists(str(folder)):
                self._mtools("mmd", f"::{folder}")
        staged = f"::{PurePosixPath(name).with_suffix('.new')}"
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "file").write_bytes(content)
            self._mtools("mcopy", "-D", "o", f"{scratch}/file", staged)
        sync(self.device)
        self._mtools("mren", "-D", "o", staged, f"::{name}")
        sync(self.device)

    def remove(self, name: str) -> None:
        if self._exists(name):
            self._mtools("mdel", f"::{name}")
            sync(self.device)


def contents(signer: Signer | None, *, setup_page: bool) -> dict[str, bytes]:
    """Our files by their path on the partition."""
    images = [*release.drivers(".efi", setup_page=setup_page), release.module(f"{release.FALLBACK}.efi")]
    return {f"{FOLDER}/{image.name}": signer.sign(image) if signer else image.read_bytes() for image in images}


def _default_loader_is_free(esp: FileSystem) -> bool:
    """Whether it is missing or is our fallback loader, which in every release contains the driver's path."""
    loader = esp.read(DEFAULT_LOADER)
    return loader is None or DRIVER.replace("/", "\\").encode("utf-16-le") in loader


def install(esp: FileSystem, files: Mapping[str, bytes]) -> bool:
    """Install or upgrade. Returns False if the default loader is another system's, which is left alone."""
    as_default = _default_loader_is_free(esp)
    for name, content in {**files, **({DEFAULT_LOADER: files[FALLBACK]} if as_default else {})}.items():
        if esp.read(name) != content:
            esp.write(name, content)
    if SETUP_PAGE not in files:
        esp.remove(SETUP_PAGE)
    return as_default


def uninstall(esp: FileSystem) -> None:
    if _default_loader_is_free(esp):
        esp.remove(DEFAULT_LOADER)
    for name in (FALLBACK, SETUP_PAGE, DRIVER):
        esp.remove(name)


def make_image(image: Path, files: Mapping[str, bytes], block_size: int = 512) -> None:
    """A new file system that holds the files."""
    # With larger blocks there are too few clusters for FAT32.
    options = ["-F", "32" if block_size == 512 else "16", "-S", str(block_size), "-s", "1", "-n", "TIERCACHE"]
    process.run([process.which("mkfs.fat", "dosfstools"), *options, "-C", image, str(SIZE_MIB << 10)])
    install(Unmounted(image), files)
