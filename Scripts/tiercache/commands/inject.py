"""`tiercache inject`"""

import argparse
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command

_DETAILS = """\
Two independent parsers check the result. If the dump is refused, no file is written.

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
    from tiercache.rom.inject import inject_file

    report = inject_file(arguments.input, arguments.output, setup_page=arguments.setup_page)
    if report.changed:
        print(f"Wrote {arguments.output}. Only the volume at {report.span.start:#x}-{report.span.stop - 1:#x} changed.")
    else:
        print(f"{arguments.input} already has this driver. {arguments.output} is a copy of it.")
    return 0
