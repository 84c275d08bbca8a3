"""`tiercache inject`"""

import argparse
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command
from tiercache.rom import dump, files, protection
from tiercache.rom.inject import inject
from tiercache.system import release

_DETAILS = """\
The result is checked by two other parsers, and a refusal leaves no output.

example:
  tiercache inject dump.bin -o with-driver.bin
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "inject", "add or upgrade the driver in a firmware dump", _DETAILS)
    parser.add_argument("input", type=Path, metavar="IN", help="a whole dump of the board's flash chip")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=True, help="the new file to write")
    _driver_options.add_setup_page(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    files.require_new(arguments.output)
    original = dump.parse(dump.read(arguments.input))
    # Before a first use builds the drivers.
    protection.require_unprotected(original)
    image = inject(original, release.drivers(".ffs", setup_page=arguments.setup_page))
    files.save_new(arguments.output, image)
    span = original.outer.span
    if image == original.data:
        print(f"{arguments.input} already has this driver. {arguments.output} is a copy of it.")
    else:
        print(f"Wrote {arguments.output}. Only the volume at {span.start:#x}-{span.stop - 1:#x} changed.")
    return 0
