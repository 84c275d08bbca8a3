"""The three stages of `tiercache demo`. Each shows the guest's console through `echo`, and raises if it fails."""

import re
from collections.abc import Callable

from tiercache import paths, process
from tiercache.dev import firmware
from tiercache.dev.demo import checks, installation
from tiercache.dev.demo.installation import Installation
from tiercache.dev.demo.payload import Loader
from tiercache.dev.vm import Machine, Vm
from tiercache.errors import TierCacheError

Echo = Callable[[str], object]


def prepare() -> None:
    """Build the firmware, and fail early if QEMU is missing."""
    process.which("qemu-system-x86_64", "qemu-system-x86")
    firmware.build()


def install_and_cut_power(loader: Loader, echo: Echo) -> Installation:
    folder = paths.build_dir() / "Demo"
    folder.mkdir(parents=True, exist_ok=True)
    return installation.install(folder / "cache.img", folder / "backing.img", installation.Options(loader), echo)


def boot_again(installed: Installation, echo: Echo) -> None:
    with Vm(Machine(installed.drives(), firmware=firmware.ovmf()), echo=echo) as vm:
        checks.expect_recovery(vm, installed)
    if not re.search(r"TierCache: demo: replayed ", vm.output):
        raise TierCacheError("Linux started, but the firmware reported no reconstruction. Try --verbose.")


def try_slow_drive_alone(installed: Installation, echo: Echo) -> None:
    if checks.slow_drive_boots(installed, firmware.ovmf(), echo):
        raise TierCacheError("The slow drive booted alone, so this run shows nothing about the cache.")
