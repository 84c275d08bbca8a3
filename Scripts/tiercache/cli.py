"""The `tiercache` command line."""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

from tiercache import __version__, commands
from tiercache.errors import TierCacheError


def build_parser() -> argparse.ArgumentParser:
    """Return the parser, with every module of `tiercache.commands` registered."""
    parser = argparse.ArgumentParser(
        prog="tiercache",
        description="Boot from, and look after, a whole-disk bcache volume.",
        epilog="Run `tiercache COMMAND --help` for a command's options and examples.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{commands.__name__}.{module.name}").register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    arguments = build_parser().parse_args(argv)
    try:
        return int(arguments.run(arguments) or 0)
    except TierCacheError as error:
        print(f"tiercache: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:
        # Python flushes standard output again at exit, and would report the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        print(f"tiercache: {subject}{error.strerror or error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ntiercache: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
