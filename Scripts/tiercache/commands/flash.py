"""`tiercache flash`"""

import argparse
import time
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command
from tiercache.commands._confirm import add_confirmation_options, confirm
from tiercache.rom import dump, files, flash
from tiercache.rom.flashrom import Chip
from tiercache.rom.inject import inject
from tiercache.system import host, release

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
    chip = Chip(arguments.programmer, arguments.chip)
    backup = (arguments.backup or Path(time.strftime("firmware-%Y%m%d-%H%M%S.bin"))).absolute()
    files.require_new(backup)
    if arguments.restore:
        host.require_uncached_root("old firmware without the driver is restored")
        new = dump.read(arguments.restore)
    elif chip.is_this_machines:
        host.require_no_boot_guard()

    old = flash.read_twice(chip)
    if not arguments.dry_run:
        files.save_new(backup, old)
        print(f"Saved the chip's contents in {backup}. Keep a copy on another machine.")
    flash.require_writable(chip)

    if arguments.restore:
        flash.require_restorable(new, old)
        span, what = dump.bios_region(new), f"the BIOS region of {arguments.restore}"
    else:
        original = dump.parse(old)
        new = inject(original, release.drivers(".ffs", setup_page=arguments.setup_page))
        # Not the whole BIOS region: running firmware may have changed its variables since the read.
        span, what = original.outer.span, "the BIOS region's DXE volume, with the driver,"
    if new[span.start : span.stop] == old[span.start : span.stop]:
        print("The chip already holds this. Nothing was written.")
        return 0

    print(f"Plan: write {what} to {span.start:#x}-{span.stop - 1:#x}. Losing power meanwhile can brick the board.")
    if confirm(arguments):
        flash.write(chip, old, new, span, arguments.restore or backup)
        print("Written and verified.")
    return 0
