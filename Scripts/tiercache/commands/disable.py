"""`tiercache disable`"""

import argparse

from tiercache.commands import Subparsers, add_command
from tiercache.convert import jobs

_DETAILS = """\
On the running system's own disk, the work is done at the next boot. If it is cut off, run it again.
Leave out --cache only where that drive is gone.

example:
  tiercache disable --cache /dev/nvme1n1 --backing /dev/nvme0n1"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "disable", "write everything back and restore a plain disk", _DETAILS)
    jobs.add_options(parser, ["--discard-dirty"], needs_cache=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    return jobs.run("disable", arguments, jobs.check_request_will_run)
