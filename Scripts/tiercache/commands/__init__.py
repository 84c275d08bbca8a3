"""One module per command, with only its arguments and its text.

Each exposes `register(subparsers)`, which adds its parser and sets `run` to a function that takes the parsed
arguments and returns the exit code. That function imports its workflow, so a command loads no other's code.
Modules whose names start with an underscore are helpers.
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    Subparsers: TypeAlias = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Subparsers = argparse._SubParsersAction


def add_command(subparsers: Subparsers, name: str, summary: str, details: str = "") -> argparse.ArgumentParser:
    """Add a command. `details`, such as examples, ends its --help exactly as written."""
    return subparsers.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog=details,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
