"""`tiercache mode`."""

import argparse

from tiercache.commands import Subparsers, add_command
from tiercache.volume import mode, sysfs, system

_DETAILS = """\
modes:
  writethrough  writes go to both drives; losing the fast one loses nothing
  writeback     writes go to the fast drive first; the volume then needs both
  writearound   writes go to the slow drive, and only reads are cached

example:
  sudo tiercache mode writeback
"""


def register(subparsers: Subparsers) -> None:
    """Add the command."""
    parser = add_command(subparsers, "mode", "choose how writes are cached", _DETAILS)
    parser.add_argument("mode", type=lambda text: text.strip().lower(), choices=mode.MODES)
    parser.add_argument("--volume", help="a device or a label, where there are several volumes")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    volume = sysfs.choose(arguments.volume)
    system.require_root("change the mode")
    mode.change(volume, arguments.mode)
    print(f"/dev/{volume.name} is in {arguments.mode} mode.")
    if arguments.mode == "writeback":
        print("The slow drive's write cache is off. From now on the volume needs both drives.")
    return 0
