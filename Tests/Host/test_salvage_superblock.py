"""Salvage believes a superblock whose only fault is its checksum, and vouches for nothing."""

import os

import pytest

from Support import layered
from tiercache import process
from tiercache.system import disktool

LAST_MOUNT = 4096 + 200


@pytest.mark.parametrize("member", ["cache", "backing"])
def test_salvage_passes_over_a_superblock_checksum(tmp_path, member):
    pair, out = layered.copy("dirty", tmp_path), tmp_path / "out.img"
    with getattr(pair, member).open("r+b") as file:
        os.pwrite(file.fileno(), b"rot!", LAST_MOUNT)
    assert process.run([disktool.path(), "export", pair.cache, pair.backing, out], check=False).returncode == 1
    result = process.run([disktool.path(), "export", "--salvage", pair.cache, pair.backing, out], check=False)
    assert (result.returncode, result.stdout) == (3, f"uncertain 0 {pair.reading.stat().st_size}\n")
    assert out.read_bytes() == pair.reading.read_bytes()
