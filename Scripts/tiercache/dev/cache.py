"""Results kept in the user's cache folder, keyed by their inputs and safe to share between processes."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tiercache import paths
from tiercache.process import progress

Input = str | bytes | int | Path

_COMPLETE = ".complete"


def files_under(path: Path) -> list[Path]:
    """The file itself, or every file below a folder in a fixed order, without Python's byte code."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)


def digest(inputs: Iterable[Input]) -> str:
    """A short hash. A Path stands for its contents, wherever it lies; a folder's include its files' names."""
    parts: list[bytes] = []
    for item in inputs:
        if isinstance(item, Path):
            for file in files_under(item):
                parts += [os.fsencode(file.relative_to(item)), hashlib.sha256(file.read_bytes()).digest()]
        else:
            parts.append(item if isinstance(item, bytes) else str(item).encode())
    return hashlib.sha256(b"".join(len(part).to_bytes(8, "little") + part for part in parts)).hexdigest()[:16]


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Hold a lock that every process of this user shares. It is not re-entrant."""
    folder = paths.cache_dir() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"Waiting for another process to finish with {name}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, inputs: Iterable[Input], make: Callable[[Path], object]) -> Path:
    """Return the folder that `make` filled for these inputs, calling it only if no process has yet.

    `make` gets the empty folder at its final path. Callers must not change what is in it: copy first.
    """
    entry = paths.cache_dir() / f"{name}-{digest(inputs)}"
    if not (entry / _COMPLETE).exists():
        with locked(entry.name):
            if not (entry / _COMPLETE).exists():
                shutil.rmtree(entry, ignore_errors=True)
                entry.mkdir()
                make(entry)
                (entry / _COMPLETE).touch()
    return entry
