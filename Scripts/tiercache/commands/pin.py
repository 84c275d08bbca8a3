"""`tiercache pin` and `tiercache unpin`"""

from __future__ import annotations

import argparse
import dataclasses
import json
import signal
import sys
from typing import TYPE_CHECKING

from tiercache.commands import Subparsers, add_command
from tiercache.commands._terminal import is_logged, printable
from tiercache.units import format_size

if TYPE_CHECKING:
    from tiercache.volume.pin_record import Report, Result

_DETAILS = """\
bcache has no true pinning, so this is best effort: pinned files are read again
after each boot, after each package update, and before other data would push
them out. A program is pinned with its shared libraries, and a folder with
everything in it. A large file may be striped, so that both drives read it.
Links are followed only if nobody but root can change them. Without sudo, the
list has only the pins that every user can read.

examples:
  sudo tiercache pin gimp /usr/lib/firefox-esr
  tiercache pin    list the pins, and how much of each the fast drive served
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "pin", "keep files and applications on the fast drive (best effort)", _DETAILS)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a file, a folder or a command")
    parser.add_argument("--refresh", action="store_true", help="read the pins and the boot loader's data now")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_pin)

    parser = add_command(subparsers, "unpin", "stop keeping files on the fast drive")
    parser.add_argument("paths", nargs="+", metavar="PATH")
    parser.set_defaults(run=_unpin)


def _remarks(pin: Result) -> str:
    remarks = [pin.problem] if pin.problem else []
    if pin.striped_files:
        remarks.insert(0, f"{pin.striped_files} striped, leaving {format_size(pin.gap_bytes)} to the slow drive")
    return f"  ({'; '.join(remarks)})" if remarks else ""


def _print_table(report: Report) -> None:
    if report.pins:
        print(f"{'SIZE':>10}  {'FILES':>6}  {'FAST':>4}  {'REFRESHED':16}  PATH")
        for pin in report.pins:
            share = f"{100 * pin.fast_bytes // pin.bytes}%" if pin.bytes else "-"
            when = pin.refreshed[:16].replace("T", " ") if pin.refreshed else "never"
            text = printable(pin.path + _remarks(pin))
            print(f"{format_size(pin.bytes):>10}  {pin.files:>6}  {share:>4}  {when:16}  {text}")
        print("FAST is the share that was already on the fast drive at that refresh. Pinning is best effort.")
        if any(pin.striped_files for pin in report.pins):
            print("A striped file is read from both drives at once. Its open gaps never count towards FAST.")
    elif not report.hidden:
        print("Nothing is pinned.")
    if report.hidden:
        print(f"Pins not shown: {report.hidden}. `sudo tiercache pin` lists them all.")


def _pin(arguments: argparse.Namespace) -> int:
    from tiercache.system import users
    from tiercache.volume import pin_list, pin_record, pins, refresh

    if arguments.paths:
        pins.add(arguments.paths)
    if arguments.paths or arguments.refresh:
        # A refresh that systemd stops has not failed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        if problem := refresh.refresh().loader_problem:
            print(f"tiercache: the boot loader's data was not cached: {problem}", file=sys.stderr)

    for number, line in pin_list.bad_lines().items() if users.is_root() else ():
        what = "this line" if is_logged(2) else repr(line[:80])
        complaint = f"{pin_list.FILE}, line {number}: skipping {what}, which is not an absolute path that Linux accepts"
        print(f"tiercache: {complaint}", file=sys.stderr)
    report = pin_record.full_report() if users.is_root() and not is_logged(1) else pin_record.public_report()
    report = pin_record.allowing_for_lost_caches(report)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(report), indent=2))
    else:
        _print_table(report)
    return 0


def _unpin(arguments: argparse.Namespace) -> int:
    from tiercache.volume import pins

    for path in pins.remove(arguments.paths):
        print(f"Unpinned {printable(str(path))}")
    return 0
