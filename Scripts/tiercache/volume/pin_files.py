"""The files that a pin stands for. They are looked up at every refresh, so that pins follow updates."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tiercache import process
from tiercache.system import mounts
from tiercache.volume import safe_paths
from tiercache.volume.sysfs import Volume

_NOBODY = 65534
_LDD_SECONDS = 20
_LDD_OUTPUT_BYTES = 1 << 20


class MountedVolumes:
    """Which volume each mounted file system is on, at one moment. Paths have no links in them."""

    def __init__(self) -> None:
        self._mounts = {Path(point): mount for point, mount in mounts.current().items()}
        self._volumes = {
            point: next((Volume(volume.name) for each in mount.devices if (volume := each.volume())), None)
            for point, mount in self._mounts.items()
        }

    def _point(self, file: Path) -> Path | None:
        return next((point for point in (file, *file.parents) if point in self._mounts), None)

    def volume_of(self, file: Path) -> Volume | None:
        """The volume that holds a file or folder."""
        return self._volumes[point] if (point := self._point(file)) else None

    def share_btrfs(self, one: Path, other: Path) -> bool:
        """Whether two folders are on one Btrfs, where each subvolume has a device number of its own."""
        first, second = (self._mounts[point] if (point := self._point(each)) else None for each in (one, other))
        if first is None or second is None:
            return False
        return first.type == second.type == "btrfs" and bool(set(first.devices) & set(second.devices))


def locate(name: str) -> Path:
    """The absolute path of a file, or else of a command. Links are kept, since updates change their targets."""
    command = None if os.path.lexists(name) or os.sep in name else shutil.which(name)
    return Path(os.path.abspath(command or name))


def _ldd(program: Path) -> bytes:
    """ldd runs the dynamic loader on a file that may be any user's. So it gets no privileges, and a time limit."""
    user = _NOBODY if os.geteuid() == 0 else None
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [process.which("ldd"), program],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            user=user,
            group=user,
            extra_groups=[] if user else None,
            start_new_session=True,
        ) as ldd:
            with contextlib.suppress(subprocess.TimeoutExpired):
                ldd.wait(_LDD_SECONDS)
            if ldd.returncode is None:
                os.killpg(ldd.pid, signal.SIGKILL)
        output.seek(0)
        return output.read(_LDD_OUTPUT_BYTES)


def is_program(file: Path) -> bool:
    """Or a shared library."""
    with safe_paths.opened(file, os.O_RDONLY | os.O_NOATIME | os.O_NONBLOCK) as descriptor:
        # Without read-ahead.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
        return os.read(descriptor, 4) == b"\x7fELF"


def _libraries(program: Path) -> Iterator[Path]:
    if not is_program(program):
        return
    for name in re.findall(rb"(/[^\n\0]*) \(0x", _ldd(program)):
        # The program's author can make ldd print any path, so only files that every user can read are taken.
        with contextlib.suppress(OSError):
            library = safe_paths.resolve(Path(os.fsdecode(name)))
            if library.is_file and library.public:
                yield library.path


def _files_below(top: safe_paths.Found, mounted: MountedVolumes) -> Iterator[Path]:
    folders = [top.path]
    while folders:
        folder = folders.pop()
        if len(os.fsencode(folder)) >= safe_paths.LONGEST_PATH:
            # Opening it fails, which tells the owner that something was left out.
            yield folder
        # A folder may have been removed, or replaced by a link, since it was listed.
        with contextlib.suppress(OSError), safe_paths.opened(folder, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
            if os.fstat(descriptor).st_dev == top.status.st_dev or mounted.share_btrfs(top.path, folder):
                for entry in list(os.scandir(descriptor)):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(folder / entry.name)
                    elif entry.is_file(follow_symlinks=False):
                        yield folder / entry.name


def expand(pin: Path, mounted: MountedVolumes) -> list[Path]:
    """A folder's files on its own file system, or a file and its shared libraries. Open them with `safe_paths`."""
    found = safe_paths.resolve(pin)
    if found.is_folder:
        return list(_files_below(found, mounted))
    return list(dict.fromkeys([found.path, *_libraries(found.path)])) if found.is_file else []
