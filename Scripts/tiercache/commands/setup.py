"""`tiercache setup`"""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from tiercache.commands import Subparsers, add_command
from tiercache.commands._confirm import add_confirmation_options, confirm
from tiercache.commands._terminal import printable, wrapped
from tiercache.errors import TierCacheError
from tiercache.units import format_size

if TYPE_CHECKING:
    from tiercache.setup.pair import Pair
    from tiercache.setup.plan import Outcome, Plan
    from tiercache.system.disktool_json import Drive

_DETAILS = """\
It finds the two drives, makes every check, shows one plan and asks once.
The system's own disk then needs one restart, or two if a key must be enrolled.
A data drive needs none. Run it again at any point: it says where things stand,
and goes on.

examples:
  sudo tiercache setup
  sudo tiercache setup --cache /dev/nvme0n1 --backing /dev/sda --dry-run
  sudo tiercache setup --undo
"""
_NO_STICK = "You have no rescue stick yet. To make one, run `sudo tiercache setup --stick DEV`."
_LONGEST_PATH = 4096
_LOGIN_MESSAGE = "/run/motd.d/tiercache"


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "setup", "go the whole way to a cached disk, or back", _DETAILS)
    parser.add_argument("--undo", action="store_true", help="go back to a plain disk, and remove the driver")
    parser.add_argument("--cache", type=Path, metavar="DEV", help="the fast drive, if it is not obvious")
    parser.add_argument("--backing", type=Path, metavar="DEV", help="the slow drive, if it is not obvious")
    parser.add_argument("--stick", type=Path, metavar="DEV", help="erase this USB drive, and make it the rescue stick")
    add_confirmation_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON; needs --yes or --dry-run")
    parser.add_argument("--resume", action="store_true", help="go on after a restart; the package runs this at boot")
    parser.set_defaults(run=_run)


def _describe(drive: Drive) -> str:
    from tiercache.commands.scan import describe_contents

    facts = drive["model"] or "unknown model", format_size(drive["size"]), f"serial {drive['serial'] or 'unknown'}"
    return printable(f"{drive['path']}: {', '.join(facts)}; holds {describe_contents(drive, [])}")


def _print_plan(plan: Plan, steps: list[str], *, undo: bool) -> None:
    from tiercache.convert import mode_advice

    print(f"Slow drive  {_describe(plan.pair.backing)}")
    print(f"Fast drive  {_describe(plan.pair.cache) if plan.pair.cache else 'not found'}")
    print("\nThe plan:", *(f"  {number}. {printable(step)}" for number, step in enumerate(steps, start=1)), sep="\n")
    if not undo and plan.pair.cache and (advice := mode_advice.for_pair(plan.pair.cache, plan.pair.backing)):
        print(f"\n{wrapped(advice)}")
    losses = [*(["All that the fast drive holds now is ERASED."] if plan.erases_data else []), *plan.losses]
    if losses:
        print("\nWhat you lose:", *(f"  - {loss}" for loss in losses), sep="\n")
    print("\nMake a backup first.", flush=True)


def _offer_stick(pair: Pair) -> None:
    from tiercache.setup import stick

    print("\nA rescue stick starts this disk if the fast drive dies. Plug in a USB stick that may be erased.")
    while True:
        print(*(f"  {_describe(drive)}" for drive in stick.candidates(pair)), sep="\n")
        print("Type its name to ERASE it, `list` to look again, or just Enter for no stick: ", end="", flush=True)
        if not (answer := sys.stdin.readline(_LONGEST_PATH).strip()):
            return
        try:
            if answer != "list":
                _write_stick(pair, stick.choose(pair, Path(answer)))
                return
        except (TierCacheError, OSError) as error:
            print(error)


def _write_stick(pair: Pair, drive: Drive) -> None:
    from tiercache.commands.rescue_image import limits
    from tiercache.setup import stick

    print(*limits(stick.write(pair, drive)), "The rescue stick is ready. Take it out.", sep="\n", file=sys.stderr)


def _carry_out(plan: Plan, arguments: argparse.Namespace) -> tuple[list[str], Outcome | None]:
    from tiercache.setup import stick

    chosen = stick.choose(plan.pair, arguments.stick) if arguments.stick else None
    steps = [*([f"ERASE {_describe(chosen)}, for the rescue stick."] if chosen else []), *plan.steps]
    if arguments.yes and plan.erases_data and not arguments.cache and not arguments.dry_run:
        raise TierCacheError("The fast drive holds data. To erase it without being asked, name it with --cache.")
    if steps and not arguments.json:
        _print_plan(plan, steps, undo=arguments.undo)
    if steps and (arguments.dry_run if arguments.json else not confirm(arguments)):
        return steps, None
    outcome = plan.run()
    # Whatever becomes of the stick, the owner must learn what has been done and what comes next.
    try:
        if chosen:
            _write_stick(plan.pair, chosen)
        elif plan.steps and plan.caches_system and not arguments.yes:
            _offer_stick(plan.pair)
    except (TierCacheError, OSError) as error:
        print(f"\nNo rescue stick was made: {error}", file=sys.stderr)
        outcome = dataclasses.replace(outcome, message=f"{outcome.message}\n{_NO_STICK}")
    return steps, outcome


def _as_json(plan: Plan, steps: list[str], outcome: Outcome | None) -> str:
    report = {
        "cache": plan.pair.cache,
        "backing": plan.pair.backing,
        "steps": steps,
        "erases_data": plan.erases_data,
        "losses": list(plan.losses),
        "state": outcome.state if outcome else "planned",
        "message": outcome and outcome.message,
        "device": outcome and outcome.device,
        "fstab": list(outcome.fstab) if outcome else [],
    }
    return json.dumps(report, indent=2)


def _resume() -> int:
    from tiercache import files
    from tiercache.setup import resume
    from tiercache.system import sysroot

    if outcome := resume.run():
        # Others see this and the journal, so they must not hold the password for the blue screen.
        message = outcome.message if outcome.is_public else "Run `sudo tiercache setup` for the next step."
        print(message)
        lines = "\n".join(map(printable, message.splitlines()))
        files.replace(sysroot.path(_LOGIN_MESSAGE), f"\nTierCache: {lines}\n".encode(), files.PUBLIC)
    return int(outcome is not None and outcome.state == "stopped")


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.setup import back, forward, pair, record
    from tiercache.system import sysroot, users

    users.require_root("set up a cache")
    if arguments.resume:
        return _resume()
    if arguments.json and not (arguments.yes or arguments.dry_run):
        raise TierCacheError("--json cannot ask, so it needs --yes or --dry-run.")
    earlier = record.load()
    drives = pair.find(arguments.cache, arguments.backing, earlier, undo=arguments.undo)
    with nullcontext(back.plan(drives)) if arguments.undo else forward.plan(drives, earlier) as plan:
        steps, outcome = _carry_out(plan, arguments)
    if outcome and not arguments.dry_run:
        sysroot.path(_LOGIN_MESSAGE).unlink(missing_ok=True)
        if outcome.state == "done":
            record.forget()
    if arguments.json:
        print(_as_json(plan, steps, outcome))
    elif outcome:
        print(f"\n{outcome.message}" if steps else outcome.message)
    return 0
