"""`tiercache install-driver` and `tiercache uninstall-driver`"""

import argparse
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command
from tiercache.commands._confirm import add_confirmation_options, confirm
from tiercache.errors import TierCacheError
from tiercache.install import esp, load_options, places, variables
from tiercache.system import host

_INSTALL_DETAILS = """\
Nothing is flashed. Run it again to upgrade: the cache is not touched.
With an image file as --cache, firmware variables are left alone.

examples:
  tiercache install-driver --cache /dev/nvme1n1
  tiercache install-driver --cache /dev/nvme1n1 --key db.key --cert db.pem
  tiercache install-driver --esp /mnt/other-drives-esp
"""

_UNINSTALL_DETAILS = """\
Without --cache or --esp, only the firmware's load options are removed.

example:
  tiercache uninstall-driver --cache /dev/nvme1n1
"""


def _add_place(parser: argparse.ArgumentParser, *, required: bool) -> None:
    place = parser.add_mutually_exclusive_group(required=required)
    place.add_argument("--cache", type=Path, metavar="DEV", help="the cache drive, with a small partition in front")
    place.add_argument("--esp", type=Path, metavar="DIR", help="a mounted ESP on a drive that will stay uncached")


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "install-driver", "make firmware load the driver from a drive", _INSTALL_DETAILS)
    _add_place(parser, required=True)
    parser.add_argument("--wipe-cache", action="store_true", help="partition the cache drive though it holds data")
    _driver_options.add_signing(parser)
    _driver_options.add_setup_page(parser)
    add_confirmation_options(parser)
    parser.set_defaults(run=_install)

    parser = add_command(subparsers, "uninstall-driver", "undo install-driver", _UNINSTALL_DETAILS)
    _add_place(parser, required=False)
    add_confirmation_options(parser)
    parser.set_defaults(run=_uninstall)


def _for_this_machine(arguments: argparse.Namespace) -> bool:
    if arguments.cache is None:
        return True
    # A drive that cannot be opened must not pass for one without partitions.
    arguments.cache.open("rb").close()
    return bool(arguments.cache.is_block_device())


def _find(arguments: argparse.Namespace) -> places.Place | None:
    if arguments.esp:
        return places.mounted(arguments.esp)
    return places.on_cache_drive(arguments.cache) if arguments.cache else None


def _install(arguments: argparse.Namespace) -> int:
    signer = _driver_options.signer(arguments)
    if this_machine := _for_this_machine(arguments):
        load_options.require_loadable(signer)
    place = _find(arguments)
    files = esp.contents(signer, setup_page=arguments.setup_page)
    wipe = ["--wipe"] if arguments.wipe_cache else []

    if place is None:
        places.carve(arguments.cache, files, *wipe, "--dry-run")
    print("Plan:")
    if place is None:
        print(f"  ERASE {arguments.cache}, and divide it into a {esp.SIZE_MIB} MiB driver partition and the cache")
    print(f"  copy the {'signed' if signer else 'unsigned'} driver to {arguments.esp or 'the driver partition'}")
    if this_machine:
        print("  add the driver to firmware's DriverOrder, and the fallback loader to the end of BootOrder")
    if not confirm(arguments):
        return 0

    if place is None:
        places.carve(arguments.cache, files, *wipe)
        place = _find(arguments)
    if place is None:
        raise TierCacheError(f"The new partition table of {arguments.cache} did not read back. Check the drive.")
    if not esp.install(place.files, files):
        print(f"{esp.DEFAULT_LOADER} is another system's and was kept. If variables are erased, use a rescue stick.")
    if this_machine:
        load_options.install(place.partition, files)
        print("Installed. Restart, and `tiercache doctor` shows whether firmware loaded the driver.")
    else:
        print("Installed.")
    return 0


def _uninstall(arguments: argparse.Namespace) -> int:
    if this_machine := _for_this_machine(arguments):
        host.require_uncached_root("the driver is removed")
        variables.require_available()
    place = _find(arguments)
    if arguments.cache and place is None:
        raise TierCacheError(f"{arguments.cache} has no driver partition. Check the drive's name.")
    options = this_machine and load_options.installed()
    if not options and place is None:
        print("Firmware has no load option of ours. Nothing was changed.")
        return 0

    print("Plan:")
    if options:
        print("  remove our options from firmware's DriverOrder and BootOrder")
    if place:
        print(f"  delete our files from {arguments.esp or arguments.cache}; its partitions stay")
    if confirm(arguments):
        if options:
            load_options.uninstall()
        if place:
            esp.uninstall(place.files)
        print("Uninstalled.")
    return 0
