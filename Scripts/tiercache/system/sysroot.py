"""Paths on the running system. For tests, TIERCACHE_SYSROOT moves them into a folder, as it does for tiercache-disk."""

import os
from pathlib import Path


def path(name: str) -> Path:
    """Where an absolute path of the system lies."""
    return Path(os.environ.get("TIERCACHE_SYSROOT") or "/", name.lstrip("/"))


def text(name: str) -> str:
    """A small file's contents, or nothing if it cannot be read."""
    try:
        return path(name).read_text(errors="replace").strip()
    except OSError:
        return ""
