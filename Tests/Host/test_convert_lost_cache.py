"""disable and attach on volumes that Linux has used, when their cache is missing, damaged or another's."""

import pytest

from Host import kernel_images, linux
from Support.gpt_disks import MIB, patch
from tiercache import disktool
from tiercache.vm import new_image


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
    assert "is lost" in attach(pair.cache, pair.backing, "--discard-dirty").stdout
    assert linux.read([pair])[0].how == "cached"


def test_a_clean_writethrough_backing_takes_a_new_cache(tmp_path, spare):
    pair = kernel_images.get("writethrough").copy(tmp_path)
    patch(pair.cache, 32 * MIB - 1, b"\0")
    assert attach(spare, pair.backing).returncode == 0
    assert "serves another backing" in attach(pair.cache, pair.backing, "--wipe-cache").stderr
