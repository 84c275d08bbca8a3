"""`tiercache install-driver` and `tiercache uninstall-driver`"""

import argparse
from pathlib import Path

from tiercache.commands import Subparsers, _driver_options, add_command
from tiercache.commands._confirm import add_confirmation_options, confirm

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
    place.add_argument("--cache", type=Path, metavar="DEV", help="the fast drive, which gets a small driver partition")
    place.add_argument(
        "--esp", type=Path, metavar="DIR", help="a mounted EFI system partition on a drive that will stay uncached"
    )


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "install-driver", "make firmware load the driver from a drive", _INSTALL_DETAILS)
    _add_place(parser, required=True)
    parser.add_argument("--wipe-cache", action="store_true", help="partition the fast drive even if it holds data")
    _driver_options.add_signing(parser)
    _driver_options.add_setup_page(parser)
    add_confirmation_options(parser)
    parser.set_defaults(run=_install)

    parser = add_command(subparsers, "uninstall-driver", "undo install-driver", _UNINSTALL_DETAILS)
    _add_place(parser, required=False)
    add_confirmation_options(parser)
    parser.set_defaults(run=_uninstall)


def _install(arguments: argparse.Namespace) -> int:
    from tiercache.install import driver, esp

    signer = _driver_options.signer(arguments)
    target = driver.Target(arguments.cache, arguments.esp)
    with driver.plan_install(target, signer, setup_page=arguments.setup_page, wipe=arguments.wipe_cache) as plan:
        print("Plan:")
        if plan.partitioning:
            print(f"  ERASE {arguments.cache}, and divide it into a {esp.SIZE_MIB} MiB driver partition and the cache")
        print(f"  copy the {'signed' if signer else 'unsigned'} driver to {arguments.esp or 'the driver partition'}")
        if plan.adds_fallback_option:
            print("  add the driver to firmware's DriverOrder, and the fallback loader to the end of BootOrder")
        elif plan.adds_load_options:
            print("  add the driver to firmware's DriverOrder")
            print("Firmware shows no BootOrder, so the boot options are left alone, and the fallback loader gets none.")
        if not confirm(arguments):
            return 0
        report = driver.install(plan)

    if report.warning:
        print(report.warning)
    if report.kept_other_default_loader:
        print(
            f"{esp.DEFAULT_LOADER} belongs to another system and was kept. "
            "If the firmware's variables are ever erased, boot from a rescue stick."
        )
    if plan.adds_load_options:
        print("Installed. Restart, then run `tiercache doctor` to see whether firmware loaded the driver.")
    else:
        print("Installed.")
    return 0


def _uninstall(arguments: argparse.Namespace) -> int:
    from tiercache.install import driver

    plan = driver.plan_uninstall(driver.Target(arguments.cache, arguments.esp))
    if not plan.removes_load_options and plan.place is None:
        print("Firmware has no TierCache load option. Nothing was changed.")
        return 0

    print("Plan:")
    if plan.removes_load_options:
        print("  remove TierCache from firmware's DriverOrder and BootOrder")
    if plan.place:
        print(f"  delete TierCache's files from {arguments.esp or arguments.cache}; its partitions stay")
    if confirm(arguments):
        driver.uninstall(plan)
        print("Uninstalled.")
    return 0
