"""The ways to use the two drives that are compared, and the commands that set each one up as /dev/volume."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from Bench.linux import model
from tiercache import paths
from tiercache.errors import TierCacheError
from tiercache.volume.sysfs import parse_amount

MODES = ("writethrough", "writeback")
RULE = "Platform/Linux/Udev/72-tiercache-tuning.rules"
MODULE_OPTIONS = "Platform/Linux/Modprobe/tiercache.conf"
# Where `tiercache-disk create` starts the volume. The other stacks use the same place.
DATA_OFFSET = 512 * model.KIB

CUTOFF = "bcache/sequential_cutoff"
READ_THRESHOLD = "bcache/cache/congested_read_threshold_us"
WRITE_THRESHOLD = "bcache/cache/congested_write_threshold_us"
JOURNAL_DELAY = "bcache/cache/journal_delay_ms"
# The kernel's own values of the settings that have to be scaled.
KERNEL_DEFAULTS = {CUTOFF: "4194304", READ_THRESHOLD: "2000", WRITE_THRESHOLD: "20000", JOURNAL_DELAY: "100"}
# What the guard sets in writeback mode. Tests/Boot/test_stale_mark.py checks that.
WRITEBACK_SETTINGS = {CUTOFF: "0", "bcache/writeback_percent": "0", "bcache/writeback_delay": "1"}
_FOR_HARD_DRIVES = re.compile(r'ENV\{TIERCACHE_HARD_DRIVE\}=="1", ATTR\{([^}]+)\}="(\d+)", GOTO="\w+_end"')
_START_SERVICE = [
    "tiercache-disk serve </dev/null & echo $! >/run/service",
    "wait_for /run/tiercache/steering/$(basename $(readlink /dev/disk/backing))",
]


def read_rule(text: str, *, hard_drive: bool = False) -> dict[str, str]:
    """A udev rule's settings, by their path below the volume in sysfs."""
    settings = {}
    for line in map(str.strip, text.splitlines()):
        if match := _FOR_HARD_DRIVES.fullmatch(line):
            if hard_drive:
                return settings | {match[1]: match[2]}
        elif match := re.fullmatch(r'ATTR\{([^}]+)\}="([^"]*)"', line):
            settings[match[1]] = match[2]
        elif not line.startswith("#") and re.search(r"(ATTR\{[^}]*\}|RUN)[+:]?=(?!=)", line):
            raise TierCacheError(f"The benchmark cannot apply this line. Give each setting a line of its own: {line}")
    return settings


def scaled(settings: Mapping[str, str], *, streams: bool, slowdown: int = model.SCALE) -> dict[str, str]:
    """Settings with their times scaled as the drives' are, and their cutoff too where `streams` are scaled."""
    result = KERNEL_DEFAULTS | dict(settings)
    for name in (READ_THRESHOLD, WRITE_THRESHOLD):
        if 0 < int(result[name]) < 1024:
            raise TierCacheError(f"bcache counts congestion in whole milliseconds: {name} would work only when scaled.")
        result[name] = str(int(result[name]) * slowdown)
    # The kernel takes no more than 16 bits.
    result[JOURNAL_DELAY] = str(min(int(result[JOURNAL_DELAY]) * slowdown, 0xFFFF))
    if streams:
        # Requests keep their size, and one alone must not become a stream.
        cutoff = parse_amount(result[CUTOFF])
        result[CUTOFF] = str(max(cutoff // model.SCALE, min(cutoff, 2 * model.LARGE_REQUEST)))
    return result


@dataclass(frozen=True)
class Stack:
    """A cache driver with its settings, or none."""

    name: str
    driver: Literal["none", "bcache", "dm-cache"]
    mode: str = "writethrough"
    settings: Mapping[str, str] = field(default_factory=dict)
    slow: model.Half = model.SLOW
    module_options: str = ""
    # Whether tiercache-disk starts the volume, and its service then steers it.
    served: bool = False
    fast: model.Half = model.FAST
    # Of the fast and the slow drive, before scaling.
    sizes: tuple[int, int] = (model.REAL_CACHE_SIZE, model.REAL_BACKING_SIZE)
    slowdown: int = model.SCALE

    def commands(self, cache_size: int, backing_size: int, *, streams: bool) -> list[str]:
        """For the guest's shell."""
        if self.driver == "bcache":
            settings = {"bcache/cache_mode": self.mode} | scaled(self.settings, streams=streams, slowdown=self.slowdown)
            register = "tiercache-disk register {}" if self.served else "echo {} >/sys/fs/bcache/register"
            if self.served:
                del settings["bcache/cache_mode"]
            return [
                f"rmmod bcache && insmod /modules/*-bcache.ko {self.module_options}",
                *(register.format(f"/dev/disk/{drive}") for drive in ("cache", "backing")),
                "wait_for /sys/block/bcache0/bcache/cache",
                *(f"echo {value} >/sys/block/bcache0/{name}" for name, value in settings.items()),
                "ln -s bcache0 /dev/volume",
                *(_START_SERVICE if self.served else []),
            ]
        sectors = (backing_size - DATA_OFFSET) // 512
        tables = {"slow": f"0 {sectors} linear /dev/disk/backing {DATA_OFFSET // 512}"}
        if self.driver == "dm-cache":
            # LVM's usual 64 KiB blocks and policy.
            metadata = max(1, cache_size // 1000 // model.MIB) * model.MIB // 512
            tables["metadata"] = f"0 {metadata} linear /dev/disk/cache 0"
            tables["fast"] = f"0 {cache_size // 512 - metadata} linear /dev/disk/cache {metadata}"
            tables["cached"] = f"0 {sectors} cache /dev/dm-1 /dev/dm-2 /dev/dm-0 128 2 metadata2 {self.mode} smq 0"
        commands = [f"dmsetup --noudevsync create {name} --table '{table}'" for name, table in tables.items()]
        return [*commands, f"ln -s dm-{len(tables) - 1} /dev/volume"]


SLOW_ALONE = Stack("slow drive alone", "none")


def stock(mode: str) -> Stack:
    """bcache as the kernel starts it."""
    return Stack(f"stock bcache, {mode}", "bcache", mode)


def dm_cache(mode: str) -> Stack:
    """What LVM would set up."""
    return Stack(f"dm-cache, {mode}", "dm-cache", mode)


def ours(mode: str, *, hard_drive: bool = False) -> Stack:
    """bcache with the shipped rule, options and service. Our writeback mode has fixed settings, and no write cache."""
    settings = read_rule((paths.source_root() / RULE).read_text(), hard_drive=hard_drive)
    options = (paths.source_root() / MODULE_OPTIONS).read_text().partition("\noptions bcache ")[2].strip()
    if mode == "writeback":
        settings |= WRITEBACK_SETTINGS
    slow = model.SLOW_WITHOUT_WRITE_CACHE if mode == "writeback" else model.SLOW
    return Stack(f"TierCache, {mode}", "bcache", mode, settings, slow, options, served=mode == "writethrough")


def readers() -> list[Stack]:
    """One stack of each kind, for workloads that only read: the mode changes nothing there."""
    return [kind("writethrough") for kind in (stock, dm_cache, ours)]


def with_hard_drive(stack: Stack, slowdown: int) -> Stack:
    """The same on an M10 before a hard drive."""
    slow = model.HARD_DRIVE if stack.slow == model.SLOW else model.HARD_DRIVE_WITHOUT_WRITE_CACHE
    return replace(stack, fast=model.M10, slow=slow, sizes=(model.M10_SIZE, model.HARD_DRIVE_SIZE), slowdown=slowdown)
