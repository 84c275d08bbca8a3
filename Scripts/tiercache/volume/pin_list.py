"""/etc/tiercache/pins: one absolute path a line, with # for comments. Only root may read it."""

import os
from collections.abc import Iterable
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import files, sysroot
from tiercache.volume import safe_paths

FILE = "/etc/tiercache/pins"

_HEADING = "# Files and folders that `tiercache pin` keeps on the fast drive, one a line."


def _lines() -> list[str]:
    try:
        text = sysroot.path(FILE).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except FileNotFoundError:
        return [_HEADING]
    return text.removesuffix("\n").split("\n")


def _names_in(folder: Path) -> list[str]:
    try:
        with safe_paths.opened(safe_paths.resolve(folder).path, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
            return os.listdir(descriptor)
    except OSError:
        return []


def _with_right_case(path: Path) -> Path:
    """Correct each name that does not exist, if exactly one other differs from it only in letter case."""
    corrected = Path(path.anchor)
    for name in path.parts[1:]:
        matches = [other for other in _names_in(corrected) if other.casefold() == name.casefold()]
        corrected /= matches[0] if len(matches) == 1 else name
    return corrected


def _parse(line: str) -> Path | None:
    text = line.strip()
    return _with_right_case(Path(text)) if text.startswith("/") and "\0" not in text else None


def load() -> list[Path]:
    """The pinned paths."""
    return list(dict.fromkeys(filter(None, map(_parse, _lines()))))


def bad_lines() -> dict[int, str]:
    """The lines that `load` skips because they are not absolute paths, by number."""
    lines = enumerate(map(str.strip, _lines()), start=1)
    return {number: line for number, line in lines if line and not line.startswith("#") and not _parse(line)}


def _save(lines: Iterable[str]) -> None:
    content = "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
    files.replace(sysroot.path(FILE), content, files.PRIVATE)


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
            raise TierCacheError(f"{path} is not pinned. `sudo tiercache pin` lists what is.")
    _save(line for line in lines if _parse(line) not in paths)
