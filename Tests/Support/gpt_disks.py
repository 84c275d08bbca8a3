"""GPT disks made by the real partitioning tools, and a reader that shares no code with the product."""

import random
import struct
import zlib
from dataclasses import dataclass

from tiercache import process
from tiercache.dev.vm import new_image

MIB = 1 << 20
DATA_OFFSET = MIB // 2
SUPERBLOCK = 4096
SPARE = DATA_OFFSET - 4096
BCACHE_MAGIC = bytes.fromhex("c68573f64e1a45ca8265f57f48ba6d81")
RST_SIGNATURE = b"Intel Raid ISM Cfg Sig. "
# Entries 25 to 28 share a sector with the superblock.
NUMBERS = (1, 26, 128)


def read(path, offset, length):
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def patch(path, offset, data):
    """Overwrite some bytes. A negative offset counts from the end."""
    with path.open("r+b") as file:
        file.seek(offset, 0 if offset >= 0 else 2)
        file.write(data)


@dataclass(frozen=True)
class Table:
    """What a table says. Each partition is (number, start, end, the rest of its entry), in bytes of the medium."""

    guid: bytes
    partitions: tuple


def has_mbr(path, origin=0):
    """Whether there is a protective MBR, without which neither firmware nor Linux looks for a GPT."""
    mbr = read(path, origin, 512)
    return mbr[510:] == b"\x55\xaa" and mbr[450] == 0xEE and mbr[454:458] == b"\1\0\0\0"


def table(path, block, *, origin=0, backup=False):
    """The primary or backup table of the disk that starts at `origin`, if it is valid."""
    lba = (path.stat().st_size - origin) // block - 1 if backup else 1
    header = read(path, origin + lba * block, 92)
    signature, crc, own, guid, array_lba, count, size, array_crc = struct.unpack("<8s8xI4xQ24x16sQIII", header)
    if signature != b"EFI PART" or own != lba or crc != zlib.crc32(header[:16] + bytes(4) + header[20:]):
        return None
    array = read(path, origin + array_lba * block, count * size)
    if zlib.crc32(array) != array_crc:
        return None
    partitions = [
        (number, origin + first * block, origin + (last + 1) * block, identity + rest)
        for number, (identity, first, last, rest) in enumerate(struct.iter_unpack("<32sQQ80s", array), 1)
        if any(identity[:16])
    ]
    return Table(guid, tuple(partitions))


def _partition(path, tool, block):
    if tool == "sgdisk":
        places = zip(NUMBERS, ("1M:+1M", "2M:+1M", "3M:0"), strict=True)
        process.run(["sgdisk", *(f"--new={number}:{place}" for number, place in places), "-c", "1:ESP", path])
    elif tool == "fdisk":
        places = zip(NUMBERS, ("+1M", "+1M", ""), strict=True)
        keys = "".join(f"n\n{number}\n\n{size}\n" for number, size in places)
        process.run(["fdisk", "--sector-size", str(block), path], input=f"g\n{keys}w\n")
    else:
        commands = ["mklabel gpt", "mkpart ESP 1MiB 2MiB", "set 1 esp on", "mkpart root 2MiB 100%"]
        process.run(["parted", "--script", path, " ".join(commands)], env={"PARTED_SECTOR_SIZE": str(block)})


def make_disk(path, tool="sgdisk", block=512, size=5 * MIB):
    """A disk with boot code, and noise in its partitions. Only fdisk and parted can give a file 4096-byte sectors."""
    _partition(new_image(path, size), tool, block)
    noise = random.Random(1)
    patch(path, 0, noise.randbytes(444))
    partitions = table(path, block).partitions
    assert len(partitions) >= 2
    for _, start, end, _ in partitions:
        patch(path, start, noise.randbytes(min(end - start, 4 * MIB)))
    return path
