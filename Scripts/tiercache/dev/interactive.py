"""`tiercache run`: QEMU with our firmware, and its console on this terminal."""

import dataclasses
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from tiercache import files, paths, process, signals
from tiercache.dev import demo, firmware
from tiercache.dev.vm import Drive, Machine, accelerator, module
from tiercache.errors import TierCacheError


@dataclasses.dataclass(frozen=True)
class Options:
    """As `tiercache run --help` describes them."""

    cache: Path | None
    backing: Path | None
    new: bool
    snapshot: bool
    layout: Literal["ports", "functions", "sata"]
    block_size: int
    memory: int
    vars: Path | None
    debug_log: Path | None
    time_limit: int | None
    qemu_arguments: Sequence[str]


def _install(cache: Path | None, backing: Path | None, block_size: int) -> None:
    if cache is None or backing is None:
        raise TierCacheError("--new needs both --cache and --backing.")
    for image in (cache, backing):
        if os.path.lexists(image):
            raise TierCacheError(f"{image} exists, and a new pair would overwrite it. Remove it, or use other names.")
        if image.suffix == ".qcow2":
            raise TierCacheError(f"--new makes raw images. Give {image} another ending.")
    process.progress(f"Installing the demo system on {cache} and {backing}")
    with files.creating(cache) as new_cache, files.creating(backing) as new_backing:
        demo.install(new_cache, new_backing, demo.Options(block_size=block_size))


def _drives(options: Options) -> list[Drive]:
    cache, backing, new = options.cache, options.backing, options.new
    if cache is None and backing is None:
        folder = paths.build_dir() / "Run"
        folder.mkdir(parents=True, exist_ok=True)
        cache, backing = folder / "cache.img", folder / "backing.img"
        new = new or not (cache.exists() or backing.exists())
    if cache and backing and os.path.realpath(cache) == os.path.realpath(backing):
        raise TierCacheError(f"{cache} is named as both the cache and the backing. They are two images.")
    if new:
        _install(cache, backing, options.block_size)

    drives = []
    for drive in module(cache, backing, block_size=options.block_size, snapshot=options.snapshot):
        if not drive.path.exists():
            raise TierCacheError(f"{drive.path} does not exist. Add --new to create a pair.")
        if not drive.path.is_file():
            raise TierCacheError(f"{drive.path} is not an image file. `tiercache run` takes no devices or folders.")
        if drive.path.suffix == ".qcow2":
            drive = dataclasses.replace(drive, format="qcow2")
        if drive.name == "backing" and options.layout == "sata":
            drive = dataclasses.replace(drive, bus="sata")
        drives.append(drive)
    return drives


def run(options: Options) -> int:
    """Start QEMU and return its exit status."""
    if options.layout == "sata" and options.block_size != 512:
        raise TierCacheError("QEMU's SATA drives have 512-byte blocks only. Choose another --layout.")
    if options.vars and options.vars.exists() and not options.vars.is_file():
        raise TierCacheError(f"{options.vars} is not a file. Give --vars a new name, or the file of an earlier run.")
    machine = Machine(
        _drives(options),
        topology="functions" if options.layout == "functions" else "ports",
        firmware=firmware.ovmf("DEBUG" if options.debug_log else "RELEASE"),
        vars=options.vars,
        memory_mib=options.memory,
        reboot=True,
        debug_log=options.debug_log,
        extra_args=["-serial", "mon:stdio", *options.qemu_arguments],
    )
    command = machine.command(accelerator.choose())
    process.progress(f"Starting QEMU with {shlex.join(str(drive.path) for drive in machine.drives)}; Ctrl-A X ends it")
    with signals.worker(command) as qemu:
        try:
            status = qemu.wait(options.time_limit)
        except subprocess.TimeoutExpired:
            raise TierCacheError(f"Stopped at the time limit of {options.time_limit} s.", exit_code=124) from None
    return status if status >= 0 else 128 - status
