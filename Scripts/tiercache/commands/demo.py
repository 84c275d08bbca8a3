"""`tiercache demo`"""

import argparse
import os
import re
import shlex
from pathlib import Path

from tiercache.commands import Subparsers, add_command

_DETAILS = """\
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


def _run(arguments: argparse.Namespace) -> int:
    from tiercache.dev.demo import stages

    stages.prepare()
    print("1. Install Linux on a cached volume, and cut the power while it writes", flush=True)
    installed = stages.install_and_cut_power(arguments.loader, _Narrator(arguments.verbose))
    print(f"    power cut after {len(installed.fsynced)} fsynced files, with writeback held back")

    print("2. Turn the machine on again", flush=True)
    stages.boot_again(installed, _Narrator(arguments.verbose))

    print("3. Try the slow drive alone, as a plain disk with bcache's header skipped", flush=True)
    stages.try_slow_drive_alone(installed, _Narrator(arguments.verbose))

    print(
        f"\nPassed: firmware reconstructed the cache, {arguments.loader} booted Linux from it, and all "
        f"{len(installed.fsynced)} fsynced files are whole.\nThe slow drive alone does not boot. To look around:\n"
        f"  tiercache run --cache {_shown(installed.cache)} --backing {_shown(installed.backing)}"
    )
    return 0


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "demo", "boot Linux from a power-cut cached volume in QEMU", _DETAILS)
    parser.add_argument(
        "--loader",
        type=lambda name: "GRUB" if name.lower() == "grub" else name.lower(),
        choices=("GRUB", "systemd-boot"),
        default="GRUB",
        help="the boot loader to install (default: GRUB)",
    )
    parser.add_argument("--verbose", action="store_true", help="show the machine's whole console")
    parser.set_defaults(run=_run)
