"""`tiercache attach`"""

from tiercache.commands import Subparsers, _jobs, add_command

_DETAILS = """\
For a volume that was detached, or whose fast drive was replaced. The mode becomes writethrough.
With --wipe-cache, a cache that is in use is written back and formatted afresh.
The volume may be in use, also as the running system's own disk. There, --discard-dirty and --trust-cache
leave the work to the next boot.
With one volume, its drives need not be named, if the fast one is its old cache or is empty.

examples:
  tiercache attach
  tiercache attach --cache /dev/nvme1n1 --backing /dev/nvme0n1"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "attach", "give an uncached volume a freshly formatted cache", _DETAILS)
    _jobs.add_options(parser, "attach", ["--wipe-cache", "--discard-dirty", "--trust-cache"])
