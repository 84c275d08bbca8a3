"""`tiercache status`"""

import argparse
import contextlib
import json
import time

from tiercache.commands import Subparsers, _status_text, _terminal, add_command

_INTERVAL = 2
_DETAILS = """\
Only root is shown the drives' wear and the firmware's report.

examples:
  sudo tiercache status
  sudo tiercache status --watch --json    one JSON object a line
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "status", "show what the cache is doing, and what firmware did", _DETAILS)
    parser.add_argument("--watch", action="store_true", help=f"repeat every {_INTERVAL} seconds, until Ctrl-C")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _show(arguments: argparse.Namespace) -> None:
    from tiercache.volume import status

    report = status.gather()
    if arguments.json:
        text = json.dumps(report, indent=None if arguments.watch else 2)
    else:
        text = _status_text.render(report)
        if arguments.watch and not _terminal.clear_screen():
            text += "\n"
    print(text, flush=True)


def _run(arguments: argparse.Namespace) -> int:
    _show(arguments)
    with contextlib.suppress(KeyboardInterrupt):
        while arguments.watch:
            time.sleep(_INTERVAL)
            _show(arguments)
    return 0
