"""Read files without waiting for ever, and write them so that a name always stands for whole contents."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.units import format_size

PUBLIC = 0o644
PRIVATE = 0o600


def read(path: Path, limit: int) -> bytes:
    """A file of at most `limit` bytes. A FIFO that nobody writes to is empty."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        content = file.read(limit + 1)
    if len(content) > limit:
        raise TierCacheError(
            f"{path} is larger than the limit of {format_size(limit)}. Check that it is the right file."
        )
    return content


def sync(path: Path) -> None:
    """Wait until a file, a folder or a device has reached its drive."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_new(path: Path) -> None:
    try:
        path.lstat()
    except FileNotFoundError:
        return
    raise TierCacheError(f"{path} already exists. Choose another name, or remove it.")


@contextmanager
def _draft(file: Path, mode: int) -> Iterator[Path]:
    """An empty file in the same folder, for the length of the block. Errors name `file`, which the user knows."""
    draft = file.parent / f"tiercache-{os.urandom(4).hex()}.part"
    try:
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
        sync(file.parent)
    except OSError as error:
        if error.filename in (None, draft, str(draft)):
            error.filename = file
        raise


@contextmanager
def creating(file: Path, mode: int = PUBLIC) -> Iterator[Path]:
    """Yields a draft to fill. It gets the name, which must be free, once the block has ended well and it is synced."""
    require_new(file)
    with _draft(file, mode) as draft:
        yield draft
        sync(draft)
        try:
            # Unlike a rename, this fails if the name has been taken meanwhile.
            os.link(draft, file)
        except OSError:
            # FAT has no links.
            require_new(file)
            draft.rename(file)


def create(file: Path, content: bytes, mode: int) -> None:
    """Write a file that must not exist yet."""
    with creating(file, mode) as draft:
        draft.write_bytes(content)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def replace(file: Path, content: bytes, mode: int) -> None:
    """Write a file, and any folder that it needs. A power cut leaves either the old contents or the new."""
    _make_folder(file.parent)
    with _draft(file, mode) as draft:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(file)
