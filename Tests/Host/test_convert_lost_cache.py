"""disable and attach on volumes that Linux has used, when their cache is missing, damaged or another's."""

import os
import re

import pytest

from Support import kernel_images, linux
from Support.gpt_disks import MIB, patch
from Support.layered import edit_superblock
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool


def attach(cache, backing, *options):
    before = backing.read_bytes()
    result = disktool.run(["attach", "--cache", cache, "--backing", backing, *options], check=False)
    assert result.returncode == 0 or backing.read_bytes() == before
    return result


@pytest.fixture
def spare(tmp_path):
    return new_image(tmp_path / "spare", 32 * MIB)


def test_dirty_data_is_given_up_only_on_request(tmp_path, spare):
    pair = kernel_images.get("512").copy(tmp_path)
    assert "already cached" in attach(pair.cache, pair.backing, "--discard-dirty").stdout
    assert "is dirty, and its cache was not given" in attach(spare, pair.backing).stderr
    assert "--discard-dirty" in disktool.run(["disable", "--backing", pair.backing], check=False).stderr
    enable = disktool.run(["enable", "--cache", spare, "--backing", pair.backing], check=False)
    assert "is not its cache" in enable.stderr

    patch(pair.cache, 8192, bytes(32 * MIB))
    assert "cannot be written back" in attach(pair.cache, pair.backing, "--wipe-cache").stderr
    assert "may serve other volumes" in attach(pair.cache, pair.backing, "--discard-dirty").stderr
    assert "is lost" in attach(pair.cache, pair.backing, "--discard-dirty", "--wipe-cache").stdout
    assert linux.read([pair])[0].how == "cached"


def test_a_clean_writethrough_backing_takes_a_new_cache(tmp_path, spare):
    pair = kernel_images.get("writethrough").copy(tmp_path)
    patch(pair.cache, 32 * MIB - 1, b"\0")
    assert attach(spare, pair.backing).returncode == 0
    assert "serves another volume" in attach(pair.cache, pair.backing, "--wipe-cache").stderr


def stale_under_a_new_uuid(folder, image, label):
    """The pair with a label, after its backing (or a clone of that) has run uncached and got a new UUID."""
    pair = kernel_images.get(image).copy(folder)
    os.truncate(pair.cache, 32 * MIB)
    uuid = pair.backing.read_bytes()[4096 + 40 : 4096 + 56]
    for slot in re.finditer(re.escape(uuid), pair.cache.read_bytes()):
        patch(pair.cache, slot.end(), label)
    edit_superblock(pair.backing, {40: b"a newer identity", 72: label, 104: (3 << 61).to_bytes(8, "little")})
    return pair


@pytest.mark.parametrize(
    ("image", "label", "erased"),
    [("writethrough", b"tiercache-1234", True), ("512", b"tiercache-1234", False), ("writethrough", b"data", False)],
    ids=["its own past", "a clone's dirty data", "a label that anybody might use"],
)
def test_a_cache_that_lists_the_label_under_another_uuid(tmp_path, image, label, erased):
    pair = stale_under_a_new_uuid(tmp_path, image, label)
    before = pair.cache.read_bytes()
    result = attach(pair.cache, pair.backing)
    assert ("may serve other volumes" in result.stderr) != erased
    assert (pair.cache.read_bytes() != before) == erased
    assert attach(pair.cache, pair.backing, "--wipe-cache").returncode == 0


def test_disable_leaves_a_cache_that_it_cannot_read(tmp_path):
    pair = kernel_images.get("writethrough").copy(tmp_path)
    table = new_image(tmp_path / "table", pair.backing.stat().st_size - MIB)
    process.run(["sgdisk", "-n1:2048:+1M", table])
    patch(pair.backing, 8192, bytes(MIB - 8192) + table.read_bytes())
    edit_superblock(pair.backing, {16: (4).to_bytes(8, "little"), 184: (2048).to_bytes(8, "little")})
    patch(pair.cache, 8192, bytes(MIB))
    before = pair.cache.read_bytes()
    result = disktool.run(["disable", "--cache", pair.cache, "--backing", pair.backing])
    assert "may serve other volumes too" in result.stdout
    assert pair.cache.read_bytes() == before
