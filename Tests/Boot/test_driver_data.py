"""Inside OVMF the volume has the kernel's bytes, and the kernel has what firmware wrote."""

import pytest

from Support import kernel_images, layered, linux, qmp, volume_shell
from Support.layered import CLEAN, DIRTY, SECTOR, SECTORS, UNCACHED
from Support.volume_shell import both_builds, drives

QUICK = ["512", "4096", "cache-512-backing-4096", "cache-4096-backing-512", "three-levels", "odd-offset-4096"]
IMAGES = [name if name in QUICK else pytest.param(name, marks=pytest.mark.soak) for name in kernel_images.NAMES]


def sectors(data):
    return [data[start : start + SECTOR] for start in range(0, len(data), SECTOR)]


def differing(one, other):
    """Sector numbers, which make a shorter failure than megabytes of bytes."""
    return [number for number, (a, b) in enumerate(zip(sectors(one), sectors(other), strict=True)) if a != b]


def overlay(volume, source, size, stride):
    """What VolumeTest's write command does, given in bytes."""
    result = bytearray(volume)
    for start in range(0, len(volume) - size + 1, stride):
        result[start : start + size] = source[start : start + size]
    return bytes(result)


def assert_only_cached_data_changed(cache_before, cache_after, volume_before, source):
    """Each changed sector held the very sector of the volume that has now replaced it, so it was not metadata."""
    place = {content: number for number, content in enumerate(sectors(source))}
    old_volume, changed = sectors(volume_before), 0
    for old, new in zip(sectors(cache_before), sectors(cache_after), strict=True):
        if old != new:
            assert old == old_volume[place[new]]
            changed += 1
    assert changed > 0


@both_builds
@pytest.mark.parametrize("name", IMAGES)
def test_whole_volume_is_what_linux_reads(name, target):
    pair = kernel_images.get(name)
    with volume_shell.start(drives(pair, snapshot=True), target) as shell:
        assert differing(shell.dump(), pair.reading.read_bytes()) == []
        assert shell.writes() == 0


@both_builds
def test_linux_reads_back_what_firmware_wrote(tmp_path, target):
    pairs = [
        layered.copy("dirty", tmp_path),
        *(kernel_images.get(name).copy(tmp_path, name) for name in ("512", "4096")),
    ]
    expected = []
    for pair in pairs:
        volume, cache, header = pair.reading.read_bytes(), pair.cache.read_bytes(), pair.backing.read_bytes()[:8192]
        source = layered.tagged("firmware", len(volume) // SECTOR)
        with volume_shell.start(drives(pair), target) as shell:
            block = shell.volumes()[0].block_size
            assert shell.write(source, 0, 37, stride=61) == "Success"
            expected.append(overlay(volume, source, 37 * block, 61 * block))
            assert differing(shell.dump(), expected[-1]) == []
        assert_only_cached_data_changed(cache, pair.cache.read_bytes(), volume, source)
        assert pair.backing.read_bytes()[:8192] == header

    for pair, outcome, volume in zip(pairs, linux.read(pairs), expected, strict=True):
        assert outcome.how == "cached", outcome.log
        assert differing(pair.reading.read_bytes()[: len(volume)], volume) == []


@both_builds
def test_one_write_across_uncached_clean_and_dirty_data(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    volume, source = pair.reading.read_bytes(), layered.tagged("firmware")
    assert differing(pair.backing.read_bytes()[layered.DATA_OFFSET :], volume) == list(range(DIRTY, SECTORS))
    first, end = CLEAN - 3, DIRTY + 5

    with volume_shell.start(drives(pair), target) as shell:
        assert shell.read(UNCACHED + 100, 8) == volume[100 * SECTOR : 108 * SECTOR]
        before = qmp.block_stats(shell.vm)
        assert shell.write(source, first, end - first) == "Success"
        after = qmp.block_stats(shell.vm)
        assert differing(shell.dump(), volume) == list(range(first, end))

    written = {name: (after[name]["wr_bytes"] - before[name]["wr_bytes"]) // SECTOR for name in ("backing", "cache")}
    assert written == {"backing": end - first, "cache": end - CLEAN}


@both_builds
@pytest.mark.parametrize("name", ["512", "4096"])
def test_block_io_rules(tmp_path, name, target):
    pair = kernel_images.get(name).copy(tmp_path)
    with volume_shell.start(drives(pair), target) as shell:
        status, output = shell.run("rules", 0)
        assert status == "Success", output
        assert "checks: 158" in output
        assert differing(shell.dump(), pair.reading.read_bytes()) == []
