"""`tiercache inspect` and `tiercache export`, run as a user would."""

import json
import os
import pty
import resource

import pytest

from Support import kernel_images
from Support.pairs import ENTRY, KIB, LEAF_SET, MIB, SMALL, Pair
from Support.rescue import CLEAN, generate, tiercache, uncertain


def test_inspect_takes_either_order_and_changes_nothing(tmp_path):
    pair, volume, dirty = generate(tmp_path)
    before = pair.cache.read_bytes(), pair.backing.read_bytes()
    for devices in ((pair.cache, pair.backing), (pair.backing, pair.cache)):
        text = tiercache("inspect", *devices)
        assert text.returncode == 0
        assert text.stdout.startswith("TierCache: generated: replayed 20 journal keys, checked 5 nodes, ")
        assert f"dirty    {dirty // KIB} KiB" in text.stdout
        report = json.loads(tiercache("inspect", "--json", *devices).stdout)
        assert (report["verdict"], report["boots"]) == ("cached", True)
        assert (report["dirty_bytes"], report["volume_bytes"]) == (dirty, len(volume))
    assert tiercache("export", pair.cache, pair.backing, pair.reading).returncode == 0
    assert (pair.cache.read_bytes(), pair.backing.read_bytes()) == before


@pytest.mark.parametrize(
    ("settings", "members", "verdict", "code"),
    [
        ({}, "cache", "cache-only", 1),
        ({}, "backing", "dirty-without-cache", 1),
        (CLEAN, "backing", "needs-consent", 1),
        (CLEAN | {"mode": 0}, "backing", "degraded", 0),
        ({"state": 3}, "cache backing", "uncached", 0),
        ({"corrupt_kind": LEAF_SET}, "cache backing", "dirty-without-cache", 1),
        ({"mode": 9}, "cache backing", "unsupported", 1),
        ({"corrupt_kind": ENTRY, "discard": 1, "entries": 40}, "cache backing", "read-only", 1),
    ],
)
def test_inspect_exits_with_0_only_if_the_volume_would_boot(tmp_path, settings, members, verdict, code):
    pair, _, _ = generate(tmp_path, **settings)
    devices = [getattr(pair, member) for member in members.split()]
    result = tiercache("inspect", "--json", *devices)
    report = json.loads(result.stdout)
    assert (report["verdict"], report["boots"], result.returncode) == (verdict, code == 0, code)
    result = tiercache("inspect", *devices)
    assert result.returncode == code
    assert result.stdout.startswith(f"TierCache: {report['message']}\n")


def test_names_reach_the_terminal_and_json_as_plain_text(tmp_path):
    pair, _, _ = generate(tmp_path)
    backing = pair.backing.rename(tmp_path / 'a "b\\ \x1b[2J\n\u00e9.img')
    assert "\x1b" not in tiercache("inspect", backing).stdout
    assert json.loads(tiercache("inspect", "--json", backing).stdout)["members"][0]["path"] == str(backing)


@pytest.mark.parametrize("content", [b"", b"short", bytes(MIB)], ids=["empty", "short", "blank"])
def test_a_file_that_is_no_member(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    for command in (["inspect", "other"], ["export", "other", "out"], ["export", "--salvage", "other", "out"]):
        result = tiercache(*command, cwd=tmp_path)
        assert result.returncode == 1
        assert "other has no bcache superblock" in result.stdout + result.stderr
    assert os.listdir(tmp_path) == ["other"]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("inspect", "required"),
        ("inspect missing", "No such file"),
        ("inspect .", "neither a block device nor an image file"),
        ("inspect pipe", "neither a block device nor an image file"),
        ("inspect pair.cache.img link", "same device"),
        ("inspect pair.backing.img other.backing.img", "both slow drives"),
        ("inspect pair.cache.img pair.backing.img other.cache.img", "unrecognized"),
        ("export pair.backing.img", "required"),
        ("export pair.cache.img pair.backing.img", "overwrites nothing"),
        ("export pair.cache.img pair.backing.img link", "overwrites nothing"),
        ("export pair.cache.img pair.backing.img other.cache.img out", "name a fast drive and its slow drive"),
    ],
)
def test_bad_arguments(tmp_path, command, complaint):
    pair, _, _ = generate(tmp_path)
    Pair.at(tmp_path, "other").generate(**SMALL, seed=2)
    (tmp_path / "link").symlink_to(pair.cache)
    os.mkfifo(tmp_path / "pipe")
    before = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    result = tiercache(*command.split(), cwd=tmp_path, timeout=300)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()} == before


def test_the_wrong_cache_is_not_used(tmp_path):
    pair, _, _ = generate(tmp_path)
    other = Pair.at(tmp_path, "other")
    other.generate(**SMALL, seed=2)
    result = tiercache("inspect", other.cache, pair.backing)
    assert result.returncode == 1
    assert "not this volume's cache" in result.stdout
    assert tiercache("export", other.cache, pair.backing, pair.reading).returncode == 1


@pytest.mark.parametrize("flags", [[], ["--salvage"]])
def test_export_writes_the_volume(tmp_path, flags):
    pair, volume, _ = generate(tmp_path)
    result = tiercache("export", *flags, pair.backing, pair.cache, pair.reading)
    assert (result.returncode, uncertain(result)) == (0, [])
    assert pair.reading.read_bytes() == volume


@pytest.mark.parametrize("name", ["512", "4096", "odd-offset"])
def test_export_gives_what_linux_reads(tmp_path, name):
    pair = kernel_images.get(name)
    assert tiercache("export", pair.cache, pair.backing, tmp_path / "out").returncode == 0
    ours, theirs = (tmp_path / "out").read_bytes(), pair.reading.read_bytes()
    assert len(ours) == len(theirs)
    different = [at for at in range(0, len(ours), 512) if ours[at : at + 512] != theirs[at : at + 512]]
    assert different == pair.compare()["evicted"]


def test_export_of_a_whole_h10_is_sparse(tmp_path):
    pair = Pair.at(tmp_path)
    extents = pair.generate(extents=100, stamp_every=1)
    assert tiercache("export", pair.cache, pair.backing, pair.reading).returncode == 0
    assert pair.reading.stat().st_size == pair.backing.stat().st_size - 8 * KIB
    assert pair.reading.stat().st_blocks * 512 < 4 * MIB
    with pair.reading.open("rb") as volume, pair.cache.open("rb") as cache:
        for offset, length, source, _ in extents:
            assert (
                os.pread(volume.fileno(), length, offset) == os.pread(cache.fileno(), length, source) != bytes(length)
            )


def test_export_shows_progress_on_a_terminal(tmp_path):
    pair, _, _ = generate(tmp_path)
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as device:
        assert tiercache("export", pair.cache, pair.backing, pair.reading, stderr=device).returncode == 0
        shown = terminal.read(65536)
    assert b"Exporting" in shown and b"100%" in shown


def test_an_export_that_cannot_be_written_leaves_no_image(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    pair, _, _ = generate(tmp_path)
    for out, options in ((tmp_path / "missing/out", {}), (pair.reading, {"preexec_fn": limit_files})):
        result = tiercache("export", pair.cache, pair.backing, out, **options)
        assert result.returncode == 1
        assert "cannot write" in result.stderr
        assert sorted(tmp_path.iterdir()) == [pair.backing, pair.cache]


def test_salvage_lists_exactly_the_damaged_leaf(tmp_path):
    pair, volume, _ = generate(tmp_path, corrupt_kind=LEAF_SET, corrupt_index=3)
    refused = tiercache("export", pair.cache, pair.backing, pair.reading)
    assert refused.returncode == 1
    assert "--salvage" in refused.stderr
    assert not pair.reading.exists()

    result = tiercache("export", "--salvage", pair.cache, pair.backing, pair.reading)
    quarter = len(volume) // 4
    assert (result.returncode, uncertain(result)) == (3, [(quarter, quarter)])
    rescued = pair.reading.read_bytes()
    assert (rescued[:quarter], rescued[2 * quarter :]) == (volume[:quarter], volume[2 * quarter :])
    # The leaf's first set still gives more than the backing has.
    assert rescued[quarter : 2 * quarter] != pair.backing.read_bytes()[8 * KIB :][quarter : 2 * quarter]


def test_salvage_of_a_truncated_cache_vouches_only_for_what_is_right(tmp_path):
    pair, volume, _ = generate(tmp_path)
    os.truncate(pair.cache, SMALL["cache_size"] - 2 * SMALL["bucket_size"])
    result = tiercache("export", "--salvage", pair.cache, pair.backing, pair.reading)
    assert (result.returncode, uncertain(result)) == (3, [(0, len(volume) // 2)])
    assert pair.reading.read_bytes()[len(volume) // 2 :] == volume[len(volume) // 2 :]


@pytest.mark.parametrize("settings", [{}, CLEAN])
def test_salvage_without_the_cache_vouches_for_nothing(tmp_path, settings):
    pair, volume, _ = generate(tmp_path, **settings)
    result = tiercache("export", "--salvage", pair.backing, pair.reading)
    assert (result.returncode, uncertain(result)) == (3, [(0, len(volume))])
    assert pair.reading.read_bytes() == pair.backing.read_bytes()[8 * KIB :]
