"""`tiercache enable`"""

from tiercache.commands import Subparsers, _jobs, add_command

_DETAILS = """\
No partition moves, and every GUID stays. On the running system's own disk, the work is done at the next boot;
until then, `tiercache disable` withdraws the request. If it is interrupted, run it again.

examples:
  tiercache enable --cache /dev/nvme1n1 --backing /dev/nvme0n1 --dry-run
  tiercache enable --cache cache.img --backing disk.img"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "enable", "cache an existing GPT disk, in place", _DETAILS)
    _jobs.add_options(parser, "enable", ["--wipe-cache", "--break-other-systems", "--forget-volume"])
    parser.add_argument(
        "--skip-boot-checks",
        action="store_true",
        help="go ahead even if a boot loader or an initramfs could not be checked; no other check is skipped",
    )
