"""`tiercache mode`"""

import argparse

from tiercache.commands import Subparsers, _modes, add_command
from tiercache.commands._terminal import wrapped

_MODES = "\n".join(f"  {name:14}{handling}" for name, (_, handling) in _modes.DESCRIPTIONS.items())
_DETAILS = f"""\
The mode lasts across restarts. Leaving writeback waits until the slow drive has everything.

modes:
{_MODES}

examples:
  tiercache mode
  sudo tiercache mode writeback
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "mode", "show or choose how writes are cached", _DETAILS)
    parser.add_argument("mode", nargs="?", type=lambda text: text.strip().lower(), choices=list(_modes.DESCRIPTIONS))
    parser.add_argument("--volume", help="the volume's device or label, if there are several")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.convert import mode_advice
    from tiercache.system import disktool, users
    from tiercache.volume import sysfs

    volume = sysfs.choose(arguments.volume)
    if arguments.mode is None:
        print(volume.mode)
        return 0
    users.require_root("change the mode")
    status = disktool.set_mode(volume.name, arguments.mode)
    if status == 0 and arguments.mode == "writeback" and (cost := mode_advice.cost_of_writeback(volume.backing)):
        print(wrapped(cost))
    return status
