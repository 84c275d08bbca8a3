"""--dry-run and --yes, for commands that print a plan and then change something."""

import argparse

from tiercache.errors import TierCacheError


def add_confirmation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="make the checks and print the plan, but change nothing")
    parser.add_argument("--yes", action="store_true", help="go ahead without asking")


def confirm(arguments: argparse.Namespace) -> bool:
    """Whether to carry out the plan just printed: False for a dry run, and an error for any answer but yes."""
    if arguments.dry_run:
        print("Dry run: nothing was changed.")
        return False
    try:
        if arguments.yes or input("Type yes to go ahead: ").strip().lower() == "yes":
            return True
    except EOFError:
        raise TierCacheError("No answer could be read, so nothing was changed. In a script, give --yes.") from None
    raise TierCacheError("Cancelled. Nothing was changed.")
