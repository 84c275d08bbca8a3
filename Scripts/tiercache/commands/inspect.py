"""`tiercache inspect`"""

import argparse

from tiercache.commands import Subparsers, add_command

_DETAILS = """\
Verifies the whole cache with the firmware's own code, and writes nothing. The devices must not be in use.
Name whole drives, partitions or images: members in a drive's partitions are found.

exit codes: 0 the volume would boot; 1 it would not; 2 the devices could not be examined

examples:
  tiercache inspect /dev/nvme1n1 /dev/nvme0n1
  tiercache inspect --json slow.img             what happens without the fast drive
"""


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.system import disktool

    devices = [device for device in (arguments.cache, arguments.backing) if device is not None]
    return disktool.inspect(devices, as_json=arguments.json)


def register(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers, "inspect", "check a fast and a slow drive as firmware would, and say if they boot", _DETAILS
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("cache", metavar="CACHE", help="a device or image; the two may come in either order")
    parser.add_argument("backing", metavar="BACKING", nargs="?", help="leave it out to examine one alone")
    parser.set_defaults(run=_run)
