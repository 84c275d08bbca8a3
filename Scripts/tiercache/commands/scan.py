"""`tiercache scan`"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from tiercache.commands import Subparsers, add_command
from tiercache.commands._terminal import printable
from tiercache.units import format_size

if TYPE_CHECKING:
    from tiercache.convert.scan import Report
    from tiercache.system.disktool_json import Drive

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
    "unreadable": "unknown (cannot be read; try as root)",
}


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "scan", "list drives and hybrid modules, and propose a pair", _DETAILS)
    parser.add_argument("images", nargs="*", type=Path, metavar="IMAGE", help="look at these instead of the drives")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.convert import scan

    report = scan.scan(arguments.images)
    print(json.dumps(report, indent=2) if arguments.json else describe(report))
    return 0


def _holds(drive: Drive, drives: list[Drive]) -> str:
    partners = [other for other in drives if other is not drive and other["set_uuid"] == drive["set_uuid"]]
    text = _HOLDS[drive["holds"]]
    if drive["set_uuid"] and partners:
        text += f" {'for' if drive['holds'] == 'cache' else 'cached by'} {partners[0]['path']}"
    return f"the driver, and {text}" if drive["has_driver"] else text


def describe(report: Report) -> str:
    """The report, for people."""
    from tiercache.process import shell_command

    drives = report["drives"]
    rows: list[tuple[str, ...]] = [("DRIVE", "SIZE", "MODEL", "SERIAL", "HOLDS")]
    rows += [
        (d["path"], format_size(d["size"]), d["model"] or "-", d["serial"] or "-", _holds(d, drives)) for d in drives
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
    if proposal := report["proposal"]:
        command = ["tiercache", proposal["command"], "--cache", proposal["cache"], "--backing", proposal["backing"]]
        sections.append(["To cache this pair:", f"  {shell_command(command)}"])
    return "\n\n".join("\n".join(section) for section in sections if section)
