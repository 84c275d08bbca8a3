"""A job that erases the fast drive leaves nothing on it, and disable never copies a cache over a complete drive."""

import random
import struct

import pytest

from Support import gpt_disks, kernel_images
from Support.gpt_disks import MIB, SUPERBLOCK, make_disk, patch
from Support.layered import edit_superblock
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

SECRET = b"an erased LUKS key slot"
# Past one stride of the erase, and not a whole number of MiB.
SIZE = 70 * MIB + 1536
SEQUENCE = 112


def tool(*words):
    return process.run([disktool.path(), *words])


def hide_secrets(image, start=5 * MIB, end=SIZE - 5 * MIB):
    """By default, where the drive still looks blank."""
    chance = random.Random(1)
    for offset in (start, end - len(SECRET), *(chance.randrange(start, end - 512) for _ in range(40))):
        patch(image, offset, SECRET)


def check_erased(image, result):
    assert SECRET not in image.read_bytes()
    assert image.stat().st_size == SIZE
    assert image.stat().st_blocks * 512 < 2 * MIB
    assert "Erasing: 100%" in result.stderr


@pytest.fixture
def cache(tmp_path):
    return new_image(tmp_path / "cache", SIZE)


@pytest.fixture
def pair(tmp_path, cache):
    return ["--cache", cache, "--backing", make_disk(tmp_path / "disk")]


@pytest.mark.parametrize("looks_blank", [True, False])
@pytest.mark.parametrize("job", ["create", "enable", "attach", "carve"])
def test_a_new_cache_keeps_no_old_data(tmp_path, cache, pair, job, looks_blank):
    words = {
        "create": [*pair, "--wipe-backing"],
        "carve": ["--device", cache, "--esp", new_image(tmp_path / "esp", MIB)],
    }.get(job, pair)
    if job == "attach":
        tool("enable", "--cache", new_image(tmp_path / "lost", 32 * MIB), *pair[2:])
    if looks_blank:
        hide_secrets(cache)
    else:
        hide_secrets(cache, 0, SIZE)
        words = [*words, "--wipe" if job == "carve" else "--wipe-cache"]
    check_erased(cache, tool(job, *words))


@pytest.mark.parametrize("job", ["disable", "attach"])
@pytest.mark.parametrize("emptying", [False, True], ids=["whole", "cut off while Linux emptied it"])
def test_a_volumes_own_cache_is_erased(cache, pair, job, emptying):
    tool("enable", *pair)
    edit_superblock(pair[3], {104: struct.pack("<Q", 3 << 61), SEQUENCE: b"\xff" * 8})
    hide_secrets(cache, 8192, SIZE)
    if emptying:
        patch(cache, SUPERBLOCK, bytes(byte ^ 0xFF for byte in gpt_disks.read(cache, SUPERBLOCK, 8)))
    check_erased(cache, tool(job, *pair))
    if job == "attach":
        assert gpt_disks.read(pair[3], SUPERBLOCK + SEQUENCE, 8) == bytes(8)
    else:
        assert cache.read_bytes() == bytes(SIZE)


def test_wipe_backing_says_how_much_it_removes(pair):
    backing = pair[3]
    backing.write_bytes(b"x" * 10 * MIB)
    said = tool("create", *pair, "--wipe-backing").stdout
    assert "first and last 4 MiB" in said and "the rest is not overwritten" in said
    assert not any(backing.read_bytes()[8192 : gpt_disks.SPARE])
    assert backing.read_bytes()[MIB // 2 :] == bytes(7 * MIB // 2) + b"x" * 2 * MIB + bytes(4 * MIB)


def test_a_signature_between_blank_ends_needs_consent(cache, pair):
    """LUKS2 may keep its second header at 4 MiB, and the volume can be opened with that alone."""
    patch(cache, 4 * MIB, b"SKUL\xba\xbe\0\2" + struct.pack(">Q240xQ", 4 * MIB, 4 * MIB))
    assert "holds data" in process.run([disktool.path(), "enable", *pair], check=False).stderr


def test_disable_copies_nothing_onto_a_clean_writethrough_drive(tmp_path):
    """After a power cut, the cache may hold other bytes than the slow drive, which is then the one to believe."""
    pair = kernel_images.get("writethrough").copy(tmp_path)
    disk = make_disk(tmp_path / "disk", size=pair.backing.stat().st_size - MIB)
    patch(pair.backing, 8192, bytes(MIB - 8192) + disk.read_bytes())
    edit_superblock(pair.backing, {16: struct.pack("<Q", 4), 184: struct.pack("<Q", 2048)})
    tool("export", pair.cache, pair.backing, tmp_path / "volume")
    partitions = slice(MIB, disk.stat().st_size - 17 * 1024)
    assert (tmp_path / "volume").read_bytes()[partitions] != disk.read_bytes()[partitions]

    assert "Write everything" not in tool("disable", "--cache", pair.cache, "--backing", pair.backing).stdout
    assert pair.backing.read_bytes()[MIB:][partitions] == disk.read_bytes()[partitions]
    assert not any(pair.cache.read_bytes())
