"""/etc/tiercache/pins: one absolute path a line, with # for comments. Only root may read it."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tiercache import files
from tiercache.errors import TierCacheError
from tiercache.system import sysroot
from tiercache.volume import safe_paths

FILE = "/etc/tiercache/pins"
# `pin_record` writes it.
RECORD = "/var/lib/tiercache/pins.json"

_HEADING = "# Files and folders that `tiercache pin` keeps on the fast drive, one a line."
# Room for every file of a large system, by name.
_LARGEST_FILE = 64 << 20
# Names such as "Track #1" are common.
_COMMENT = re.compile(r"(?<=\s)#(?!\d)")


def _lines() -> list[str]:
    try:
        text = files.read(sysroot.path(FILE), _LARGEST_FILE).decode("utf-8-sig", errors="surrogateescape")
    except FileNotFoundError:
        return [_HEADING]
    return re.sub("\r\n?", "\n", text).removesuffix("\n").split("\n")


def _names_in(folder: Path) -> list[str]:
    try:
        with safe_paths.opened(safe_paths.resolve(folder).path, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
            return os.listdir(descriptor)
    except OSError:
        return []


def settled_spellings() -> set[Path]:
    """The pins that have existed as they are spelt. If one of them is gone, that is no slip of the keyboard."""
    try:
        results = json.loads(sysroot.path(RECORD).read_bytes())
        return {Path(result["path"]) for result in results if "never_found" not in result}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _with_right_case(path: Path, settled: set[Path]) -> Path:
    """Correct each name that does not exist, if exactly one other differs from it only in letter case."""
    if path in settled or os.path.lexists(path):
        return path
    corrected = Path(path.anchor)
    for index, name in enumerate(path.parts[1:], start=1):
        matches = [name]
        if not os.path.lexists(os.path.join(corrected, name)):
            matches = [other for other in _names_in(corrected) if other.lower() == name.lower()]
        if len(matches) != 1:
            return corrected.joinpath(*path.parts[index:])
        corrected /= matches[0]
    return corrected


def _readings(line: str, settled: set[Path]) -> list[Path]:
    """What a line can mean, longest first: a # after a space may start a comment, or be part of a name."""
    text = line.strip()
    if not text.startswith("/") or "\0" in text:
        return []
    ends = [*(comment.start() for comment in _COMMENT.finditer(text, 0, safe_paths.LONGEST_PATH)), len(text)]
    names = (text[:end].rstrip() for end in reversed(ends))
    return [_with_right_case(Path(name), settled) for name in names if len(name) < safe_paths.LONGEST_PATH]


def _parse(lines: list[str]) -> list[Path | None]:
    """Of each line, the longest reading that exists, or else the longest."""
    settled = settled_spellings()
    every = (_readings(line, settled) for line in lines)
    return [next(filter(os.path.lexists, readings), readings[0]) if readings else None for readings in every]


def load() -> list[Path]:
    """The pinned paths."""
    return list(dict.fromkeys(filter(None, _parse(_lines()))))


def bad_lines() -> dict[int, str]:
    """The lines that `load` skips because they are not absolute paths, by number."""
    lines = list(map(str.strip, _lines()))
    parsed = enumerate(zip(lines, _parse(lines), strict=True), start=1)
    return {number: line for number, (line, pin) in parsed if line and not line.startswith("#") and not pin}


def _save(lines: Iterable[str]) -> None:
    content = "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
    if len(content) > _LARGEST_FILE:
        raise TierCacheError(f"{FILE} would grow beyond its limit of 64 MiB. Pin folders instead of their files.")
    files.replace(sysroot.path(FILE), content, files.PRIVATE)


def add(paths: list[Path]) -> None:
    """Append those that are new, keeping the owner's comments."""
    for path in paths:
        if str(path) != str(path).strip() or "\n" in str(path) or "\r" in str(path):
            raise TierCacheError(f"{str(path)!r} has a line break or ends in a space. Pin its folder instead.")
    lines = _lines()
    known = set(_parse(lines))
    _save([*lines, *(str(path) for path in dict.fromkeys(paths) if path not in known)])


def remove(paths: list[Path]) -> None:
    """Remove all of them, or none."""
    lines = _lines()
    pins, settled = _parse(lines), settled_spellings()
    unwanted = set()
    for path in paths:
        # Once a file is gone, it no longer shows where its name ends.
        numbers = [number for number, pin in enumerate(pins) if pin == path] or [
            number
            for number, line in enumerate(lines)
            if path in _readings(line, settled) and not os.path.lexists(path)
        ]
        if not numbers:
            raise TierCacheError(f"{path} is not pinned. `sudo tiercache pin` lists what is.")
        unwanted.update(numbers)
    _save(line for number, line in enumerate(lines) if number not in unwanted)
