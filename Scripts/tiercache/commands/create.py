"""`tiercache create`"""

import argparse

from tiercache.commands import Subparsers, add_command
from tiercache.convert import jobs

_DETAILS = """\
Linux shows the volume as /dev/bcacheN. Partition that like any disk.

example:
  tiercache create --cache /dev/nvme1n1 --backing /dev/nvme0n1"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "create", "make a new, empty cached volume", _DETAILS)
    jobs.add_options(parser, ["--wipe-cache", "--wipe-backing"])
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    return jobs.run("create", arguments)
