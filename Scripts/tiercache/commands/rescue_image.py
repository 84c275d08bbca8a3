"""`tiercache rescue-image`"""

import argparse
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command

_DETAILS = """\
A machine started from the stick loads the driver and boots its cached volume.
Keep one in case the fast drive fails or a firmware update removes
the driver.

example:
  tiercache rescue-image -o rescue.img
  dd if=rescue.img of=/dev/disk/by-id/usb-YOUR_STICK bs=1M conv=fsync
"""


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "rescue-image", "make a USB stick image that boots a cached volume", _DETAILS)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", required=True, help="the new file to write")
    _driver_options.add_signing(parser)
    _driver_options.add_setup_page(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.install import rescue_image

    signer = _driver_options.signer(arguments)
    rescue_image.write(arguments.output, signer, setup_page=arguments.setup_page)
    print(f"Wrote {arguments.output}. Copy it to a USB stick with dd, and try it once.")
    if signer is None:
        print("It is unsigned, so it starts only while Secure Boot is off.")
    return 0
