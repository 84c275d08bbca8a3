"""`tiercache run`"""

import argparse
from pathlib import Path

from tiercache.commands import Subparsers, add_command

_DETAILS = """\
The serial console is on this terminal; Ctrl-A X cuts the power. The machine has no network.
With no images named, it boots a pair in the build folder, and installs the demo system there the first time.
Images are raw, unless their name ends in .qcow2.

examples:
  tiercache run
  tiercache run --cache fast.img --backing slow.img --new       install the demo system on new images
  tiercache run --cache fast.img --backing slow.img --snapshot  leave the images unchanged
  tiercache run --backing slow.img                              see what happens without the cache
  tiercache run --cache fast.img --backing slow.img -- -cdrom installer.iso -vga std -vnc localhost:0
"""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.dev import interactive

    return interactive.run(
        interactive.Options(**{key: value for key, value in vars(arguments).items() if key != "run"})
    )


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "run", "start QEMU with our firmware on given or new images", _DETAILS)
    parser.add_argument("--cache", type=Path, metavar="IMAGE", help="the fast drive")
    parser.add_argument("--backing", type=Path, metavar="IMAGE", help="the slow drive")
    parser.add_argument("--new", action="store_true", help="create the images, with the demo system on them")
    parser.add_argument("--snapshot", action="store_true", help="discard the guest's writes at the end")
    parser.add_argument(
        "--layout",
        choices=("ports", "functions", "sata"),
        default="ports",
        help="NVMe behind two root ports (the default), two functions of one device, or a SATA backing",
    )
    parser.add_argument("--block-size", type=int, choices=(512, 4096), default=512, help="of both drives")
    parser.add_argument("--memory", type=_positive, default=1024, metavar="MIB", help="default: 1024")
    parser.add_argument("--vars", type=Path, metavar="FILE", help="keep UEFI variables here between runs")
    parser.add_argument("--debug-log", type=Path, metavar="FILE", help="use DEBUG firmware, and write its log here")
    parser.add_argument("--time-limit", type=_positive, metavar="SECONDS", help="then stop, with exit code 124")
    parser.add_argument("qemu_arguments", nargs="*", metavar="-- ARGUMENT", help="passed on to QEMU")
    parser.set_defaults(run=_run)
