"""Find the drives, and the pair that is worth caching."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tiercache.system import disktool
from tiercache.units import format_size

Drive = dict[str, Any]
Report = dict[str, Any]

_COMMAND_FOR = {"gpt": "enable", "blank": "create", "backing": "attach"}
_HOLDS = {
    "blank": "nothing",
    "gpt": "GPT partitions",
    "mbr": "MBR partitions",
    "data": "data",
    "rst": "an Intel RST volume",
    "cache": "a cache",
    "backing": "a volume",
    "unreadable": "unknown (cannot be read; try as root)",
}


def _candidates(drives: list[Drive], modules: list[dict[str, Any]]) -> list[tuple[Drive, Drive]]:
    """Pairs of cache and backing. Outside a module, only a choice that leaves no doubt is made."""
    by_path = {drive["path"]: drive for drive in drives}
    if modules:
        whole = [module for module in modules if module["optane"] and module["nand"]]
        pairs = [(by_path[module["optane"]], by_path[module["nand"]]) for module in whole]
        if pairs:
            return pairs
    fixed = sorted((drive for drive in drives if not drive["removable"]), key=lambda drive: drive["size"])
    if len(fixed) != 2 or fixed[0]["size"] == fixed[1]["size"]:
        return []
    return [(fixed[0], fixed[1])] if fixed[0]["role"] == "optane" or fixed[0]["holds"] == "blank" else []


def _propose(drives: list[Drive], modules: list[dict[str, Any]]) -> dict[str, str] | None:
    sets = [drive["set_uuid"] for drive in drives if drive["set_uuid"]]
    for cache, backing in _candidates(drives, modules):
        in_use = backing["set_uuid"] is not None and sets.count(backing["set_uuid"]) > 1
        foreign = cache["holds"] == "cache" and backing["holds"] != "backing"
        if backing["holds"] in _COMMAND_FOR and cache["holds"] not in ("rst", "backing") and not (in_use or foreign):
            return {"command": _COMMAND_FOR[backing["holds"]], "cache": cache["path"], "backing": backing["path"]}
    return None


def scan(sysfs: Path = Path("/sys"), images: Sequence[Path] = ()) -> Report:
    """Describe the drives of `sysfs`, whose nodes are in the `dev` beside it, or else the given images."""
    report: Report = json.loads(disktool.run(["scan", "--", *images]).stdout)
    report["proposal"] = _propose(report["drives"], report["modules"])
    return report


def _holds(drive: Drive, drives: list[Drive]) -> str:
    partners = [other for other in drives if other is not drive and other["set_uuid"] == drive["set_uuid"]]
    text = _HOLDS[drive["holds"]]
    if drive["set_uuid"] and partners:
        text += f" {'for' if drive['holds'] == 'cache' else 'cached by'} {partners[0]['path']}"
    return f"the driver, and {text}" if drive["has_driver"] else text


def describe(report: Report) -> str:
    """The report, for people."""
    drives = report["drives"]
    rows = [("DRIVE", "SIZE", "MODEL", "SERIAL", "HOLDS")]
    rows += [
        (d["path"], format_size(d["size"]), d["model"] or "-", d["serial"] or "-", _holds(d, drives)) for d in drives
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    sections = [table if drives else ["No drives were found."]]
    notes = [
        f"{module['product']}: Optane half {module['optane'] or 'not visible'}, "
        f"NAND half {module['nand'] or 'not visible'}."
        for module in report["modules"]
    ]
    sections.append(notes or ["No hybrid module was found."])
    sections.append([f"Warning: {finding['message']}." for finding in report["findings"]])
    if proposal := report["proposal"]:
        command = ["tiercache", proposal["command"], "--cache", proposal["cache"], "--backing", proposal["backing"]]
        sections.append(["To cache this pair:", f"  {shlex.join(command)}"])
    return "\n\n".join("\n".join(section) for section in sections if section)
