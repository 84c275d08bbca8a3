"""`tiercache attach`"""

import argparse

from tiercache.commands import Subparsers, add_command
from tiercache.convert import jobs

_DETAILS = """\
For a volume that was detached, or whose cache drive was replaced. The mode becomes writethrough.
On the running system's own disk, the work is done at the next boot.

example:
  tiercache attach --cache /dev/nvme1n1 --backing /dev/nvme0n1"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "attach", "give an uncached volume a freshly formatted cache", _DETAILS)
    jobs.add_options(parser, ["--wipe-cache", "--discard-dirty"])
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    return jobs.run("attach", arguments, jobs.check_request_will_run)
