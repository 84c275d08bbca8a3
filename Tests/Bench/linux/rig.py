"""A guest with one stack on the two drives, which takes commands from the host."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from Bench.linux import model
from Bench.linux.drives import ModelledDrive
from Bench.linux.stacks import DATA_OFFSET, Stack
from Support import qmp
from Support.guest import Guest
from tiercache import process
from tiercache.dev.vm import Machine, Vm, module, new_image
from tiercache.errors import TierCacheError
from tiercache.system import disktool

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_SERVER = """
stty -echo
echo "rig: status 0"
while read -r line; do
  status=0
  eval "$line" || status=$?
  echo "rig: status $status"
done
"""
_MODULES = {"none": ["dm-mod"], "bcache": ["bcache"], "dm-cache": ["dm-cache", "dm-cache-smq"]}
_TIME_LIMIT = 3600
# The model has no queue of its own, so Linux's usual scheduler for SATA does all the sorting.
_HARD_DRIVE_SETTINGS = (
    f"(set -e; cd /sys/block/sda; echo {_TIME_LIMIT} >device/timeout; echo 1 >device/queue_depth; cd queue/iosched;"
    " for each in read_expire write_expire; do echo $(($(cat $each) * {slowdown})) >$each; done)"
)
_AT_ONCE = 10
RUNS = 3


@dataclass(frozen=True)
class Traffic:
    """Bytes, and then requests, by QEMU's counters."""

    fast_read: int
    slow_read: int
    fast_written: int
    slow_written: int
    fast_reads: int
    slow_reads: int
    fast_writes: int
    slow_writes: int

    def __sub__(self, earlier: "Traffic") -> "Traffic":
        return Traffic(**{name: value - getattr(earlier, name) for name, value in vars(self).items()})


class Rig:
    """A running guest. Its drives start at the host's speed."""

    def __init__(self, vm: Vm, stack: Stack, drives: Sequence[ModelledDrive]) -> None:
        self.vm = vm
        self.stack = stack
        self._drives = drives
        self._slowed = False
        self.finish("starting")

    def shell(self, command: str) -> str:
        """Run one line, and return what it printed."""
        self.vm.send(f"{command}\n")
        return self.finish(command)

    def finish(self, command: str) -> str:
        """Wait for the end of the line that was sent."""
        match = self.vm.expect(r"rig: status (\d+)\n")
        output = match.string[match.pos : match.start()]
        if match[1] != "0":
            raise TierCacheError(f"In the guest, `{command}` failed.\n{process.tail(output)}")
        return output

    def slow_down(self, *, on: bool) -> None:
        """Switch between the model's speed and the host's."""
        if on != self._slowed:
            for drive in self._drives:
                drive.slow_down(self.vm, on=on)
        self._slowed = on

    def traffic(self) -> Traffic:
        """Since the start."""
        counters = qmp.block_stats(self.vm)
        keys = "rd_bytes", "wr_bytes", "rd_operations", "wr_operations"
        return Traffic(*(counters[name][key] for key in keys for name in ("cache", "backing")))

    def hit_percent(self, traffic: Traffic, requested: int) -> float:
        """The share of `requested` bytes that the fast drive served."""
        # dm-cache reads the slow drive again to promote a block; bcache reads its own metadata from the fast one.
        hits = traffic.fast_read if self.stack.driver == "dm-cache" else requested - traffic.slow_read
        return 100 * min(1, max(0, hits / requested))


def _make_images(folder: Path, stack: Stack, cache_size: int, backing_size: int, tree: Path | None) -> list[Path]:
    cache, backing = new_image(folder / "cache.img", cache_size), new_image(folder / "backing.img", backing_size)
    if stack.driver == "bcache":
        disktool.run(["create", "--cache", str(cache), "--backing", str(backing)])
    if tree:
        options = f"offset={DATA_OFFSET},nodiscard,lazy_itable_init=0,lazy_journal_init=0"
        process.run(
            [process.which("mke2fs", "e2fsprogs"), "-qFt", "ext4", "-b4096", "-E", options, "-d", tree, backing, "512M"]
        )
    return [cache, backing]


@contextmanager
def start(
    stack: Stack,
    *,
    real_size: bool = False,
    tree: Path | None = None,
) -> Iterator[Rig]:
    """Boot with an empty cache.

    With `tree`, the volume is a file system of those files at /mnt. Files are not scaled, so neither is the cutoff.
    """
    cache_size, backing_size = stack.sizes if real_size else map(model.scaled_size, stack.sizes)
    halves = {"cache": stack.fast, "backing": stack.slow}
    with tempfile.TemporaryDirectory(prefix="tiercache-bench-") as folder, ExitStack() as cleanup:
        drives = []
        for drive in module(*_make_images(Path(folder), stack, cache_size, backing_size, tree)):
            # Requests of 128 KiB at most, as on the module.
            drive = replace(drive, bus="sata") if halves[drive.name].seeks else replace(drive, device_options="mdts=5")
            drives.append(
                cleanup.enter_context(ModelledDrive(drive, halves[drive.name].slowed(stack.slowdown)).served())
            )
        guest = Guest(
            _SERVER,
            modules=[*_MODULES[stack.driver], *(["crc32c_generic", "ext4"] if tree else [])],
            programs=["fio", "dmsetup", "flock", disktool.path()],
            files={"/pause": Path(__file__).with_name("pause.sh")},
        )
        machine = Machine(
            [drive.drive for drive in drives],
            memory_mib=768,
            # Guests that boot together can miscalibrate their TSC. The HPET follows the host's clock.
            append=f"nvme_core.io_timeout={_TIME_LIMIT} clocksource=hpet",
            extra_args=[word for drive in drives for word in drive.arguments],
        )
        rig = Rig(cleanup.enter_context(guest.start(machine, time_limit=_TIME_LIMIT)), stack, drives)
        if stack.slow.seeks:
            rig.shell(_HARD_DRIVE_SETTINGS.format(slowdown=stack.slowdown))
        for command in stack.commands(cache_size, backing_size, streams=tree is None):
            rig.shell(command)
        if tree:
            rig.shell("mount -t ext4 -o noatime /dev/volume /mnt")
        yield rig


def each(measure: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Measure several. Timed guests mostly wait for their drives, so a few can share a core."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(measure, items))


def repeated(
    measure: Callable[[Stack], Outcome], compared: Sequence[Stack], seconds_apart: float | None = None
) -> dict[str, list[Outcome]]:
    """Several runs of each stack, by its name, each on a guest of its own.

    The stacks of one run start together. Runs follow each other, or overlap if they are `seconds_apart`.
    """
    with ThreadPoolExecutor(len(compared) * RUNS) as pool:
        runs = []
        for _ in range(RUNS):
            if runs:
                wait(runs[-1], seconds_apart)
            runs.append([pool.submit(measure, stack) for stack in compared])
    return {stack.name: [run[index].result() for run in runs] for index, stack in enumerate(compared)}
