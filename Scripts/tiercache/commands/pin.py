"""`tiercache pin` and `tiercache unpin`."""

import argparse
import json
import signal
import sys
from typing import Any

from tiercache.commands import Subparsers, add_command
from tiercache.errors import TierCacheError
from tiercache.units import format_size
from tiercache.volume import pin_files, pin_list, refresh, system

_DETAILS = """\
bcache has no true pinning, so this is best effort: pinned files are read again
after each boot, after each package update and every four hours. A program
brings its shared libraries, and a folder everything in it.

examples:
  sudo tiercache pin gimp /usr/lib/firefox-esr
  tiercache pin    list the pins, and how much of each the fast drive served
"""


def register(subparsers: Subparsers) -> None:
    """Add both commands."""
    parser = add_command(subparsers, "pin", "keep files and applications on the fast drive (best effort)", _DETAILS)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a file, a folder or a command")
    parser.add_argument("--refresh", action="store_true", help="read the pins and the boot loader's data now")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_pin)

    parser = add_command(subparsers, "unpin", "stop keeping files on the fast drive")
    parser.add_argument("paths", nargs="+", metavar="PATH")
    parser.set_defaults(run=_unpin)


def _add(names: list[str]) -> None:
    paths = [pin_files.locate(name) for name in names]
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise TierCacheError(f"{path} is not a file, a folder or a command. Nothing was pinned.")
        if pin_files.Mounts().volume_of(path.resolve()) is None:
            raise TierCacheError(f"{path} is not on a cached volume. Nothing was pinned.")
    pin_list.add(paths)


def _print_table(pins: list[dict[str, Any]]) -> None:
    if not pins:
        print("Nothing is pinned.")
        return
    print(f"{'SIZE':>10}  {'FILES':>6}  {'FAST':>4}  {'REFRESHED':16}  PATH")
    for pin in pins:
        share = f"{100 * pin['fast_bytes'] // pin['bytes']}%" if pin["bytes"] else "-"
        when = pin["refreshed"][:16].replace("T", " ") if pin["refreshed"] else "never"
        text = pin["path"] + (f"  ({pin['problem']})" if pin["problem"] else "")
        text = text.encode(errors="backslashreplace").decode()
        print(f"{format_size(pin['bytes']):>10}  {pin['files']:>6}  {share:>4}  {when:16}  {text}")
    print("FAST is the share that was already on the fast drive at that refresh. Pinning is best effort.")


def _pin(arguments: argparse.Namespace) -> int:
    if arguments.paths or arguments.refresh:
        system.require_root("pin or refresh files")
        if arguments.paths:
            _add(arguments.paths)
        # Unwind when systemd stops us, so that the tuning is put back.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        refresh.refresh()
    pins = refresh.report()
    if arguments.json:
        print(json.dumps({"pins": pins}, indent=2))
    else:
        _print_table(pins)
    return 0


def _unpin(arguments: argparse.Namespace) -> int:
    system.require_root("unpin files")
    paths = [pin_files.locate(name) for name in arguments.paths]
    pin_list.remove(paths)
    for path in paths:
        print(f"Unpinned {path}")
    return 0
