"""Our files on an EFI system partition, mounted or not."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from tiercache import process
from tiercache.errors import TierCacheError
from tiercache.files import PUBLIC, read, replace, sync
from tiercache.install.signing import Signer
from tiercache.system import image_lock, release
from tiercache.units import format_size

FOLDER = "EFI/TierCache"
DRIVER, SETUP_PAGE, FALLBACK = (
    f"{FOLDER}/{name}.efi" for name in (release.DRIVER, release.SETUP_PAGE, release.FALLBACK)
)
DEFAULT_LOADER = "EFI/BOOT/BOOTX64.EFI"

SIZE_MIB = 64

_LARGEST_FILE = 1 << 30
_LARGEST_CLUSTER = 4096

# New contents by path, in the order of writing. None removes a file.
Changes = Mapping[str, bytes | None]


class FileSystem(Protocol):
    def read(self, name: str) -> bytes | None:
        """A file's contents, if it exists."""

    def write(self, name: str, content: bytes) -> None:
        """Replace a file, which keeps its old contents until the new ones are durable."""

    def remove(self, name: str) -> None:
        """Remove a file if it exists."""

    def room(self) -> tuple[int, int]:
        """The free bytes, and the unit in which files take them. A file system that cannot be written is refused."""


@dataclass(frozen=True)
class Mounted:
    folder: Path

    def read(self, name: str) -> bytes | None:
        file = self.folder / name
        return read(file, _LARGEST_FILE) if file.exists() else None

    def write(self, name: str, content: bytes) -> None:
        replace(self.folder / name, content, PUBLIC)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        for folder in PurePosixPath(name).parents[:-1]:
            # Only an empty folder goes.
            with suppress(OSError):
                (self.folder / folder).rmdir()

    def room(self) -> tuple[int, int]:
        status = os.statvfs(self.folder)
        if status.f_flag & os.ST_RDONLY:
            remount = process.shell_command(["mount", "-o", "remount,rw", str(self.folder)])
            raise TierCacheError(
                f"The ESP is mounted read-only. Run `{remount}` first. "
                "If Linux found errors on it, mend it with fsck.fat."
            )
        if not os.access(self.folder, os.W_OK):
            raise TierCacheError(f"Only root can write to the ESP on {self.folder}. Run the command again with sudo.")
        return status.f_bavail * status.f_frsize, status.f_frsize


@dataclass(frozen=True)
class Unmounted:
    """A FAT file system at a byte offset in a device or image, through mtools."""

    device: Path
    offset: int = 0

    def _mtools(self, program: str, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as scratch:
            # mtools gives a meaning to some characters in a path, such as @@.
            Path(scratch, "drive").symlink_to(self.device.absolute())
            command = [str(process.which(program, "mtools")), "-i", f"drive@@{self.offset}", *map(str, arguments)]
            # mtools would refuse a size that is no whole number of tracks.
            result = process.run(command, cwd=Path(scratch), env={"MTOOLS_SKIP_CHECK": "1"}, check=False)
        if check and result.returncode != 0:
            raise TierCacheError(
                f"The ESP on {self.device} could not be read or written. Check it with fsck.fat.\n"
                + process.tail(result.stderr, 3)
            )
        return result

    def _exists(self, name: str) -> bool:
        return self._mtools("mdir", f"::{name}", check=False).returncode == 0

    def read(self, name: str) -> bytes | None:
        if not self._exists(name):
            return None
        with tempfile.TemporaryDirectory() as scratch:
            self._mtools("mcopy", f"::{name}", f"{scratch}/file")
            return Path(scratch, "file").read_bytes()

    def write(self, name: str, content: bytes) -> None:
        image_lock.require_free_to_write(self.device)
        for folder in reversed(PurePosixPath(name).parents[:-1]):
            if not self._exists(str(folder)):
                self._mtools("mmd", f"::{folder}")
        staged = f"::{PurePosixPath(name).with_suffix('.new')}"
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "file").write_bytes(content)
            try:
                self._mtools("mcopy", "-D", "o", f"{scratch}/file", staged)
            except TierCacheError:
                self._mtools("mdel", staged, check=False)
                raise
        sync(self.device)
        self._mtools("mren", "-D", "o", staged, f"::{name}")
        sync(self.device)

    def remove(self, name: str) -> None:
        if self._exists(name):
            image_lock.require_free_to_write(self.device)
            self._mtools("mdel", f"::{name}")
            sync(self.device)

    def room(self) -> tuple[int, int]:
        image_lock.require_free_to_write(self.device)
        free = re.findall(r"([\d ]+) bytes free", self._mtools("mdir", "-a", "::", check=False).stdout)
        if not free:
            raise TierCacheError(
                f"The driver partition of {self.device} has no readable file system. Make one on it with mkfs.fat."
            )
        return int(free[-1].replace(" ", "")), _LARGEST_CLUSTER


def contents(signer: Signer | None, *, setup_page: bool) -> dict[str, bytes]:
    """Our files by their path on the partition."""
    images = [*release.drivers(".efi", setup_page=setup_page), release.module(f"{release.FALLBACK}.efi")]
    return {f"{FOLDER}/{image.name}": signer.sign(image) if signer else image.read_bytes() for image in images}


def default_loader_is_free(esp: FileSystem) -> bool:
    """Whether it is missing or is our fallback loader, which in every release contains the driver's path."""
    loader = esp.read(DEFAULT_LOADER)
    return loader is None or DRIVER.replace("/", "\\").encode("utf-16-le") in loader


def for_install(esp: FileSystem, files: Mapping[str, bytes]) -> Changes:
    """What an installation or an upgrade has to change. Another system's default loader is left alone."""
    wanted: dict[str, bytes | None] = {**files, SETUP_PAGE: files.get(SETUP_PAGE)}
    if default_loader_is_free(esp):
        wanted[DEFAULT_LOADER] = files[FALLBACK]
    return {name: content for name, content in wanted.items() if esp.read(name) != content}


def for_uninstall(esp: FileSystem) -> Changes:
    names = [*([DEFAULT_LOADER] if default_loader_is_free(esp) else []), FALLBACK, SETUP_PAGE, DRIVER]
    return {name: None for name in names if esp.read(name) is not None}


def require_writable(esp: FileSystem, changes: Changes) -> None:
    """Refuse if the file system is read-only or too full."""
    if not changes:
        return
    free, unit = esp.room()

    def size(content: bytes | None) -> int:
        return -(-len(content or b"") // unit) * unit

    new_folders = {folder for name in changes if esp.read(name) is None for folder in PurePosixPath(name).parents[:-1]}
    used, needed = len(new_folders) * unit, 0
    for name, content in changes.items():
        # A file's old contents stay until the new ones are whole.
        needed = max(needed, used + size(content))
        used += size(content) - size(esp.read(name))
    if needed > free:
        raise TierCacheError(
            f"The ESP is full: the driver's files need {format_size(needed)}, and {format_size(free)} is free. "
            "Delete what you no longer need from it, or give --no-setup-page."
        )


def _set(esp: FileSystem, name: str, content: bytes | None) -> None:
    if content is None:
        esp.remove(name)
    elif esp.read(name) != content:
        esp.write(name, content)


def change(esp: FileSystem, changes: Changes, undo: ExitStack) -> None:
    """`undo` is given the steps that put the files back."""
    for name, content in changes.items():
        undo.callback(_set, esp, name, esp.read(name))
        _set(esp, name, content)


def make_image(image: Path, files: Mapping[str, bytes], block_size: int = 512) -> None:
    """A new file system that holds the files."""
    # With larger blocks there are too few clusters for FAT32.
    options = ["-F", "32" if block_size == 512 else "16", "-S", str(block_size), "-s", "1", "-n", "TIERCACHE"]
    process.run([process.which("mkfs.fat", "dosfstools"), *options, "-C", image, str(SIZE_MIB << 10)])
    for name, content in for_install(Unmounted(image), files).items():
        _set(Unmounted(image), name, content)
