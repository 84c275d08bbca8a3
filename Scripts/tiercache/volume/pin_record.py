"""How the last refresh of each pin went. Root keeps the whole record, and a copy with what every user may see."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from tiercache import files
from tiercache.errors import TierCacheError
from tiercache.system import sysroot
from tiercache.volume import pin_files, pin_list, safe_paths

_PUBLIC_RECORD = "/var/lib/tiercache/public-pins.json"
# The real text can name any file below the pin.
_PUBLIC_PROBLEM = "not all of it could be cached; `sudo tiercache pin` says why"


@dataclass
class Result:
    """`fast_bytes` of the `bytes` were on the fast drive already. `gap_bytes` of them are left to the slow drive."""

    path: str
    refreshed: str | None = None
    files: int = 0
    bytes: int = 0
    fast_bytes: int = 0
    problem: str | None = None
    striped_files: int = 0
    gap_bytes: int = 0


@dataclass(frozen=True)
class Report:
    pins: list[Result]
    # How many more pins only root may see.
    hidden: int = 0


def _results(entries: list[dict[str, Any]]) -> list[Result]:
    return [Result(**{key.name: entry[key.name] for key in fields(Result) if key.name in entry}) for entry in entries]


def _only_public(results: list[Result]) -> Report:
    shown = [result for result in results if safe_paths.is_public(Path(result.path))]
    return Report(
        [replace(each, problem=each.problem and _PUBLIC_PROBLEM) for each in shown], len(results) - len(shown)
    )


def full_report() -> Report:
    """Each pin, with the figures of its last refresh. This is for root's eyes."""
    try:
        last = {result.path: result for result in _results(json.loads(sysroot.path(pin_list.RECORD).read_bytes()))}
    except (FileNotFoundError, ValueError, TypeError):
        last = {}
    return Report([last.get(str(pin), Result(str(pin))) for pin in pin_list.load()])


def public_report() -> Report:
    """Only the pins that every user can find and read."""
    with contextlib.suppress(PermissionError):
        return _only_public(full_report().pins)
    try:
        stored = json.loads(sysroot.path(_PUBLIC_RECORD).read_bytes())
        report = _only_public(_results(stored["pins"]))
        return replace(report, hidden=report.hidden + stored["hidden"])
    except (OSError, ValueError, KeyError, TypeError):
        raise TierCacheError("Only root can list the pins until the next refresh. Use sudo.") from None


def allowing_for_lost_caches(report: Report) -> Report:
    """What the last refresh found says nothing about a volume that has lost its cache since."""
    mounted = pin_files.MountedVolumes()

    def corrected(result: Result) -> Result:
        with contextlib.suppress(OSError):
            volume = mounted.volume_of(safe_paths.resolve(Path(result.path)).path)
            if volume is None or not volume.has_cache:
                return replace(result, fast_bytes=0, problem="not on a volume that has a cache")
        return result

    return replace(report, pins=list(map(corrected, report.pins)))


def make_private() -> None:
    """The list may have been written by hand, and an earlier release left both files readable by everyone."""
    for name in (pin_list.FILE, pin_list.RECORD):
        file = sysroot.path(name)
        if file.exists() and file.stat().st_mode & 0o077:
            file.chmod(files.PRIVATE)


def _for_record(result: Result, settled: set[Path]) -> dict[str, Any]:
    """A pin whose drive is not mounted yet may still need its letter case corrected."""
    has_existed = Path(result.path) in settled or os.path.lexists(result.path)
    return asdict(result) if has_existed else asdict(result) | {"never_found": True}


def save(results: list[Result]) -> None:
    """Store both copies. Results for paths that are no longer pinned are left out."""
    pinned = set(map(str, pin_list.load()))
    results = [result for result in results if result.path in pinned]
    settled = pin_list.settled_spellings()
    record = [_for_record(result, settled) for result in results]
    files.replace(sysroot.path(pin_list.RECORD), json.dumps(record).encode(), files.PRIVATE)
    files.replace(sysroot.path(_PUBLIC_RECORD), json.dumps(asdict(_only_public(results))).encode(), files.PUBLIC)
