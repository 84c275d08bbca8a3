"""tiercache-disk, the C tool that reads and writes every on-disk structure."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache
from tiercache.errors import TierCacheError

Arguments = Sequence[str | os.PathLike[str]]

_NAME = "tiercache-disk"


def _build(folder: Path) -> None:
    process.progress(f"Building {_NAME}")
    process.which("cc", "gcc")
    process.which("make", "make")
    # A user's newer compiler may warn of more than ours does, which must not stop a rescue.
    process.run(["make", "-C", paths.source_root() / "Platform/Linux/DiskTool", f"OUT={folder}", "WARNINGS=-Wall"])


def path() -> Path:
    """The packaged tool, or else one built from the sources on first use."""
    prebuilt = Path(__file__).parents[1] / "_prebuilt" / _NAME
    if prebuilt.exists():
        return prebuilt
    root = paths.source_root()
    sources = [root / "Platform/Linux/DiskTool", root / "TierCachePkg/Include", root / "TierCachePkg/Library"]
    return cache.cached("disktool", sources, _build) / _NAME


def call(arguments: Arguments) -> int:
    """Run the tool on this terminal, and return its exit code as a shell would."""
    status = subprocess.run([path(), *arguments], check=False).returncode
    return status if status >= 0 else 128 - status


def run(arguments: Arguments, *, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Run the tool and capture its output. With `check`, its complaint becomes the error."""
    result = process.run([path(), *arguments], check=False)
    if check and result.returncode != 0:
        complaint = result.stderr.strip().removeprefix("tiercache: ")
        raise TierCacheError(complaint or f"{_NAME} failed with status {result.returncode}.")
    return result
