"""`tiercache scan`"""

import argparse
import json
from pathlib import Path

from tiercache.commands import Subparsers, add_command
from tiercache.convert import scan

_DETAILS = """\
Reads the drives and changes nothing.

examples:
  sudo tiercache scan
  tiercache scan --json cache.img disk.img"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "scan", "list drives and hybrid modules, and propose a pair", _DETAILS)
    parser.add_argument("images", nargs="*", type=Path, metavar="IMAGE", help="look at these instead of the drives")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--sysfs", type=Path, default=Path("/sys"), help=argparse.SUPPRESS)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    report = scan.scan(arguments.sysfs, arguments.images)
    print(json.dumps(report, indent=2) if arguments.json else scan.describe(report))
    return 0
