"""Find the drives, and the pair that is worth caching."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from tiercache.errors import TierCacheError
from tiercache.system import disktool
from tiercache.system.disktool_json import TEMPERATURE_WARNING, Drive, Finding, PendingRequest, Scan

_COMMAND_FOR = {"gpt": "enable", "blank": "create", "backing": "attach"}
_UNFIT_SLOW = {
    "mbr": "the slow drive has MBR partitions, and only a GPT disk can be converted. gdisk can change the table",
    "data": "the slow drive holds data, but no sound GPT. Only a GPT disk or an empty one can be converted",
    "cache": "the slow drive holds a cache",
    "overwritten": "the slow drive holds a volume that must be mended first",
}


class Proposal(TypedDict):
    command: str
    cache: str
    backing: str


class Report(Scan):
    proposal: Proposal | None
    request: PendingRequest | None


def set_uuids(drive: Drive, role: str) -> list[str]:
    """Those of the drive's members that are a "cache", or a "backing"."""
    return [member["set_uuid"] for member in drive["members"] if member["role"] == role]


def caches_of(slow: Drive, found: Scan) -> list[Drive]:
    """The drives that hold a cache of this slow drive. One that holds two is listed twice."""
    wanted = [slow["set_uuid"]] if slow["holds"] == "overwritten" else set_uuids(slow, "backing")
    return [drive for drive in found["drives"] for set_uuid in set_uuids(drive, "cache") if set_uuid in wanted]


def only_cache(slow: Drive, caches: Sequence[Drive]) -> Drive | None:
    """Refuse rather than guess: an old copy of a cache, written back, is wrong data."""
    if len(caches) > 1:
        raise TierCacheError(
            f"{' and '.join(drive['path'] for drive in caches)} all claim to be the cache of {slow['path']}, so "
            "nothing was changed. Unplug the copy, or name the right one with --cache."
        )
    return caches[0] if caches else None


def is_failing(drive: Drive) -> bool:
    return bool((drive["critical_warning_bits"] or 0) & ~TEMPERATURE_WARNING)


def candidates(found: Scan) -> list[tuple[Drive, Drive]]:
    """Pairs of fast and slow drive. Without a hybrid module, there is one only if the choice is obvious."""
    by_path = {drive["path"]: drive for drive in found["drives"]}
    halves = [(module["optane"], module["nand"]) for module in found["modules"]]
    if pairs := [(by_path[optane], by_path[nand]) for optane, nand in halves if optane and nand]:
        return pairs
    fixed = sorted((drive for drive in found["drives"] if not drive["removable"]), key=lambda drive: drive["size"])
    if len(fixed) != 2 or fixed[0]["size"] == fixed[1]["size"]:
        return []
    return [(fixed[0], fixed[1])] if fixed[0]["role"] == "optane" or fixed[0]["holds"] == "blank" else []


def _obstacles(fast: Drive, slow: Drive, found: Scan) -> Iterator[str]:
    for name, drive in (("slow", slow), ("fast", fast)):
        if drive["holds"] == "rst":
            yield "they hold an Intel RST volume. Turn Optane acceleration off in Intel's software first"
        if drive["holds"] == "unreadable":
            yield f"the {name} drive cannot be read"
        if drive["members"] and drive["holds"] in ("gpt", "mbr"):
            yield f"a partition of the {name} drive belongs to a volume"
    if slow["holds"] not in _COMMAND_FOR:
        yield _UNFIT_SLOW.get(slow["holds"], "the slow drive is in use")
    if fast["holds"] in ("backing", "overwritten"):
        yield "the fast drive holds a volume"
    if fast["holds"] == "cache" and slow["holds"] != "backing":
        yield "the fast drive holds the cache of a volume that is not here, and may have the only copy of its data"
    if is_failing(fast):
        yield "the fast drive reports that it is failing"
    sets = [member["set_uuid"] for drive in found["drives"] for member in drive["members"]]
    if sets.count(slow["set_uuid"] or "") > 1:
        yield "the slow drive has a cache already"


def obstacle(fast: Drive, slow: Drive, found: Scan) -> str | None:
    """Why this pair is not proposed."""
    return next(_obstacles(fast, slow, found), None)


def _propose(found: Scan) -> Proposal | None:
    for fast, slow in candidates(found):
        if obstacle(fast, slow, found) is None:
            return Proposal(command=_COMMAND_FOR[slow["holds"]], cache=fast["path"], backing=slow["path"])
    return None


def _findings(found: Scan) -> Iterator[Finding]:
    """A volume on a lone NAND half shows that the slot did work, so another slot is not the cure."""
    lone = [module["nand"] for module in found["modules"] if not module["optane"]]
    bereft = [drive for drive in found["drives"] if drive["path"] in lone and set_uuids(drive, "backing")]
    for finding in found["findings"]:
        drive = next((each for each in bereft if (each["serial"] or "") in finding["message"]), None)
        if drive and finding["name"] == "nand-only" and not caches_of(drive, found):
            message = f"{drive['product']}: the Optane half is gone. Unless the card was moved, that half has failed"
            yield Finding(name="nand-only", message=message)
        else:
            yield finding
    for drive in found["drives"]:
        if (drive["critical_warning_bits"] or 0) & TEMPERATURE_WARNING:
            message = f"{drive['path']} is too hot or too cold. Check its cooling: this warning then clears by itself"
            yield Finding(name="temperature", message=message)


def scan(images: Sequence[Path] = ()) -> Report:
    """Describe the given images, or else the machine's drives."""
    found = disktool.scan(images)
    request = None if images else disktool.pending_request()
    return {**found, "findings": list(_findings(found)), "proposal": _propose(found), "request": request}
