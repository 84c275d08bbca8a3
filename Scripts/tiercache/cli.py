"""The `tiercache` command line."""

import argparse
import importlib
import pkgutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from tiercache import __version__, commands, signals
from tiercache.commands import _terminal
from tiercache.errors import TierCacheError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The message may repeat an argument."""
        super().error(_terminal.printable(message))


def build_parser() -> argparse.ArgumentParser:
    """Return the parser, with every module of `tiercache.commands` registered."""
    parser: argparse.ArgumentParser = _Parser(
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


def _complain(message: str) -> None:
    # What was printed before the failure comes first, if it still can.
    with suppress(OSError):
        sys.stdout.flush()
    print(message, file=sys.stderr, flush=True)


def _run(argv: Sequence[str]) -> int:
    arguments = build_parser().parse_args(argv)
    with _terminal.plain_text():
        try:
            status = int(arguments.run(arguments) or 0)
            sys.stdout.flush()
            return status
        except TierCacheError as error:
            _complain(f"tiercache: {error}")
            return error.exit_code
        except BrokenPipeError:
            return 128 + signal.SIGPIPE
        except OSError as error:
            subject = f"{error.filename}: " if error.filename else ""
            _complain(f"tiercache: {subject}{error.strerror or error}")
            return 1
        except KeyboardInterrupt:
            _complain("\ntiercache: interrupted")
            return 128 + signal.SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. Given `argv`, it leaves the calling process as it found it."""
    if argv is not None:
        with signals.restored():
            return _run(argv)
    _terminal.open_closed_streams()
    signals.clean_up_when_killed()
    return _run(sys.argv[1:])
