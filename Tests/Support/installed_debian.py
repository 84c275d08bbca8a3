"""Debian on a cached pair, behind our firmware."""

import os
from dataclasses import dataclass
from pathlib import Path

from Support.debian_guest import Installation
from tiercache.dev import firmware
from tiercache.dev.vm import Machine, module

BCACHE = "/sys/block/bcache0/bcache"

# Leaves what is written from now on only in the cache.
HOLD_DIRTY_DATA = f"""
tiercache mode writeback
echo 0 >{BCACHE}/writeback_running
echo 0 >{BCACHE}/sequential_cutoff
"""

_OUR_UNITS = "tiercache.target tiercache.service tiercache-no-hibernation.service tiercache-shutdown.service"
WAIT_FOR_UNITS = f"for unit in {_OUR_UNITS}; do until systemctl -q is-active $unit; do sleep 1; done; done"


@dataclass(frozen=True)
class Installed:
    cache: Path
    backing: Path
    installation: Installation

    @classmethod
    def at(cls, folder, debian, **options):
        cache, backing = folder / "cache.img", folder / "backing.img"
        return cls(cache, backing, debian.write_pair(cache, backing, **options))

    def machine(self, *, with_cache=True, **options):
        drives = module(self.cache if with_cache else None, self.backing, boot=True)
        return Machine(drives, firmware=firmware.ovmf("RELEASE"), **options)


def backing_state(image):
    """What a slow drive's superblock says now: initramfs_rig's NONE, CLEAN, DIRTY or STALE."""
    with image.open("rb") as file:
        return os.pread(file.fileno(), 1, 4096 + 111)[0] >> 5 & 3


def firmware_entry(shell):
    (entry,) = shell.json("tiercache-disk hand-off")["volumes"]
    return entry
