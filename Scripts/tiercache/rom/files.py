"""Write images so that a file is either whole or absent, and no earlier one is lost."""

import os
from pathlib import Path

from tiercache.errors import TierCacheError


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise TierCacheError(f"{path} already exists. Choose another name, or remove it.")


def save_new(path: Path, data: bytes) -> None:
    """Create a file that only its owner can read, since a dump holds keys and passwords, and make it durable."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        try:
            file.write(data)
            file.flush()
            os.fsync(file)
        except BaseException:
            path.unlink()
            raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
