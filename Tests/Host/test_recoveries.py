"""Each test provokes a message of Docs/Safety.md, follows its advice, and checks the volume's bytes afterwards."""

import json
import os

import pytest

from Support import gpt_disks
from Support.gpt_disks import DATA_OFFSET, make_disk, patch
from Support.layered import edit_superblock
from Support.pairs import ENTRY, KIB, LEAF_SET, MIB, SMALL, Pair, copy_sparse
from Support.rescue import CLEAN, generate, tiercache, uncertain
from tiercache import paths, process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

WRITETHROUGH = CLEAN | {"mode": 0}
# Offsets in a superblock, and in a slot of the UUID table.
SET_UUID, LABEL, FLAGS = 56, 72, 104
RETIRED_AT = 56


def tool(*arguments):
    return disktool.run(arguments, check=False)


def expect(words, *drives):
    """inspect says this, and the manual has a row for it."""
    message = json.loads(tool("inspect", "--json", *drives).stdout)["message"]
    assert words in message
    assert f"`{words}`" in (paths.source_root() / "Docs/Safety.md").read_text()
    return message


def exact_copy(*drives):
    image = drives[0].with_name("exact.img")
    image.unlink(missing_ok=True)
    disktool.run(["export", *drives, image])
    return image.read_bytes()


def uncached(pair):
    return pair.backing.read_bytes()[8 * KIB :]


@pytest.fixture
def spare(tmp_path):
    return new_image(tmp_path / "spare", 32 * MIB)


@pytest.fixture
def converted(tmp_path):
    """A pair that `enable` made, whose `reading` is its volume."""
    pair = Pair.at(tmp_path)
    disktool.run(["enable", "--cache", new_image(pair.cache, 32 * MIB), "--backing", make_disk(pair.backing)])
    pair.reading.write_bytes(pair.backing.read_bytes()[DATA_OFFSET:])
    return pair


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "the newest data is only in the cache"),
        (CLEAN, "writeback mode may have left the last writes in the cache"),
    ],
)
def test_a_fast_drive_that_was_left_out_is_asked_for_before_salvage(tmp_path, settings, words):
    pair, volume, _ = generate(tmp_path, **settings)
    message = expect(words, pair.backing)
    assert (
        message.index("Name its fast drive too")
        < message.index("Only if that drive is lost")
        < message.index("salvage")
    )
    assert f"a volume cached by {pair.cache}" in tiercache("scan", pair.backing, pair.cache).stdout
    assert exact_copy(pair.backing, pair.cache) == volume


def test_a_lost_writeback_cache_is_given_up(tmp_path, spare):
    pair, _, _ = generate(tmp_path)
    expect("the newest data is only in the cache", pair.backing)
    assert tool("export", "--salvage", pair.backing, pair.reading).returncode == 3
    disktool.run(["attach", "--cache", spare, "--backing", pair.backing, "--discard-dirty"])
    assert exact_copy(spare, pair.backing) == pair.reading.read_bytes()


@pytest.mark.parametrize(
    ("settings", "words"),
    [(WRITETHROUGH, "warning: running uncached"), ({"state": 3}, "running uncached. To cache it")],
)
def test_a_complete_slow_drive_takes_a_new_cache(tmp_path, spare, settings, words):
    pair, _, _ = generate(tmp_path, **settings)
    volume = uncached(pair)
    expect(words, pair.backing)
    disktool.run(["attach", "--cache", spare, "--backing", pair.backing])
    expect("running uncached. Linux attaches", spare, pair.backing)
    assert exact_copy(spare, pair.backing) == volume


def test_a_lone_cache_asks_for_its_slow_drive(tmp_path):
    pair, volume, _ = generate(tmp_path)
    expect("left untouched. Connect the slow drive", pair.cache)
    assert exact_copy(pair.cache, pair.backing) == volume


def test_the_old_cache_of_a_detached_drive_is_not_needed(tmp_path, spare):
    pair, volume, _ = generate(tmp_path)
    pair.detach()
    assert "Connect" not in expect("is detached and has all the data", pair.cache, pair.backing)
    disktool.run(["attach", "--cache", spare, "--backing", pair.backing])
    assert exact_copy(spare, pair.backing) == volume


def test_a_cache_that_linux_detached_asks_for_no_slow_drive(tmp_path):
    pair, _, _ = generate(tmp_path, **WRITETHROUGH, cache_size=32 * MIB)
    volume = uncached(pair)
    # Linux retires the slot. The generator lists a second volume after it.
    slot = pair.cache.read_bytes().index(gpt_disks.read(pair.backing, 4096 + 40, 16))
    patch(pair.cache, slot + RETIRED_AT, b"\1")
    edit_superblock(pair.backing, {SET_UUID: bytes(16), FLAGS: bytes(8)})
    for member in (pair.cache, pair.backing):
        edit_superblock(member, {LABEL: b"tiercache-1234"})
    expect("left untouched. Connect the slow drive", pair.cache)
    patch(pair.cache, slot + 128, bytes(128))
    assert "Connect" not in expect("is a cache that serves no volume", pair.cache)
    disktool.run(["attach", "--cache", pair.cache, "--backing", pair.backing])
    assert exact_copy(pair.cache, pair.backing) == volume


def test_a_read_only_volume_is_copied_to_a_new_one(tmp_path, spare):
    pair, _, _ = generate(tmp_path, corrupt_kind=ENTRY, discard=1, entries=40)
    expect("read-only, as Linux might read it differently", pair.cache, pair.backing)
    volume = exact_copy(pair.cache, pair.backing)
    assert pair.reading.write_bytes(volume) and pair.compare()["wrong"] == 0
    new = new_image(tmp_path / "new", 8 * MIB)
    disktool.run(["create", "--cache", spare, "--backing", new])
    patch(new, DATA_OFFSET, volume)
    assert exact_copy(spare, new).startswith(volume)


def test_a_clone_is_unplugged(tmp_path):
    pair, volume, _ = generate(tmp_path)
    expect("not started. Unplug the copy", pair.backing, copy_sparse(pair.backing, tmp_path / "clone"))
    assert exact_copy(pair.cache, pair.backing) == volume


@pytest.mark.parametrize("member", ["cache", "backing"])
def test_a_superblock_with_a_wrong_checksum_is_salvaged(tmp_path, member):
    pair, volume, _ = generate(tmp_path)
    patch(getattr(pair, member), 4096 + 200, b"rot!")
    expect(
        "not started. Image the drive" if member == "backing" else "the newest data is only in the cache",
        pair.cache,
        pair.backing,
    )
    assert "--salvage" in tool("export", pair.cache, pair.backing, pair.reading).stderr
    result = tool("export", "--salvage", pair.cache, pair.backing, pair.reading)
    assert (result.returncode, uncertain(result), pair.reading.read_bytes()) == (3, [(0, len(volume))], volume)


@pytest.mark.parametrize(
    ("member", "words"), [("backing", "The volume is cut short"), ("cache", "the cache is cut short")]
)
def test_restoring_the_size_mends_a_shrunk_member(tmp_path, member, words):
    pair, volume, _ = generate(tmp_path)
    image = getattr(pair, member)
    whole = image.read_bytes()
    os.truncate(image, len(whole) - MIB)
    assert "Restoring its size" in expect(words, pair.cache, pair.backing)
    refused = tool("export", pair.cache, pair.backing, pair.reading)
    assert (refused.returncode, pair.reading.exists(), refused.stderr.count("--salvage")) == (1, False, 1)
    assert refused.stderr.index("Restoring its size") < refused.stderr.index("--salvage")
    image.write_bytes(whole)
    assert exact_copy(pair.cache, pair.backing) == volume


@pytest.mark.parametrize(
    "damage", [{}, {"corrupt_kind": LEAF_SET, "corrupt_index": 0}], ids=["alone", "and a bad leaf"]
)
def test_salvage_keeps_the_dirty_data_past_a_shrunk_slow_drive(tmp_path, damage):
    pair = Pair.at(tmp_path)
    extents = pair.generate(**SMALL | damage | {"dirty_percent": 100})
    cache, left = pair.cache.read_bytes(), MIB - 8 * KIB
    expected = bytearray(uncached(pair)[:left].ljust(2 * MIB, b"\0"))
    for offset, length, source, _ in extents:
        expected[offset : offset + length] = cache[source : source + length]
    end = max(offset + length for offset, length, _, _ in extents)
    os.truncate(pair.backing, MIB)

    result = tool("export", "--salvage", pair.cache, pair.backing, pair.reading)
    assert (result.returncode, uncertain(result)[-1]) == (3, (left, end - left))
    assert f"had at least {8 * KIB + end} bytes, and now has {MIB}" in result.stderr
    sound = sum(uncertain(result)[0]) if damage else 0
    assert pair.reading.read_bytes()[sound:] == expected[sound:end]


def test_without_dirty_data_the_partition_table_shows_that_the_drive_has_shrunk(converted, tmp_path):
    volume, out = converted.reading.read_bytes(), tmp_path / "out"
    os.truncate(converted.backing, DATA_OFFSET + len(volume) - MIB)
    expect("The volume is cut short", converted.cache, converted.backing)
    assert tool("export", converted.cache, converted.backing, out).returncode == 1
    result = tool("export", "--salvage", converted.cache, converted.backing, out)
    assert (result.returncode, uncertain(result)) == (3, [(len(volume) - MIB, MIB)])
    assert out.read_bytes() == volume[:-MIB] + bytes(MIB)


def test_a_drive_that_has_grown_is_copied_exactly(converted):
    os.truncate(converted.backing, converted.backing.stat().st_size + MIB)
    assert exact_copy(converted.cache, converted.backing) == converted.reading.read_bytes() + bytes(MIB)


@pytest.mark.parametrize("keeps_spare", [True, False])
def test_a_table_on_the_raw_slow_drive_is_recognised_and_the_volume_copied(converted, tmp_path, keeps_spare):
    drives, out = (converted.cache, converted.backing), tmp_path / "out"
    volume = converted.reading.read_bytes()
    table = new_image(tmp_path / "table", converted.backing.stat().st_size)
    process.run(["sgdisk", "--clear", table])
    patch(converted.backing, 0, gpt_disks.read(table, 0, 17 * KIB if keeps_spare else DATA_OFFSET))

    assert "`tiercache mend`" in expect("whose superblock was overwritten", *drives)
    assert tool("inspect", *drives).returncode == 1
    assert "`tiercache mend`" in tiercache("scan", *drives).stdout
    refused = tool("export", *drives, out)
    assert (refused.returncode, "`tiercache mend`" in refused.stderr) == (1, True)
    result = tool("export", "--salvage", *drives, out)
    assert (result.returncode, uncertain(result), out.read_bytes()) == (3, [(0, len(volume))], volume)
