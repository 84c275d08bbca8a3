"""What create, enable, disable and attach share: show the plan, check the system, ask, and run."""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tiercache import process
from tiercache.commands._confirm import add_confirmation_options, confirm
from tiercache.convert import initramfs, mounts
from tiercache.errors import TierCacheError
from tiercache.system import disktool

_FLAGS = {
    "--wipe-cache": "erase a cache drive that holds data",
    "--wipe-backing": "erase a backing drive that holds data",
    "--break-other-systems": "convert a disk with Windows or BitLocker on it, which then cannot start or be read",
    "--discard-dirty": "give up the data that only a lost or damaged cache holds",
    "--skip-boot-checks": "for data disks and images: do not check that the machine will boot from the volume",
}
_FIRST_STEP = re.compile(r"^  1\. ", re.MULTILINE)
_FORBID_HIBERNATION = Path("/usr/lib/tiercache/forbid-hibernation")

Check = Callable[[argparse.Namespace, mounts.DiskUse], None]


def add_options(parser: argparse.ArgumentParser, flags: Sequence[str], *, needs_cache: bool = True) -> None:
    """Add the drives, the given flags, --dry-run and --yes."""
    parser.add_argument("--cache", type=Path, required=needs_cache, metavar="DEV", help="the fast drive, or an image")
    parser.add_argument("--backing", type=Path, required=True, metavar="DEV", help="the slow drive, or an image")
    for flag in flags:
        parser.add_argument(flag, dest="flags", action="append_const", const=flag, default=[], help=_FLAGS[flag])
    add_confirmation_options(parser)


def refuse_if_any(problems: Iterable[str], heading: str) -> None:
    """Raise one error that lists all the problems."""
    lines = [f"  - {problem}" for problem in problems]
    if lines:
        raise TierCacheError("\n".join([heading, *lines]))


def check_request_will_run(_arguments: argparse.Namespace, use: mounts.DiskUse) -> None:
    """A request that no initramfs picks up would lie in wait, and run at some later time."""
    if use.holds_system:
        refuse_if_any(initramfs.problems(Path("/")), "The next boot could not do this, so nothing was changed:")


def run(job: str, arguments: argparse.Namespace, check: Check | None = None) -> int:
    """Run a job now or, on the running system's own disk, leave it for the next boot."""
    use = mounts.use_of(arguments.backing)
    later = use.holds_system and job != "create"
    command = [
        job,
        f"--backing={arguments.backing}",
        *(flag for flag in arguments.flags if flag != "--skip-boot-checks"),
    ]
    command += [f"--cache={arguments.cache}"] if arguments.cache else []
    command += ["--at-next-boot"] if later else []

    plan = disktool.run([*command, "--dry-run"]).stdout
    if not _FIRST_STEP.search(plan):
        return disktool.call([*command, "--dry-run"] if arguments.dry_run else command)
    if check:
        check(arguments, use)
    print("The plan:", plan, sep="\n", flush=True)
    if not confirm(arguments):
        return 0
    # A kernel that resumed after the conversion would write to disks that are no longer as it left them.
    if later and _FORBID_HIBERNATION.exists():
        process.run([_FORBID_HIBERNATION])
    return disktool.call(command)
