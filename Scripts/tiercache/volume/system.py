"""Changing the running system."""

import os
from pathlib import Path

from tiercache.errors import TierCacheError


def replace(file: Path, content: bytes) -> None:
    """Write a file so that a power cut leaves the old or the new one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.new")
    with draft.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def require_root(action: str) -> None:
    """Refuse before anything is half done."""
    if os.geteuid() != 0:
        raise TierCacheError(f"Only root can {action}. Run the command again with sudo.")
