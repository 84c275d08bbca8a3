"""Drives that fail or vanish."""

import pytest

from Support import layered, qmp, volume_shell
from Support.layered import CLEAN, DATA_OFFSET, DIRTY, SECTOR, UNCACHED, cache_sector
from Support.volume_shell import both_builds, drives, failing

# Past what the partition and file system drivers read while they connect.
INSIDE = 1000


def sector_of(pair, sector):
    return pair.reading.read_bytes()[sector * SECTOR :][:SECTOR]


@both_builds
def test_failed_reads(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    uncached, clean, dirty = UNCACHED + INSIDE, CLEAN + INSIDE, DIRTY + INSIDE
    cache = failing(tmp_path / "cache", "read", cache_sector(pair, clean), cache_sector(pair, dirty))
    backing = failing(tmp_path / "backing", "read", DATA_OFFSET // SECTOR + uncached)

    with volume_shell.start(drives(pair, cache={"blkdebug": cache}, backing={"blkdebug": backing}), target) as shell:
        assert shell.read(clean) == sector_of(pair, clean)
        assert qmp.block_stats(shell.vm)["cache"]["failed_rd_operations"] == 1
        assert shell.read(dirty) == "Device Error"
        assert shell.read(dirty - 100, 200) == "Device Error"
        # The second request, which fails, goes through Block IO 2.
        assert shell.run("read", 0, dirty - 1, 1, 1)[0] == "Device Error"
        assert shell.read(uncached) == "Device Error"
        assert shell.read(dirty + 1) == sector_of(pair, dirty + 1)


@both_builds
def test_failed_writes_are_reported(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    source = layered.tagged("firmware")
    cache = failing(tmp_path / "cache", "write", cache_sector(pair, CLEAN), cache_sector(pair, DIRTY))
    backing = failing(tmp_path / "backing", "write", DATA_OFFSET // SECTOR + DIRTY + INSIDE)

    with volume_shell.start(drives(pair, cache={"blkdebug": cache}, backing={"blkdebug": backing}), target) as shell:
        for sector in (CLEAN, DIRTY, DIRTY + INSIDE):
            assert shell.write(source, sector) == "Device Error"
            assert shell.read(sector) == sector_of(pair, sector)
        assert shell.write(source, DIRTY + 1) == "Success"


@both_builds
@pytest.mark.parametrize(
    ("gone", "bus", "lost", "kept"), [("cache", 2, DIRTY, UNCACHED), ("backing", 1, UNCACHED, DIRTY)]
)
def test_member_that_vanishes(tmp_path, gone, bus, lost, kept, target):
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair), target) as shell:
        # With its registers moved out of reach, the controller answers nothing, as if it had been pulled out.
        shell.shell.run(f"mm {bus:02x}000014 7f -w 4 -pci -n")
        before = qmp.block_stats(shell.vm)[gone]["rd_operations"]
        assert shell.read(lost + INSIDE) == "Device Error"
        assert qmp.block_stats(shell.vm)[gone]["rd_operations"] == before
        assert shell.read(kept + INSIDE) == sector_of(pair, kept + INSIDE)
