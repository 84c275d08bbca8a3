"""Find the drives, and the pair that is worth caching."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from tiercache.system import disktool
from tiercache.system.disktool_json import Drive, Scan

_COMMAND_FOR = {"gpt": "enable", "blank": "create", "backing": "attach"}


class Proposal(TypedDict):
    command: str
    cache: str
    backing: str


class Report(Scan):
    proposal: Proposal | None


def _candidates(found: Scan) -> list[tuple[Drive, Drive]]:
    """Pairs of fast and slow drive. Without a hybrid module, there is one only if the choice is obvious."""
    by_path = {drive["path"]: drive for drive in found["drives"]}
    halves = [(module["optane"], module["nand"]) for module in found["modules"]]
    if pairs := [(by_path[optane], by_path[nand]) for optane, nand in halves if optane and nand]:
        return pairs
    fixed = sorted((drive for drive in found["drives"] if not drive["removable"]), key=lambda drive: drive["size"])
    if len(fixed) != 2 or fixed[0]["size"] == fixed[1]["size"]:
        return []
    return [(fixed[0], fixed[1])] if fixed[0]["role"] == "optane" or fixed[0]["holds"] == "blank" else []


def _propose(found: Scan) -> Proposal | None:
    sets = [member["set_uuid"] for drive in found["drives"] for member in drive["members"]]
    for cache, backing in _candidates(found):
        if any(drive["members"] and drive["holds"] in ("gpt", "mbr") for drive in (cache, backing)):
            continue
        in_use = backing["set_uuid"] is not None and sets.count(backing["set_uuid"]) > 1
        foreign = cache["holds"] == "cache" and backing["holds"] != "backing"
        if backing["holds"] in _COMMAND_FOR and cache["holds"] not in ("rst", "backing") and not (in_use or foreign):
            return Proposal(command=_COMMAND_FOR[backing["holds"]], cache=cache["path"], backing=backing["path"])
    return None


def scan(images: Sequence[Path] = ()) -> Report:
    """Describe the given images, or else the machine's drives."""
    found = disktool.scan(images)
    return {**found, "proposal": _propose(found)}
