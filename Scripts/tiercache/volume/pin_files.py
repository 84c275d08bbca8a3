"""What a pin stands for. It is worked out at every refresh, so that it follows updates."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tiercache import process
from tiercache.system import host
from tiercache.volume import sysfs

_NOBODY = 65534


def locate(name: str) -> Path:
    """The absolute path of a file, or else of a command. Links stay as they are, since updates move them."""
    command = None if os.path.lexists(name) or os.sep in name else shutil.which(name)
    return Path(os.path.abspath(command or name))


def _libraries(program: Path) -> list[Path]:
    with program.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return []
    # ldd runs the dynamic loader on the file, which may be anybody's, so it does not run as root.
    user = _NOBODY if os.geteuid() == 0 else None
    result = subprocess.run(
        [process.which("ldd"), program],
        user=user,
        group=user,
        extra_groups=[] if user else None,
        capture_output=True,
        check=False,
    )
    return [Path(os.fsdecode(name)) for name in re.findall(rb"(/.*) \(0x", result.stdout)]


def _walk(top: Path) -> Iterator[Path]:
    device = top.stat().st_dev
    for folder, subfolders, names in os.walk(top):
        if os.stat(folder).st_dev == device:
            yield from (file for name in names if not (file := Path(folder, name)).is_symlink())
        else:
            subfolders.clear()


def expand(pin: Path) -> list[Path]:
    """A folder's files on its own file system, or a file with the shared libraries that it loads."""
    pin = pin.resolve(strict=True)
    if pin.is_dir():
        return [file for file in _walk(pin) if file.is_file()]
    return list(dict.fromkeys([pin, *(file.resolve() for file in _libraries(pin))])) if pin.is_file() else []


class Mounts:
    """Which volume each mounted file system is on, at one moment."""

    def __init__(self) -> None:
        self._volumes = {
            Path(point): sysfs.volume_under(sysfs.Device(folder.name)) if folder else None
            for point, folder in host.mounts().items()
        }

    def volume_of(self, file: Path) -> sysfs.Volume | None:
        """The volume that holds a file or folder, whose path has no links in it."""
        return next((self._volumes[point] for point in (file, *file.parents) if point in self._volumes), None)
