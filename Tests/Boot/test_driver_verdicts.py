"""Each unhealthy row of the decision table: its line on the console, its volume, and no write."""

import os

import pytest

from Support import layered, volume_shell
from Support.layered import CLEAN, DATA_OFFSET, SECTOR
from Support.volume_shell import both_builds, drives
from tiercache import process
from tiercache.dev.vm import Drive, new_image

BACKING, CACHE = "TIERCACHE0001-1", "TIERCACHE0001-2"


def u64(value):
    return value.to_bytes(8, "little")


def without_cache(pair):
    return drives(pair)[:1]


def without_backing(pair):
    return drives(pair)[1:]


def unknown_feature(pair):
    layered.edit_superblock(pair.cache, {16: u64(5), 128: u64(1 << 40)})
    return drives(pair)


def obsolete_layout(pair):
    layered.edit_superblock(pair.cache, {16: u64(5), 120: u64(0) + u64(1) + u64(0)})
    return drives(pair)


def cloned_backing(pair):
    return [*drives(pair), Drive("clone", pair.copy(pair.backing.parent, "clone").backing)]


def erased_cache(pair):
    size = pair.cache.stat().st_size
    os.truncate(pair.cache, 8192)
    os.truncate(pair.cache, size)
    return drives(pair)


@both_builds
@pytest.mark.parametrize(
    ("name", "arrange", "access", "words"),
    [
        ("dirty", unknown_feature, None, [CACHE, "unknown feature", "not started", "Update TierCache"]),
        ("dirty", cloned_backing, None, ["clone with the same UUID", "not started", "Unplug the copy"]),
        ("dirty", without_backing, None, [CACHE, "detached or not visible", "Connect the slow drive"]),
        ("detached", without_cache, "rw", [BACKING, "no cache attached", "running uncached", "tiercache attach"]),
        ("dirty", obsolete_layout, "ro", [CACHE, "obsolete bucket layout", "read-only", "tiercache export"]),
        ("dirty", without_cache, None, [BACKING, "inside LUKS", "not started", "Reconnect the fast drive"]),
        ("dirty", erased_cache, None, [CACHE, "no readable journal", "not started", "salvage"]),
        ("writeback", without_cache, None, [BACKING, "inside LUKS", "not started", "Run without the cache"]),
        ("writethrough", without_cache, "rw", [BACKING, "inside LUKS", "warning: running uncached"]),
        ("writethrough", erased_cache, "rw", [CACHE, "no readable journal", "warning: running uncached"]),
    ],
)
def test_row(tmp_path, name, arrange, access, words, target):
    pair = layered.copy(name, tmp_path)
    with volume_shell.start(arrange(pair), target) as shell:
        assert [volume.access for volume in shell.volumes()] == ([access] if access else [])
        assert any(all(word in line for word in words) for line in shell.messages()), shell.messages()
        if access:
            assert shell.dump() == pair.reading.read_bytes()
        if access == "ro":
            status, output = shell.run("rules", 0)
            assert status == "Success", output
            assert shell.write(layered.tagged("firmware"), CLEAN) == "Write Protected"
        assert shell.writes() == 0


@both_builds
def test_clone_that_the_boot_order_leaves_out(tmp_path, target):
    """Once it is connected, nobody can tell which backing the cache belongs to."""
    pair = layered.copy("dirty", tmp_path)
    clone = Drive("clone", pair.copy(tmp_path, "clone").backing, "usb")
    with volume_shell.start([*drives(pair, backing={"bootindex": 1}), clone], target) as shell:
        assert shell.volumes() == []
        assert "clone with the same UUID" in shell.messages()[-1]
        assert shell.writes() == 0


@both_builds
def test_first_uncached_write_marks_the_backing_stale(tmp_path, target):
    pair = layered.copy("writethrough", tmp_path)
    source = layered.tagged("firmware")
    state, uuid = layered.superblock(pair.backing)
    assert state == "clean"

    with volume_shell.start(without_cache(pair), target) as shell:
        assert shell.write(source, CLEAN) == "Success"
        state, new_uuid = layered.superblock(pair.backing)
        assert shell.write(source, CLEAN + 1) == "Success"
        assert shell.writes() == 3
    assert state == "stale"
    assert new_uuid not in (uuid, bytes(16))

    # The cache still has the old sectors, and must not bring them back.
    with volume_shell.start(drives(pair), target) as shell:
        assert shell.read(CLEAN, 2) == source[CLEAN * SECTOR :][: 2 * SECTOR]
        assert any("has run without its cache" in line for line in shell.messages())


@both_builds
@pytest.mark.parametrize("refused", ["superblock", "data"])
def test_stale_mark_comes_before_the_data(tmp_path, refused, target):
    pair = layered.copy("writethrough", tmp_path)
    sector = 8 if refused == "superblock" else DATA_OFFSET // SECTOR + CLEAN
    rules = volume_shell.failing(tmp_path / "rules", "write", sector)
    with volume_shell.start(drives(pair, backing={"blkdebug": rules})[:1], target) as shell:
        for _ in range(2):
            assert shell.write(layered.tagged("firmware"), CLEAN) == "Device Error"
    assert layered.superblock(pair.backing)[0] == ("clean" if refused == "superblock" else "stale")
    assert pair.backing.read_bytes()[DATA_OFFSET:] == pair.reading.read_bytes()


@both_builds
@pytest.mark.parametrize("cache_present", [True, False])
def test_stale_outer_gpt_is_not_repaired(tmp_path, cache_present, target):
    """The superblock lies inside the old primary table, which the partition driver would restore from its backup."""
    pair = layered.copy("dirty", tmp_path)
    size = pair.backing.stat().st_size
    old = new_image(tmp_path / "old.img", size)
    process.run(["sfdisk", "-q", old], input="label: gpt\nstart=2048, size=2048\n")
    table, backing = old.read_bytes(), pair.backing.read_bytes()
    backup = 33 * SECTOR
    before = table[:4096] + backing[4096:-backup] + table[-backup:]
    pair.backing.write_bytes(before)

    with volume_shell.start(drives(pair) if cache_present else without_cache(pair), target) as shell:
        shell.shell.run("reconnect -r")
        assert len(shell.volumes()) == int(cache_present)
        assert shell.writes() == 0
    assert pair.backing.read_bytes() == before


@both_builds
def test_labels_and_serials_are_printed_as_plain_text(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    label = b"%s%a%r%n\x1b[2J\r\n\x07\xff\xc3\xa9".ljust(32, b"x")
    layered.edit_superblock(pair.backing, {72: label})
    with volume_shell.start(drives(pair, backing={"serial": "%s\x1b[5m\n%g"})[:1], target) as shell:
        (line,) = shell.messages()
        assert line.startswith("%s%a%r%n?[2J??????xxxxxxxxxxxxxx: ")
        assert "%s?[5m?%g" in line
