"""Find the drives that `disable` and `attach` were not told."""

import os
from pathlib import Path

from tiercache.convert import plain_disk, scan
from tiercache.errors import TierCacheError
from tiercache.system import users
from tiercache.volume import sysfs


def _slow_drives(found: scan.Report, kind: str) -> list[str]:
    """`disable` also withdraws a request to enable, whose disk is not a volume yet."""
    paths = [drive["path"] for drive in found["drives"] if scan.set_uuids(drive, "backing")]
    paths += [str(volume.backing.disk.node) for volume in sysfs.volumes()]
    request = found["request"]
    if kind == "disable" and request and request["job"] == "enable" and request["backing"]:
        paths += filter(None, [request["backing"]["path"]])
    return list(dict.fromkeys(paths))


def _own_cache(found: scan.Report, slow: str) -> Path | None:
    for volume in sysfs.volumes():
        if str(volume.backing.disk.node) == slow and volume.cache:
            return volume.cache.node
    for whole in plain_disk.volumes(found):
        if whole.slow["path"] == slow:
            return whole.request().cache
    drive = next((each for each in found["drives"] if each["path"] == slow), None)
    fast = scan.only_cache(drive, scan.caches_of(drive, found)) if drive else None
    return Path(fast["path"]) if fast else None


def _only_slow_drive(found: scan.Report, kind: str) -> str:
    paths = _slow_drives(found, kind)
    if not paths:
        raise TierCacheError(
            "No drive holds a volume. For an image, or to finish a job that was cut off, give --cache and --backing."
        )
    if len(paths) > 1:
        lines = ["There are several volumes. Name the one that you mean:"]
        for slow in paths:
            fast = _own_cache(found, slow)
            lines.append(f"  {users.command(kind, *(['--cache', str(fast)] if fast else []), '--backing', slow)}")
        raise TierCacheError("\n".join(lines))
    return paths[0]


def _new_cache(found: scan.Report, slow: str) -> Path:
    """A drive that holds anything else is erased only if it was named."""
    proposal = found["proposal"]
    holds = {drive["path"]: drive["holds"] for drive in found["drives"]}
    if proposal and proposal["backing"] == slow and holds[proposal["cache"]] in ("blank", "cache"):
        return Path(proposal["cache"])
    raise TierCacheError(f"No empty fast drive was found for {slow}. Name the one to use with --cache.")


def complete(kind: str, cache: Path | None, backing: Path | None) -> tuple[Path | None, Path]:
    """The fast and the slow drive. `disable` with --backing alone means that the fast drive is gone."""
    if backing and (cache or kind != "attach"):
        return cache, backing
    users.require_root("look for the drives")
    found = scan.scan()
    slow = os.path.realpath(backing) if backing else _only_slow_drive(found, kind)
    cache = cache or _own_cache(found, slow)
    return cache or (_new_cache(found, slow) if kind == "attach" else None), Path(slow)
