"""`tiercache mend`"""

from tiercache.commands import Subparsers, _jobs, add_command

_DETAILS = """\
For a slow drive on which gdisk, parted or an installer wrote a partition table. That table is removed, and the volume
comes back without a cache; `tiercache attach` then gives it one. Name the old cache, so that it can be checked for
unwritten data. If it is interrupted, run it again.

example:
  tiercache mend --cache /dev/nvme1n1 --backing /dev/nvme0n1"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "mend", "bring back a volume whose superblock was overwritten", _DETAILS)
    _jobs.add_options(parser, "mend", ["--discard-dirty", "--trust-cache"])
