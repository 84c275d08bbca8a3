"""`tiercache detach`"""

import argparse
from contextlib import suppress
from pathlib import Path

from tiercache.commands import Subparsers, _jobs, _status_text, add_command
from tiercache.commands._confirm import add_confirmation_options
from tiercache.errors import TierCacheError

_DETAILS = """\
The volume stays in use, also if the system runs from it. Its cache is written back and erased, and is not used
again until `tiercache attach`. The disk still needs the firmware driver to boot: `tiercache disable` ends that.

examples:
  sudo tiercache detach
  sudo tiercache detach --volume /dev/bcache1 --yes"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "detach", "take the cache away from a running volume", _DETAILS)
    parser.add_argument("--volume", help="the volume's device or label, if there are several")
    parser.add_argument("--cache", type=Path, metavar="DEV", help="a former cache to erase, if none is attached")
    parser.add_argument("--discard-dirty", action="store_true", help="give up data that the fast drive cannot read")
    add_confirmation_options(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.convert import jobs, unnamed
    from tiercache.system import users
    from tiercache.volume import alerts, sysfs

    volume = sysfs.choose(arguments.volume)
    users.require_root("detach a cache")
    if arguments.discard_dirty and volume.is_halted and (affected := alerts.affected(volume, "unreadable")):
        print("What cannot be read, and would be given up:", *_status_text.affected_rows(affected), "", sep="\n")
    cache = arguments.cache
    if cache is None and not volume.has_cache:
        # An erase that was cut off is finished by running the command again.
        with suppress(TierCacheError):
            cache, _ = unnamed.complete("attach", None, volume.backing.disk.node)
    consents = ["--discard-dirty"] if arguments.discard_dirty else []
    return _jobs.show_and_run(jobs.Request("detach", volume.backing.node, cache, consents), arguments)
