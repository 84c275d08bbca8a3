"""`tiercache run`."""

import argparse
import dataclasses
import shlex
import subprocess
from pathlib import Path

from tiercache import paths, process
from tiercache.commands import Subparsers, add_command
from tiercache.dev import demo, firmware
from tiercache.dev.vm import Drive, Machine, accelerator, module
from tiercache.errors import TierCacheError

EXAMPLES = """\
The serial console is on this terminal; Ctrl-A X cuts the power. The machine has no network.
With no images named, it boots a pair in the build folder, and installs the demo system there the first time.
Images are raw, unless their name ends in .qcow2.

examples:
  tiercache run
  tiercache run --cache fast.img --backing slow.img --new       install the demo system on new images
  tiercache run --cache fast.img --backing slow.img --snapshot  leave the images unchanged
  tiercache run --backing slow.img                              see what happens without the cache
  tiercache run --cache fast.img --backing slow.img -- -cdrom installer.iso -vga std -vnc localhost:0
"""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _install(cache: Path | None, backing: Path | None, block_size: int) -> None:
    if cache is None or backing is None:
        raise TierCacheError("--new needs both --cache and --backing.")
    for image in (cache, backing):
        if image.exists():
            raise TierCacheError(f"{image} exists, and a new pair would overwrite it. Remove it, or use other names.")
        if image.suffix == ".qcow2":
            raise TierCacheError(f"--new makes raw images. Give {image} another ending.")
    process.progress(f"Installing the demo system on {cache} and {backing}")
    try:
        demo.install(cache, backing, demo.Options(block_size=block_size))
    except BaseException:
        cache.unlink(missing_ok=True)
        backing.unlink(missing_ok=True)
        raise


def _drives(arguments: argparse.Namespace) -> list[Drive]:
    cache, backing, new = arguments.cache, arguments.backing, arguments.new
    if cache is None and backing is None:
        folder = paths.build_dir() / "Run"
        folder.mkdir(parents=True, exist_ok=True)
        cache, backing = folder / "cache.img", folder / "backing.img"
        new = new or not (cache.exists() or backing.exists())
    if cache and backing and cache.resolve() == backing.resolve():
        raise TierCacheError(f"{cache} is named as both the cache and the backing. They are two images.")
    if new:
        _install(cache, backing, arguments.block_size)

    drives = []
    for drive in module(cache, backing, block_size=arguments.block_size, snapshot=arguments.snapshot):
        if not drive.path.exists():
            raise TierCacheError(f"{drive.path} does not exist. Add --new to create a pair.")
        if not drive.path.is_file():
            raise TierCacheError(f"{drive.path} is not an image file. `tiercache run` takes no devices or folders.")
        if drive.path.suffix == ".qcow2":
            drive = dataclasses.replace(drive, format="qcow2")
        if drive.name == "backing" and arguments.layout == "sata":
            drive = dataclasses.replace(drive, bus="sata")
        drives.append(drive)
    return drives


def run(arguments: argparse.Namespace) -> int:
    """Start QEMU on this terminal."""
    if arguments.layout == "sata" and arguments.block_size != 512:
        raise TierCacheError("QEMU's SATA drives have 512-byte blocks only. Choose another --layout.")
    machine = Machine(
        _drives(arguments),
        topology="functions" if arguments.layout == "functions" else "ports",
        firmware=firmware.ovmf("DEBUG" if arguments.debug_log else "RELEASE"),
        vars=arguments.vars,
        memory_mib=arguments.memory,
        reboot=True,
        debug_log=arguments.debug_log,
        extra_args=["-serial", "mon:stdio", *arguments.qemu_arguments],
    )
    command = machine.command(accelerator.choose())
    process.progress(f"Starting QEMU with {shlex.join(str(drive.path) for drive in machine.drives)}; Ctrl-A X ends it")
    with subprocess.Popen(command) as qemu:
        try:
            status = qemu.wait(arguments.time_limit)
        except subprocess.TimeoutExpired:
            raise TierCacheError(f"Stopped at the time limit of {arguments.time_limit} s.", exit_code=124) from None
        finally:
            # Unlike a kill, this lets QEMU restore the terminal.
            qemu.terminate()
    return status if status >= 0 else 128 - status


def register(subparsers: Subparsers) -> None:
    """Add the command."""
    parser = add_command(subparsers, "run", "start QEMU with our firmware on given or new images", EXAMPLES)
    parser.add_argument("--cache", type=Path, metavar="IMAGE", help="the fast drive")
    parser.add_argument("--backing", type=Path, metavar="IMAGE", help="the slow drive")
    parser.add_argument("--new", action="store_true", help="create the images, with the demo system on them")
    parser.add_argument("--snapshot", action="store_true", help="discard the guest's writes at the end")
    parser.add_argument(
        "--layout",
        choices=("ports", "functions", "sata"),
        default="ports",
        help="NVMe behind two root ports (the default), two functions of one device, or a SATA backing",
    )
    parser.add_argument("--block-size", type=int, choices=(512, 4096), default=512, help="of both drives")
    parser.add_argument("--memory", type=_positive, default=1024, metavar="MIB", help="default: 1024")
    parser.add_argument("--vars", type=Path, metavar="FILE", help="keep UEFI variables here between runs")
    parser.add_argument("--debug-log", type=Path, metavar="FILE", help="use DEBUG firmware, and write its log here")
    parser.add_argument("--time-limit", type=_positive, metavar="SECONDS", help="then stop, with exit code 124")
    parser.add_argument("qemu_arguments", nargs="*", metavar="-- ARGUMENT", help="passed on to QEMU")
    parser.set_defaults(run=run)
