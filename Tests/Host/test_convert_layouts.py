"""enable and disable on random layouts, with foreign bytes in every gap.

A job either changes only bytes that its plan named, none of them foreign, or it refuses and changes nothing. The
test then zeroes what the refusal names, as an owner would, and tries again.
"""

import json
import random
import struct
import zlib

import pytest

from Support import gpt_disks
from Support.gpt_disks import DATA_OFFSET, MIB, SPARE, SUPERBLOCK, patch
from Support.jobs import advised_bytes
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

SEEDS = range(60)
LINUX_TYPE = bytes.fromhex("af3dc60f838472478e793d69d8477de4")


class Disk:
    """A valid GPT disk that no partitioning tool would lay out so, and the blocks on it that are somebody else's."""

    def __init__(self, path, chance):
        self.path, self.chance = path, chance
        self.block = block = chance.choice([512, 512, 4096])
        count = chance.choice([128, 128, 130, 256, 1024])
        self.array_blocks = blocks = -(-count * 128 // block)
        self.table_size = (2 + blocks) * block
        last = 3 * MIB // block + chance.randrange(200)
        backup = last - blocks - chance.choice([0, 0, chance.randrange(1, 3 * blocks)])
        last_usable = backup - 1 - chance.choice([0, chance.randrange(1, 20)])
        start = chance.choice([MIB, MIB, DATA_OFFSET + self.table_size, MIB + 64 * block]) // block
        first_usable = chance.choice([2 + blocks, start])

        edges = [start, *sorted(chance.sample(range(start + 1, last_usable), 2 * chance.randrange(5))), last_usable]
        edges[-1] -= chance.randrange(edges[-1] - edges[-2])
        array = bytearray(count * 128)
        for number, first, end in zip(chance.sample(range(count), 5), edges[::2], edges[1::2], strict=False):
            struct.pack_into("<16s16sQQ", array, 128 * number, LINUX_TYPE, chance.randbytes(16), first, end)

        new_image(path, (last + 1) * block)
        self.foreign = {}
        self.scribble(self.table_size, backup * block)
        self.scribble((backup + blocks) * block, last * block)
        record = struct.pack("<4xB3xII", 0xEE, 1, last)
        patch(path, 0, chance.randbytes(446) + record.ljust(64, b"\0") + b"\x55\xaa")
        guid = chance.randbytes(16)
        for own, other, place in ((1, last, 2), (last, 1, backup)):
            fields = (own, other, first_usable, last_usable, guid, place, count, 128, zlib.crc32(array))
            header = bytearray(struct.pack("<8sII8x4Q16sQIII", b"EFI PART", 0x10000, 92, *fields))
            struct.pack_into("<I", header, 16, zlib.crc32(header))
            patch(path, own * block, header)
            patch(path, place * block, array)

    def scribble(self, start, end):
        for offset in range(start, end, self.block):
            self.foreign[offset] = self.chance.randbytes(self.block)
        patch(self.path, start, b"".join(self.foreign[offset] for offset in range(start, end, self.block)))

    def give_up(self, start, end):
        """Only foreign or blank bytes may be named: never a table, a superblock or a partition."""
        for offset in range(start, end, self.block):
            assert self.foreign.pop(offset, bytes(self.block)) == gpt_disks.read(self.path, offset, self.block)
        for origin in (0, DATA_OFFSET):
            table = gpt_disks.table(self.path, self.block, origin=origin)
            assert not table or all(last <= start or end <= first for _, first, last, _ in table.partitions)
        patch(self.path, start, bytes(end - start))


def run_to_the_end(job, cache, disk):
    """Returns the number of refusals on the way."""

    def tool(*options):
        words = [disktool.path(), job, "--cache", cache, "--backing", disk.path, "--json", *options]
        return json.loads(process.run(words, check=False).stdout)

    for refusals in range(5):
        before = disk.path.read_bytes()
        shown = tool("--dry-run")
        assert tool(*([] if shown["refusal"] else ["--plan-id", shown["plan_id"]]))["refusal"] == shown["refusal"]
        after = bytearray(disk.path.read_bytes())
        assert [at for at, data in disk.foreign.items() if after[at : at + disk.block] != data] == []
        if shown["refusal"]:
            assert after == before
            assert "zero bytes" in shown["refusal"]
            disk.give_up(*advised_bytes(shown["refusal"]))
            continue

        assert after != before
        for named in shown["ranges"]:
            if named["drive"] == "backing":
                place = slice(named["offset"], named["offset"] + named["length"])
                after[place] = before[place]
        assert after == before
        return refusals
    raise AssertionError(f"following the advice does not lead to an end: {shown['refusal']}")


@pytest.mark.parametrize("seed", SEEDS)
def test_only_named_bytes_change_and_none_is_foreign(tmp_path, seed):
    chance = random.Random(seed)
    cache, disk = new_image(tmp_path / "cache", 32 * MIB), Disk(tmp_path / "disk", chance)
    table = gpt_disks.table(disk.path, disk.block)
    assert run_to_the_end("enable", cache, disk) >= 1
    assert gpt_disks.table(disk.path, disk.block, origin=DATA_OFFSET) == table

    # The volume has gaps of its own, and its drive may grow.
    disk.scribble(chance.choice([SUPERBLOCK + 4096, disk.table_size]), SPARE)
    disk.scribble(DATA_OFFSET + disk.table_size, min(MIB, *(start for _, start, _, _ in table.partitions)))
    if chance.random() < 0.3:
        disk.scribble(0, SUPERBLOCK)
    if chance.random() < 0.5:
        size = disk.path.stat().st_size
        disk.scribble(size, size + chance.randrange(1, 3 * disk.array_blocks) * disk.block)
    run_to_the_end("disable", cache, disk)
    assert gpt_disks.table(disk.path, disk.block) == gpt_disks.table(disk.path, disk.block, backup=True) == table
