"""Build tiercache-disk."""

from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache


def _make(folder: Path) -> None:
    process.progress("Building tiercache-disk")
    process.which("cc", "gcc")
    process.which("make", "make")
    # A user's newer compiler may warn of more than ours does, which must not stop a rescue.
    process.run(["make", "-C", paths.source_root() / "Platform/Linux/DiskTool", f"OUT={folder}", "WARNINGS=-Wall"])


def build(sources: list[Path]) -> Path:
    """The program, from the cache folder if these source folders have not changed."""
    return cache.cached("disktool", sources, _make) / "tiercache-disk"
