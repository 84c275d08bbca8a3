"""`tiercache status`"""

import argparse
import contextlib
import json
import time

from tiercache.commands import Subparsers, _status_text, _terminal, add_command

_INTERVAL = 2
_DETAILS = """\
Only root is shown the drives' wear, the firmware's report and the names of files that cannot be read.

examples:
  sudo tiercache status
  sudo tiercache status --watch --json    one JSON object a line
  tiercache status --check                for monitoring tools
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "status", "show what the cache is doing, and what firmware did", _DETAILS)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--check", action="store_true", help="print only what needs attention, and exit with 1 if anything does"
    )
    instead.add_argument("--dismiss", action="store_true", help="first withdraw the alerts, which you have dealt with")
    instead.add_argument("--watch", action="store_true", help=f"repeat every {_INTERVAL} seconds, until Ctrl-C")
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


def _check(*, as_json: bool) -> int:
    from tiercache.volume import status

    report = status.gather(name_files=False)
    lines = map(_terminal.printable, report["problems"] or ["Nothing needs attention."])
    print(json.dumps(report, indent=2) if as_json else "\n".join(lines))
    return 1 if report["problems"] else 0


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.volume import alerts

    if arguments.check:
        return _check(as_json=arguments.json)
    if arguments.dismiss:
        alerts.dismiss()
    _show(arguments)
    with contextlib.suppress(KeyboardInterrupt):
        while arguments.watch:
            time.sleep(_INTERVAL)
            _show(arguments)
    return 0
