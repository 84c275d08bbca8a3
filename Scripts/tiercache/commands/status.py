"""`tiercache status`."""

import argparse
import contextlib
import json
import sys
import time

from tiercache.commands import Subparsers, add_command
from tiercache.volume import status, status_text

_INTERVAL = 2
_CLEAR_SCREEN = "\x1b[H\x1b[J"
_DETAILS = """\
Wear and the firmware's report need root.

examples:
  sudo tiercache status
  sudo tiercache status --watch --json    one JSON object a line
"""


def register(subparsers: Subparsers) -> None:
    """Add the command."""
    parser = add_command(subparsers, "status", "show what the cache is doing, and what firmware did", _DETAILS)
    parser.add_argument("--watch", action="store_true", help=f"repeat every {_INTERVAL} seconds, until Ctrl-C")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _show(arguments: argparse.Namespace) -> None:
    report = status.gather()
    if arguments.json:
        text = json.dumps(report, indent=None if arguments.watch else 2)
    else:
        text = status_text.render(report)
        if arguments.watch:
            text = _CLEAR_SCREEN + text if sys.stdout.isatty() else f"{text}\n"
    print(text, flush=True)


def _run(arguments: argparse.Namespace) -> int:
    _show(arguments)
    with contextlib.suppress(KeyboardInterrupt):
        while arguments.watch:
            time.sleep(_INTERVAL)
            _show(arguments)
    return 0
