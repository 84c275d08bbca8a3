"""`tiercache demo`."""

import argparse
import os
import re
import shlex
from pathlib import Path

from tiercache import paths, process
from tiercache.commands import Subparsers, add_command
from tiercache.dev import demo, firmware
from tiercache.dev.vm import Machine, Vm
from tiercache.errors import TierCacheError

EXAMPLES = """\
Everything happens in QEMU, on image files. The first run also downloads and builds the firmware.
The exit code is 0 only if Linux came back with every fsynced file and the slow drive alone did not boot.

examples:
  tiercache demo
  tiercache demo --loader systemd-boot --verbose
"""

_NOTABLE = re.compile(r"(?:demo: )(.*)|((?:TierCache|GRUB): .*|BdsDxe: failed.*)")


class _Narrator:
    """Shows a console's notable lines, or all of them."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._unfinished = ""

    def __call__(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            if self._verbose:
                print(f"    {line}", flush=True)
            elif notable := _NOTABLE.search(line):
                print(f"    {re.sub(r' from PciRoot[^:]*', '', notable[1] or notable[2])}", flush=True)


def _shown(path: Path) -> str:
    return shlex.quote(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path))


def run(arguments: argparse.Namespace) -> int:
    """Install, cut the power, recover, and try the slow drive alone."""
    process.which("qemu-system-x86_64", "qemu-system-x86")
    firmware.build()
    ovmf = firmware.ovmf()
    folder = paths.build_dir() / "Demo"
    folder.mkdir(parents=True, exist_ok=True)

    print("1. Install Linux on a cached volume, and cut the power while it writes", flush=True)
    options = demo.Options(loader=arguments.loader)
    installed = demo.install(folder / "cache.img", folder / "backing.img", options, _Narrator(arguments.verbose))
    print(f"    power cut after {len(installed.fsynced)} fsynced files, with writeback held back")

    print("2. Turn the machine on again", flush=True)
    with Vm(Machine(installed.drives(), firmware=ovmf), echo=_Narrator(arguments.verbose)) as vm:
        demo.expect_recovery(vm, installed)
    reconstruction = re.search(r"TierCache: demo: (replayed .*)", vm.output)
    if reconstruction is None:
        raise TierCacheError("Linux started, but the firmware reported no reconstruction. Try --verbose.")

    print("3. Try the slow drive alone, as a plain disk with bcache's header skipped", flush=True)
    if demo.slow_drive_boots(installed, ovmf, _Narrator(arguments.verbose)):
        raise TierCacheError("The slow drive booted alone, so this run shows nothing about the cache.")

    print(
        f"\nPassed: firmware reconstructed the cache, {options.loader} booted Linux from it, and all "
        f"{len(installed.fsynced)} fsynced files are whole.\nThe slow drive alone does not boot. To look around:\n"
        f"  tiercache run --cache {_shown(installed.cache)} --backing {_shown(installed.backing)}"
    )
    return 0


def register(subparsers: Subparsers) -> None:
    """Add the command."""
    parser = add_command(subparsers, "demo", "boot Linux from a power-cut cached volume in QEMU", EXAMPLES)
    parser.add_argument(
        "--loader",
        type=lambda name: "GRUB" if name.lower() == "grub" else name.lower(),
        choices=("GRUB", "systemd-boot"),
        default="GRUB",
        help="the boot loader to install (default: GRUB)",
    )
    parser.add_argument("--verbose", action="store_true", help="show the machine's whole console")
    parser.set_defaults(run=run)
