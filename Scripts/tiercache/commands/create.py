"""`tiercache create`"""

from tiercache.commands import Subparsers, _jobs, add_command

_DETAILS = """\
Linux shows the volume as /dev/bcacheN. Partition that like any disk.

example:
  tiercache create --cache /dev/nvme1n1 --backing /dev/nvme0n1"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "create", "make a new, empty cached volume", _DETAILS)
    _jobs.add_options(parser, "create", ["--wipe-cache", "--wipe-backing"])
