"""Look up paths as root without following any link that another user could have made or changed."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

# Linux's own limits.
_MOST_LINKS = 40
LONGEST_PATH = 4096


class UntrustedLinkError(PermissionError):
    def __init__(self, link: Path) -> None:
        super().__init__(errno.EACCES, f"{link} is a link that a user other than root can change")


@dataclass(frozen=True)
class Found:
    """`path` has no links in it. `public` says that every user can list each folder on the way, and read this."""

    path: Path
    status: os.stat_result
    public: bool

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


def _require_short(path: Path) -> None:
    if len(os.fsencode(path)) >= LONGEST_PATH:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))


@contextmanager
def opened(path: Path, flags: int) -> Iterator[int]:
    """Open an absolute path one name at a time, following no link. It is safe while users rename things."""
    _require_short(path)
    steps = [(name, os.O_PATH | os.O_DIRECTORY) for name in path.parent.parts[1:]] + [(path.name or ".", flags)]
    descriptor = os.open("/", os.O_PATH)
    try:
        for name, step_flags in steps:
            parent, descriptor = descriptor, os.open(name, step_flags | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def _is_ours(status: os.stat_result) -> bool:
    return status.st_uid in (0, os.geteuid())


def _is_shared(folder: os.stat_result) -> bool:
    """Whether other users can add names to a folder. If an ACL lets them, the group's bits show it."""
    return not _is_ours(folder) or bool(folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _is_replaceable(entry: Found, folders: list[Found]) -> bool:
    """Whether another user could have chosen what a name leads to. `folders` are those above it."""
    # In a sticky folder such as /tmp, users cannot replace root's subfolders, but they can add links.
    return (
        not _is_ours(entry.status)
        or _is_shared(folders[-1].status)
        or any(
            _is_shared(each.status) and not (_is_ours(each.status) and each.status.st_mode & stat.S_ISVTX)
            for each in folders
        )
    )


def _everyone_can_read(descriptor: int, status: os.stat_result) -> bool:
    needed = 0o055 if stat.S_ISDIR(status.st_mode) else 0o044
    try:
        # An ACL can shut out single users.
        has_acl = "system.posix_acl_access" in os.listxattr(f"/proc/self/fd/{descriptor}")
    except OSError as error:
        has_acl = error.errno != errno.ENOTSUP
    return status.st_mode & needed == needed and not has_acl


class _Cursor:
    """Opens names as `opened` does. It keeps the last one open, so that each step down costs one call."""

    def __init__(self) -> None:
        self._place = Path("/")
        self._descriptor = os.open("/", os.O_PATH)

    def move_to(self, place: Path) -> int:
        _require_short(place)
        if place.name and place.parent == self._place:
            descriptor = os.open(place.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=self._descriptor)
        else:
            with opened(place, os.O_PATH) as found:
                descriptor = os.dup(found)
        self.close()
        self._place, self._descriptor = place, descriptor
        return descriptor

    def close(self) -> None:
        os.close(self._descriptor)


def resolve(path: Path) -> Found:
    """Find what an absolute path leads to. Raises UntrustedLinkError, or the usual errors."""
    with closing(_Cursor()) as cursor:
        return _resolve(path, cursor)


def _resolve(path: Path, cursor: _Cursor) -> Found:
    names = list(reversed(path.parts))
    trail: list[Found] = []
    public, links = True, 0
    while names:
        name = names.pop()
        if name.startswith("/"):
            trail.clear()
        elif not trail[-1].is_folder:
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        elif name == "..":
            trail = trail[:-1] or trail
            continue
        place = trail[-1].path / name if trail else Path("/")
        descriptor = cursor.move_to(place)
        status = os.fstat(descriptor)
        if not stat.S_ISLNK(status.st_mode):
            public = public and _everyone_can_read(descriptor, status)
            trail.append(Found(place, status, public))
            continue
        # Whatever a user mounts is nosuid, and can claim that root owns its files.
        if _is_replaceable(Found(place, status, public), trail) or os.fstatvfs(descriptor).f_flag & os.ST_NOSUID:
            raise UntrustedLinkError(place)
        if (links := links + 1) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        names += reversed(Path(os.readlink("", dir_fd=descriptor)).parts)
    return Found(trail[-1].path, trail[-1].status, public)


def is_public(path: Path) -> bool:
    """Whether every user could find this path by listing folders, and read it."""
    try:
        return resolve(path).public
    except OSError:
        return False
