"""The two drives that `setup` is about."""

import os
from dataclasses import dataclass
from pathlib import Path

from tiercache.convert import scan
from tiercache.errors import TierCacheError
from tiercache.setup.record import Identity, Record
from tiercache.system.disktool_json import Drive
from tiercache.volume import sysfs

_NAME_THEM = "Name them: `tiercache setup --cache FAST --backing SLOW`. `tiercache scan` lists the drives."


@dataclass(frozen=True)
class Pair:
    # None if the fast drive is gone.
    cache: Drive | None
    backing: Drive


def identity(drive: Drive) -> Identity:
    return Identity(drive["model"] or "", drive["serial"] or "", drive["size"])


def _at(drives: list[Drive], path: Path | str) -> Drive:
    for drive in drives:
        if os.path.realpath(drive["path"]) == os.path.realpath(path):
            return drive
    raise TierCacheError(
        f"{path} is not one of this machine's drives, which `tiercache scan` lists. "
        "For a partition or an image, use `tiercache enable`."
    )


def _recorded(drives: list[Drive], wanted: Identity | None) -> Drive | None:
    """Names change between boots. Two drives that look alike are never guessed between."""
    matches = [drive for drive in drives if identity(drive) == wanted]
    return matches[0] if len(matches) == 1 else None


def _with_own_cache(found: scan.Report, slow: Drive) -> Pair:
    """A volume in one of the drive's partitions is not `setup`'s, and neither is its cache."""
    return Pair(scan.only_cache(slow, scan.caches_of(slow, found)) if slow["set_uuid"] else None, slow)


def _running(found: scan.Report) -> Pair | None:
    volumes = sysfs.volumes()
    if len(volumes) > 1:
        raise TierCacheError(f"There are several volumes, so it is not clear which drives you mean. {_NAME_THEM}")
    if not volumes:
        return None
    return _with_own_cache(found, _at(found["drives"], volumes[0].backing.node))


def _proposed(found: scan.Report) -> Pair | None:
    """A module's halves count even if they hold something that stands in the way. The checks then say what."""
    names = [(found["proposal"]["cache"], found["proposal"]["backing"])] if found["proposal"] else []
    names += [(each["optane"], each["nand"]) for each in found["modules"] if each["optane"] and each["nand"]]
    return Pair(_at(found["drives"], names[0][0]), _at(found["drives"], names[0][1])) if names else None


def _with_driver(drives: list[Drive]) -> Pair | None:
    holders = [drive for drive in drives if drive["has_driver"]]
    others = [drive for drive in drives if not drive["has_driver"] and not drive["removable"]]
    return Pair(holders[0], others[0]) if len(holders) == len(others) == 1 else None


def find(cache: Path | None, backing: Path | None, record: Record | None, *, undo: bool) -> Pair:
    """The drives that were named, or else those of an unfinished run, or else the only ones that can be meant."""
    found = scan.scan()
    drives = found["drives"]
    if backing:
        slow = _at(drives, backing)
        return Pair(_at(drives, cache), slow) if cache else _with_own_cache(found, slow)
    if cache:
        raise TierCacheError(f"--cache needs --backing too. {_NAME_THEM}")
    if record and (recorded := _recorded(drives, record.backing)):
        return Pair(_recorded(drives, record.cache), recorded)
    if record:
        raise TierCacheError(f"The slow drive of the unfinished set-up was not found. Connect it. Or: {_NAME_THEM}")
    pair = (_running(found) or _proposed(found)) if undo else (_proposed(found) or _running(found))
    if pair := pair or _with_driver(drives):
        return pair
    causes = "".join(f"{finding['message']}. " for finding in found["findings"])
    raise TierCacheError(f"{causes}It is not clear which drives you mean. {_NAME_THEM}")
