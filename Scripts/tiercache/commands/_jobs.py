"""What the commands that run a job share: their options, and showing the plan before running it."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tiercache.commands._confirm import add_confirmation_options, confirm
from tiercache.commands._terminal import printable

if TYPE_CHECKING:
    from tiercache.convert.jobs import Kind, Plan, Request

_CONSENTS = {
    "--wipe-cache": "erase the fast drive even if it holds data",
    "--wipe-backing": "go ahead even if the slow drive holds data, which is then lost",
    "--break-other-systems": "convert a disk with Windows or BitLocker on it, which then cannot start or be read",
    "--discard-dirty": "give up the data that only a lost or damaged fast drive holds",
    "--trust-cache": "write the fast drive's data back, although the slow drive might be newer",
    "--forget-volume": "give up a volume that was overwritten, and cache the disk as it is now",
}
_RESCUE_ADVICE = """\
This disk will boot only where the TierCache driver runs. A lost fast drive or a firmware update can take the
driver away, so make a rescue stick first: `tiercache rescue-image -o rescue.img`, then copy that to a USB stick.
"""


def add_options(parser: argparse.ArgumentParser, kind: Kind, consents: Sequence[str]) -> None:
    """Add the drives, the flags that permit a loss, --dry-run and --yes."""
    for option, drive, optional in (("--cache", "fast", ("mend",)), ("--backing", "slow", ())):
        required = kind not in ("disable", "attach", *optional)
        parser.add_argument(option, type=Path, required=required, metavar="DEV", help=f"the {drive} drive, or an image")
    for flag in consents:
        parser.add_argument(flag, dest="consents", action="append_const", const=flag, default=[], help=_CONSENTS[flag])
    add_confirmation_options(parser)
    parser.set_defaults(run=partial(_run, kind), skip_boot_checks=False)


def _print_lines(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(line, flush=True)


def print_plan(plan: Plan, last_steps: Sequence[str] = ()) -> None:
    """`last_steps` are what the caller does after the job."""
    steps = [f"  {number}. {printable(step)}" for number, step in enumerate([*plan.job["steps"], *last_steps], start=1)]
    _print_lines("The plan:", *steps, *plan.job["notes"], plan.job["result"])
    print(flush=True)


def _run(kind: Kind, arguments: argparse.Namespace) -> int:
    from tiercache.convert import jobs, unnamed

    cache, backing = unnamed.complete(kind, arguments.cache, arguments.backing)
    return show_and_run(jobs.Request(kind, backing, cache, arguments.consents, arguments.skip_boot_checks), arguments)


def show_and_run(request: Request, arguments: argparse.Namespace) -> int:
    """Print the plan, and carry it out if the user agrees."""
    from tiercache.convert import jobs

    plan = jobs.plan(request)
    if not plan.job["steps"]:
        # Running it changes no disk, but withdraws any request that waits for the next boot.
        outcome = plan.job if arguments.dry_run else jobs.run(plan)
        _print_lines(*outcome["notes"], outcome["result"])
        return 0

    if plan.will_need_driver:
        print(_RESCUE_ADVICE)
    print_plan(plan)
    if confirm(arguments):
        _print_lines(jobs.run(plan)["result"])
    return 0
