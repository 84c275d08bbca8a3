"""Write files so that they survive a power cut."""

import os
from pathlib import Path

from tiercache.errors import TierCacheError

PUBLIC = 0o644
PRIVATE = 0o600


def sync(path: Path) -> None:
    """Wait until a file, a folder or a device has reached its drive."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise TierCacheError(f"{path} already exists. Choose another name, or remove it.")


def create(file: Path, content: bytes, mode: int) -> None:
    """Write a file that must not exist yet. If that fails, no file is left."""
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
        try:
            stream.write(content)
            stream.flush()
            os.fsync(stream)
        except BaseException:
            file.unlink()
            raise
    sync(file.parent)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def replace(file: Path, content: bytes, mode: int) -> None:
    """Write a file, and any folder that it needs. A power cut leaves either the old contents or the new."""
    _make_folder(file.parent)
    draft = file.with_name(f"{file.name}.{os.urandom(4).hex()}.new")
    create(draft, content, mode)
    try:
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    sync(file.parent)
