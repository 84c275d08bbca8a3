"""`tiercache scan`"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tiercache.commands import Subparsers, add_command
from tiercache.commands._terminal import printable, wrapped
from tiercache.units import format_size

if TYPE_CHECKING:
    from tiercache.doctor.next_steps import Step
    from tiercache.system.disktool_json import Drive, Scan

_DETAILS = """\
Reads the drives and changes nothing.

examples:
  sudo tiercache scan
  tiercache scan --json cache.img disk.img"""
_HOLDS = {
    "blank": "nothing",
    "gpt": "GPT partitions",
    "mbr": "MBR partitions",
    "data": "data",
    "rst": "an Intel RST volume",
    "cache": "a cache",
    "backing": "a volume",
    "overwritten": "a volume whose superblock was overwritten (see `tiercache mend`)",
    "unreadable": "unknown (cannot be read; try as root)",
}


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "scan", "list drives and hybrid modules, and propose the next step", _DETAILS)
    parser.add_argument("images", nargs="*", type=Path, metavar="IMAGE", help="look at these instead of the drives")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.convert import mode_advice, scan
    from tiercache.doctor import next_steps

    report = scan.scan(arguments.images)
    steps = next_steps.find(report, images=bool(arguments.images))
    if arguments.json:
        advice = [{"message": step.sentence(), "command": step.proposed} for step in steps]
        print(json.dumps({**report, "next_steps": advice}, indent=2))
    else:
        print(describe(report, steps))
        drives, proposal = {drive["path"]: drive for drive in report["drives"]}, report["proposal"]
        if proposal and (mode := mode_advice.for_pair(drives[proposal["cache"]], drives[proposal["backing"]])):
            print(f"\n{wrapped(mode)}")
    return 0


def _with_partner(role: str, set_uuid: str | None, drives: list[Drive]) -> str:
    wanted, link = ("backing", "for") if role == "cache" else ("cache", "cached by")
    for other in drives:
        if any((member["role"], member["set_uuid"]) == (wanted, set_uuid) for member in other["members"]):
            return f"{_HOLDS[role]} {link} {other['path']}"
    return _HOLDS[role]


def describe_contents(drive: Drive, drives: list[Drive]) -> str:
    text = _HOLDS[drive["holds"]]
    if drive["holds"] in ("cache", "backing"):
        text = _with_partner(drive["holds"], drive["set_uuid"], drives)
    else:
        for member in drive["members"]:
            if member["partition"]:
                text += (
                    f"; partition {member['partition']}: {_with_partner(member['role'], member['set_uuid'], drives)}"
                )
    return f"the driver, and {text}" if drive["has_driver"] else text


def _health(drive: Drive) -> str:
    if drive["wear_percent"] is None:
        return "-"
    return f"{drive['wear_percent']}%" + (", WARNING" if drive["critical_warning"] else "")


def describe(report: Scan, steps: Sequence[Step] = ()) -> str:
    """The report, for people."""
    drives = report["drives"]
    rows: list[tuple[str, ...]] = [("DRIVE", "SIZE", "MODEL", "SERIAL", "WEAR", "HOLDS")]
    rows += [
        (
            d["path"],
            format_size(d["size"]),
            d["model"] or "-",
            d["serial"] or "-",
            _health(d),
            describe_contents(d, drives),
        )
        for d in drives
    ]
    rows = [tuple(map(printable, row)) for row in rows]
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
    for step in steps:
        if step.proposed:
            sections.append([wrapped(f"{step.message}:"), f"  {step.proposed}"])
        else:
            sections.append([wrapped(line) for line in step.sentence().splitlines()])
    return "\n\n".join("\n".join(section) for section in sections if section)
