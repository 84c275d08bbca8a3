"""After a power cut, the service fetches again what the emptied cache held. Under the real kernel."""

import base64
import os
import struct

import pytest

from Support.initramfs_rig import DATA_OFFSET, STALE
from Support.pairs import LEAF_SET

pytestmark = pytest.mark.soak

RECORD = "/run/tiercache/refetch/*"


def sectors(ranges):
    return {sector for offset, length, *_ in ranges for sector in range(offset // 512, (offset + length) // 512)}


def noted(rig):
    record = base64.b64decode(rig.shell.run(f"cat {RECORD} 2>/dev/null | base64").output)
    return [((hint >> 16) * 512, hint % 65536 * 512) for (hint,) in struct.iter_unpack("<Q", record)]


def cached(rig):
    """Cut the power, and see what the next start notes."""
    rig.shell.run("dd if=/dev/null of=/dev/bcache0 conv=notrunc,fsync")
    rig.restart()
    assert rig.boot().exit_code == 0
    return sectors(noted(rig))


def test_what_the_cache_held_comes_back_from_the_slow_drive_and_no_more(rig):
    _, extents = rig.pair(state=STALE, extents=600)
    # The old cache has other bytes than the slow drive.
    rig.patch("backing", DATA_OFFSET + extents[300][0], news := os.urandom(512))
    assert rig.boot().exit_code == 0
    assert sectors(noted(rig)) == sectors(extents)
    rig.shell.run(
        f"tiercache-disk serve </dev/null >/dev/null & while [ -e {RECORD} ]; do sleep 0.2; done; kill $!; "
        "tiercache-disk stand-down"
    )
    assert rig.read_volume(extents[300][0], 512) == news

    # A new cache can evict its first few buckets at once. The start reads a few sectors of its own.
    back, held = cached(rig), sectors(extents)
    assert len(back & held) > 0.9 * len(held)
    assert len(back - held) < 0.05 * len(held)


def test_a_warm_start_has_nothing_to_fetch(rig):
    rig.pair()
    assert rig.boot().exit_code == 0
    assert noted(rig) == []


def test_a_damaged_index_gives_what_it_can_and_stops_nothing(rig):
    _, extents = rig.pair(state=STALE, extents=200, leaf_keys=50, corrupt_kind=LEAF_SET, corrupt_index=1)
    assert rig.boot().exit_code == 0
    assert set() < sectors(noted(rig)) < sectors(extents)
