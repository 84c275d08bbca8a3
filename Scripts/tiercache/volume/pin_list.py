"""/etc/tiercache/pins: one absolute path a line, with # for comments."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import host
from tiercache.volume import system

_HEADING = "# Files and folders that `tiercache pin` keeps warm, one a line."


def _file() -> Path:
    return host.path("/etc/tiercache/pins")


def _lines() -> list[str]:
    try:
        return _file().read_text(encoding="utf-8-sig", errors="surrogateescape").removesuffix("\n").split("\n")
    except FileNotFoundError:
        return [_HEADING]


def _respell(path: Path) -> Path:
    """Mend letter case, where the path does not exist and only one other spelling does."""
    if os.path.lexists(path):
        return path
    parent = _respell(path.parent)
    try:
        names = [name for name in os.listdir(parent) if name.casefold() == path.name.casefold()]
    except OSError:
        names = []
    return parent / (names[0] if len(names) == 1 else path.name)


def _parse(line: str) -> Path | None:
    text = line.strip()
    return _respell(Path(text)) if text.startswith("/") and "\0" not in text else None


def load() -> list[Path]:
    """The pinned paths. A bad line is named and skipped."""
    pins = []
    for number, line in enumerate(_lines(), start=1):
        if pin := _parse(line):
            pins.append(pin)
        elif line.strip() and not line.strip().startswith("#"):
            print(
                f"tiercache: {_file()}, line {number}: skipping {line.strip()[:80]!r}, which is not an absolute path",
                file=sys.stderr,
            )
    return list(dict.fromkeys(pins))


def _save(lines: Iterable[str]) -> None:
    system.replace(_file(), "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))


def add(paths: list[Path]) -> None:
    """Append those that are new, keeping the owner's comments."""
    for path in paths:
        if str(path) != str(path).strip() or "\n" in str(path) or "\r" in str(path):
            raise TierCacheError(f"{str(path)!r} has a line break or ends in a space. Pin its folder instead.")
    lines = _lines()
    known = set(map(_parse, lines))
    _save([*lines, *(str(path) for path in dict.fromkeys(paths) if path not in known)])


def remove(paths: list[Path]) -> None:
    """Remove all of them, or none."""
    lines = _lines()
    known = set(map(_parse, lines))
    for path in paths:
        if path not in known:
            raise TierCacheError(f"{path} is not pinned. `tiercache pin` lists what is.")
    _save(line for line in lines if _parse(line) not in paths)
