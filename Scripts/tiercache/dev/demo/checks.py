"""Judge what a machine does with an installation."""

import re
from collections.abc import Callable

from tiercache.dev.demo.installation import DATA_OFFSET, Installation
from tiercache.dev.firmware import Ovmf
from tiercache.dev.vm import Drive, Machine, Vm
from tiercache.errors import TierCacheError

_NO_LOADER = r"UEFI Interactive Shell|No bootable option"
_BOOT_FAILURE = rf"{_NO_LOADER}|grub(?: rescue)?> |demo: failed.*|Kernel panic"


def expect_recovery(vm: Vm, installed: Installation) -> None:
    """Wait until the installed system is at its shell, with its root on the volume and every fsynced file whole."""
    root = vm.expect(r"demo: Linux \S+ has its root on (\S*)\n", fail=_BOOT_FAILURE)
    if root[1] != "/dev/bcache0p2":
        raise TierCacheError(f"Linux mounted its root from {root[1]}, not from the cached volume.")
    end = vm.expect(r"demo: checked the files\n", fail=_BOOT_FAILURE)
    report = vm.output[root.end() : end.start()]
    lost = set(installed.fsynced) - set(re.findall(r"whole (\w+)", report))
    lost |= set(re.findall(r"damaged (\S+)", report))
    if lost:
        raise TierCacheError(f"{len(lost)} fsynced files are missing or damaged, such as /data/{min(lost)}.")
    vm.expect("demo# ")


def slow_drive_boots(installed: Installation, firmware: Ovmf, echo: Callable[[str], object] | None = None) -> bool:
    """Whether a loader and kernel start from the backing alone, given as a plain disk from its data offset on."""
    drive = Drive(
        "backing",
        installed.backing,
        block_size=installed.options.block_size,
        bootindex=0,
        snapshot=True,
        drive_options=f"offset={DATA_OFFSET}",
    )
    with Vm(Machine([drive], firmware=firmware), echo=echo) as vm:
        return vm.expect(rf"(EFI stub: |Booting|demo: )|{_BOOT_FAILURE}")[1] is not None
