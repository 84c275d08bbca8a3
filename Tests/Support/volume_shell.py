"""Drive Tests/Uefi/VolumeTest in OVMF's shell."""

import dataclasses
import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from Support import hand_off_tables, qmp, uefi_applications, uefi_shell
from tiercache.dev import firmware
from tiercache.dev.vm import Drive, Machine, module, new_image

# Runs a test on both builds. DEBUG has assertions and the heap guard, and is several times slower.
both_builds = pytest.mark.parametrize("target", ["RELEASE", pytest.param("DEBUG", marks=pytest.mark.soak)])


class Volume(NamedTuple):
    block_size: int
    blocks: int
    access: str
    path: str


def drives(pair, *, snapshot=False, cache=None, backing=None):
    """A Host.pairs.Pair as a module, "backing" first. `cache` and `backing` change fields of those drives."""
    changes = {"block_size": pair.backing_sector, **(backing or {})}, {"block_size": pair.cache_sector, **(cache or {})}
    halves = module(pair.cache, pair.backing, snapshot=snapshot)
    return [dataclasses.replace(half, **change) for half, change in zip(halves, changes, strict=True)]


def failing(path, operation, *sectors):
    """Write blkdebug rules under which each "read" or "write" that touches one of a drive's sectors fails."""
    rule = '[inject-error]\nevent = "{0}_aio"\niotype = "{0}"\nerrno = "5"\nsector = "{1}"\n'
    path.write_text("".join(rule.format(operation, sector) for sector in sectors))
    return path


def failing_flushes(path):
    """blkdebug rules under which every flush after a write fails."""
    path.write_text('[inject-error]\nevent = "flush_to_disk"\niotype = "flush"\nerrno = "5"\n')
    return path


class VolumeShell:
    """Volumes are numbered in the order of their device paths, and addressed in their own blocks."""

    def __init__(self, shell, scratch):
        self.shell = shell
        self.vm = shell.vm
        self._scratch = scratch

    def run(self, *words):
        """Run one of the application's commands, and return its status and its output."""
        output = self.shell.run(" ".join(["VolumeTest.efi", *map(str, words)]))
        status = re.search(r"status: (.*)", output)
        assert status, output
        return status[1], output

    def volumes(self):
        found = re.findall(r"volume: (\d+) (\d+) (r[ow]) (\S+)", self.run("list")[1])
        return [Volume(int(size), int(blocks), access, path) for size, blocks, access, path in found]

    def messages(self):
        """The driver's lines so far."""
        return re.findall(r"TierCache: (.*)", self.vm.output)

    def verdicts(self):
        """What the hand-off table would tell Linux."""
        status, output = self.run("verdicts")
        assert status == "Success", output
        return [hand_off_tables.VERDICTS[int(number)] for number in re.findall(r"verdict: (\d+)", output)]

    def add_ram_disk(self, image):
        self._put(0, image.read_bytes())
        assert self.run("ramdisk", image.stat().st_size)[0] == "Success"

    def dump(self, volume=0):
        described = self.volumes()[volume]
        size = described.block_size * described.blocks
        self._put(0, bytes(size))
        status, output = self.run("dump", volume)
        assert status == "Success", output
        return self._get(0, size)

    def read(self, sector, count=1, volume=0):
        """From a volume with 512-byte blocks: the data, or else the status."""
        status, _ = self.run("read", volume, sector, count, 0)
        return self._get(sector * 512, count * 512) if status == "Success" else status

    def write(self, source, block, count=1, stride=0, volume=0):
        """Write blocks from the same place in `source`, and again every `stride` blocks. Returns the status."""
        self._put(0, source)
        return self.run("write", volume, block, count, stride)[0]

    def writes(self):
        """How many writes have reached any drive but the test's own."""
        stats = qmp.block_stats(self.vm)
        names = [drive.name for drive in self.vm.machine.drives if drive.name not in ("tools", "scratch")]
        return sum(stats[name]["wr_operations"] + stats[name]["failed_wr_operations"] for name in names)

    def _put(self, offset, data):
        os.pwrite(self._scratch.fileno(), data, offset)

    def _get(self, offset, size):
        return os.pread(self._scratch.fileno(), size, offset)


@contextmanager
def start(machine, target="RELEASE", *, connect=True):
    """Boot a Machine or a list of drives. Leaving the block checks that firmware asserted nothing."""
    machine = machine if isinstance(machine, Machine) else Machine(machine)
    files = [uefi_applications.folder() / "VolumeTest.efi", firmware.drivers(target) / "TierCacheDxe.efi"]
    files += [firmware.drivers() / "TierCache.efi"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "debug.log"
        image = new_image(Path(folder) / "scratch.img", 2 << 30)
        # The bootindex only makes firmware connect it.
        scratch = Drive("scratch", image, "virtio", bootindex=9, device_options="addr=03.0")
        machine = dataclasses.replace(
            machine,
            drives=[scratch, *machine.drives],
            firmware=machine.firmware or firmware.ovmf(target),
            debug_log=log,
        )
        try:
            with uefi_shell.start(machine, files, connect=connect) as shell, image.open("r+b") as file:
                yield VolumeShell(shell, file)
        finally:
            text = log.read_text(errors="replace") if log.exists() else ""
            assert re.findall(r"ASSERT.*", text) == []
        assert ("TierCacheDxe.efi" in text) == (target == "DEBUG")
