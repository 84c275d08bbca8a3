"""`tiercache enable`"""

import argparse

from tiercache.commands import Subparsers, add_command
from tiercache.convert import enable, jobs

_DETAILS = """\
No partition moves, and every GUID stays. On the running system's own disk, the work is done at the next boot;
until then, `tiercache disable` withdraws the request. If it is cut off, run it again.

examples:
  tiercache enable --cache /dev/nvme1n1 --backing /dev/nvme0n1 --dry-run
  tiercache enable --cache cache.img --backing disk.img --skip-boot-checks"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "enable", "cache an existing GPT disk, in place", _DETAILS)
    jobs.add_options(parser, ["--wipe-cache", "--break-other-systems", "--skip-boot-checks"])
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    return jobs.run("enable", arguments, enable.check_boot)
