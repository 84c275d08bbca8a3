"""`tiercache export`"""

import argparse

from tiercache.commands import Subparsers, add_command

_DETAILS = """\
The image is a plain disk, as a boot loader would see it. The devices are only read, and must not be in use.
With --salvage, each range that may be old or wrong is listed as "uncertain OFFSET LENGTH", in bytes,
on standard output and in OUT.uncertain. OUT gets its name only when it is complete.

exit codes: 0 an exact copy; 1 refused or failed; 2 bad arguments; 3 salvaged, with uncertain ranges

examples:
  tiercache export /dev/nvme1n1 /dev/nvme0n1 disk.img
  tiercache export --salvage fast.img slow.img rescued.img
  tiercache export --salvage slow.img rescued.img       if the fast drive is lost
"""


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.system import disktool

    return disktool.export(arguments.devices, arguments.out, salvage=arguments.salvage)


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "export", "write the reconstructed volume as a sparse image", _DETAILS)
    parser.add_argument("--salvage", action="store_true", help="rescue what can be read from a damaged pair")
    parser.add_argument("devices", metavar="DEVICE", nargs="+", help="the fast and the slow drive, in either order")
    parser.add_argument("out", metavar="OUT", help="a new image file")
    parser.set_defaults(run=_run)
