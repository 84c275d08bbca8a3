"""Small pairs, written by Linux, in which every sector says who wrote it and where each one lives is known."""

import os
import struct
from pathlib import Path

from Support.guest import Guest
from Support.pairs import MIB, Pair
from tiercache.dev import cache
from tiercache.dev.vm import Drive, kernels, new_image

SECTOR = 512
DATA_OFFSET = 8192
SECTORS = 6 * MIB // SECTOR
# Where each third of the volume starts. The last third is dirty only in the pairs that are.
UNCACHED, CLEAN, DIRTY = 0, SECTORS // 3, 2 * SECTORS // 3

# By name, which is also the label: how the last third is written, and what happens then.
RECIPES = {
    "dirty": ("writeback", ""),
    "other": ("writeback", ""),
    "writethrough": ("writethrough", ""),
    "writeback": ("writethrough", "echo writeback >$volume/cache_mode"),
    "detached": ("writethrough", "echo 1 >$volume/detach; while [ -e $volume/cache ]; do sleep 0.1; done"),
}

# Linux skips the cache when it has no free bucket at hand, and does not journal what a read brings in.
# So each piece is written until it reads back without the backing. A burst may outrun the allocator every time,
# so a piece that fails is halved.
_FILL = """
write_and_hit() {
  stat=/sys/block/$(basename "$(readlink /dev/disk/b$1)")/stat
  dd if=$2 of=/dev/bcache$1 bs=8k skip=$3 seek=$3 count=$4 oflag=direct conv=fsync 2>/dev/null || exit
  read -r before _ <$stat
  dd if=/dev/bcache$1 of=/dev/null bs=8k skip=$3 count=$4 iflag=direct 2>/dev/null || exit
  read -r after _ <$stat
  [ $before = $after ]
}
fill_piece() {
  if [ $4 = 1 ]; then
    for _ in $(seq 100); do write_and_hit "$@" && return; sleep 0.1; done
    echo "block $3 of $2 stays uncached"; exit 1
  elif ! write_and_hit "$@"; then
    fill_piece $1 $2 $3 $(($4 / 2))
    fill_piece $1 $2 $(($3 + $4 / 2)) $(($4 / 2))
  fi
}
fill() {
  for start in $(seq $3 32 $(($3 + 255))); do fill_piece $1 $2 $start 32; done
}
"""

_SCRIPT = """
make-bcache --bucket 8k -C /dev/disk/c{index} -B /dev/disk/b{index} >/dev/null
for member in c b; do echo /dev/disk/${{member}}{index} >/sys/fs/bcache/register; done
volume=/sys/block/bcache{index}/bcache
wait_for $volume/cache
wait_for /dev/bcache{index}
printf {name} >$volume/label
for tunable in sequential_cutoff cache/congested_read_threshold_us cache/congested_write_threshold_us; do
  echo 0 >$volume/$tunable
done
fill {index} /{name} 256
echo {mode} >$volume/cache_mode
echo 0 >$volume/writeback_running
fill {index} /{name} 512
{then}
"""


def tagged(tag, count=SECTORS):
    """Sectors that are unlike each other and those of any other tag."""
    return b"".join(f"{tag} {sector}.".encode().ljust(32) * 16 for sector in range(count))


def _make(folder):
    drives, script = [], _FILL
    for index, (name, (mode, then)) in enumerate(RECIPES.items()):
        pair = Pair.at(folder, name)
        pair.backing.write_bytes(bytes(DATA_OFFSET) + tagged("old"))
        pair.reading.write_bytes(tagged("old", CLEAN) + tagged(name)[CLEAN * SECTOR :])
        drives += [Drive(f"c{index}", new_image(pair.cache, 16 * MIB), "virtio")]
        drives += [Drive(f"b{index}", pair.backing, "virtio")]
        script += _SCRIPT.format(index=index, name=name, mode=mode, then=then)
    # Linux writes the superblocks in the background.
    script += "sleep 1; sync"
    Guest(script, programs=["make-bcache"], files={f"/{name}": tagged(name) for name in RECIPES}).run(drives)
    for name in RECIPES:
        image, volume = Pair.at(folder, name).cache.read_bytes(), tagged(name)
        held = {image[start : start + SECTOR] for start in range(0, len(image), SECTOR)}
        assert all(volume[sector * SECTOR : (sector + 1) * SECTOR] in held for sector in range(CLEAN, SECTORS, 8)), name


def copy(name, folder):
    """A pair from RECIPES that may be changed. Its `reading` is what was written to the volume."""
    made = cache.cached("layered", [Path(__file__), kernels.get().release], _make)
    return Pair.at(made, name).copy(folder, name)


def cache_sector(pair, sector):
    """Where the cache keeps a sector of the volume."""
    return pair.cache.read_bytes().index(pair.reading.read_bytes()[sector * SECTOR :][:SECTOR]) // SECTOR


def superblock(image):
    """The backing's state and its device UUID."""
    block = image.read_bytes()[4096:8192]
    return ("none", "clean", "dirty", "stale")[block[111] >> 5 & 3], block[40:56]


def _crc64(data):
    crc = 2**64 - 1
    for byte in data:
        crc ^= byte << 56
        for _ in range(8):
            crc = crc << 1 ^ (0x142F0E1EBA9EA3693 if crc >> 63 else 0)
    return crc ^ 2**64 - 1


def edit_superblock(image, fields):
    """Overwrite bytes, given by their offset in the superblock, and repair its checksum."""
    with image.open("r+b") as file:
        block = bytearray(os.pread(file.fileno(), 4096, 4096))
        for offset, value in fields.items():
            block[offset : offset + len(value)] = value
        (journal_buckets,) = struct.unpack_from("<H", block, 206)
        struct.pack_into("<Q", block, 0, _crc64(block[8 : 208 + 8 * journal_buckets]))
        os.pwrite(file.fileno(), block, 4096)
