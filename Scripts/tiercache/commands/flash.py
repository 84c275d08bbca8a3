"""`tiercache flash`"""

import argparse
import time
from contextlib import suppress
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command
from tiercache.commands._confirm import add_confirmation_options, confirm

_DETAILS = """\
A bad flash can leave a board that does not start. `tiercache install-driver`
needs no flashing: try it first.

Exit status 3 means that the chip holds neither the old nor the new contents.

examples:
  tiercache flash --programmer ch341a_spi --dry-run
  tiercache flash --programmer ch341a_spi --backup board.bin
  tiercache flash --programmer ch341a_spi --restore board.bin
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "flash", "put the driver into a board's flash chip, with flashrom", _DETAILS)
    parser.add_argument("--programmer", metavar="P", required=True, help="flashrom's programmer and its parameters")
    parser.add_argument("--chip", metavar="NAME", help="flashrom's name for the chip, if several match")
    parser.add_argument(
        "--backup", type=Path, metavar="FILE", help="the new file for the old contents (default: firmware-TIME.bin)"
    )
    parser.add_argument("--restore", type=Path, metavar="FILE", help="write back the BIOS region of a backup")
    _driver_options.add_setup_page(parser)
    add_confirmation_options(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.rom import flash
    from tiercache.rom.flashrom import Chip

    chip = Chip(arguments.programmer, arguments.chip)
    backup = (arguments.backup or Path(time.strftime("firmware-%Y%m%d-%H%M%S.bin"))).absolute()
    reading = flash.read(chip, backup, arguments.restore, dry_run=arguments.dry_run)
    if not arguments.dry_run:
        print(f"Saved the chip's contents in {backup}, with a .sha256 file. Copy both to another machine.")
    plan = flash.plan(reading, setup_page=arguments.setup_page)
    if not plan.changes_chip:
        print("The chip already holds this. Nothing was written.")
        return 0

    what = "the BIOS region's DXE volume, with the driver,"
    if arguments.restore:
        what = f"the BIOS region of {arguments.restore}"
    if reading.to_restore and not reading.to_restore.has_checksum:
        print("The file has no .sha256 file beside it. Its structure is sound, but not every byte could be checked.")
    where = f"{plan.span.start:#x}-{plan.span.stop - 1:#x}"
    print(f"Plan: write {what} to {where}. A power cut meanwhile can leave the board unable to start.")
    if confirm(arguments):
        flash.write(plan, arguments.restore or backup)
        # The exit status must tell what the chip holds, even if nobody can read this.
        with suppress(OSError):
            print("Written and verified.", flush=True)
    return 0
