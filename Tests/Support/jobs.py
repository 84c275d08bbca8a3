"""Run the jobs on image files through the command line, and follow their advice."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from Support import gpt_disks, pairs
from Support.gpt_disks import DATA_OFFSET, MIB, SPARE, make_disk, patch
from Support.guest import Guest
from tiercache import cli, process
from tiercache.dev import cache
from tiercache.dev.vm import kernels, module, new_image
from tiercache.dev.vm.initramfs import find_program
from tiercache.system import disktool

# Linux caches the table and some data by rewriting them, and then writes data that never leaves the cache.
_DIRTY_WORK = """
echo /dev/disk/cache >/sys/fs/bcache/register
echo /dev/disk/backing >/sys/fs/bcache/register
wait_for /sys/block/bcache0/bcache/cache
cd /sys/block/bcache0/bcache
for knob in writeback_running sequential_cutoff cache/congested_read_threshold_us cache/congested_write_threshold_us; do
  echo 0 >$knob
done
# Twice, because a new cache may reuse its first buckets at once.
for at in 0 384 0 384; do
  dd if=/dev/bcache0 of=/dev/bcache0 bs=4k skip=$at seek=$at count=2 oflag=direct conv=fsync
  sleep 0.5
done
echo writeback >cache_mode
yes newest | dd of=/dev/bcache0 bs=1k seek=512 count=2 iflag=fullblock oflag=direct
sync /dev/bcache0
sleep 1
"""
NEWEST = (b"newest\n" * 300)[:2048]
# Places on the slow drive of a used_pair().
DIRTY_AT, CLEAN_AT = MIB, 2 * MIB


@dataclass
class Pair:
    cache: Path
    backing: Path
    capfd: pytest.CaptureFixture

    def run(self, job, *options, yes=True):
        words = [job, "--backing", str(self.backing), *options, *(["--yes"] if yes else [])]
        words += ["--cache", str(self.cache)] if self.cache else []
        code = cli.main(words)
        return code, "".join(self.capfd.readouterr())

    def do(self, job, *options):
        code, output = self.run(job, *options)
        assert code == 0, output
        return output

    def digest(self):
        return [
            hashlib.md5(path.read_bytes()).digest() for path in (self.cache, self.backing) if path and path.is_file()
        ]

    def refuses(self, job, *phrases, options=(), yes=True):
        before = self.digest()
        code, output = self.run(job, *options, yes=yes)
        assert code == 1, output
        assert all(phrase in output for phrase in phrases), output
        assert self.digest() == before
        return output

    def sgdisk(self, *options):
        process.run(["sgdisk", *options, self.backing])


def superblock(image):
    output = process.run([find_program("bcache-super-show"), image]).stdout
    return dict(line.split(None, 1) for line in output.splitlines() if len(line.split()) > 1)


def advised_bytes(output):
    """The range of the slow drive that a refusal says to zero, as (start, end)."""
    first, last, in_volume = re.search(r"zero bytes (\d+) to (\d+)( of the volume)?", output).groups()
    origin = DATA_OFFSET if in_volume else 0
    return origin + int(first), origin + int(last) + 1


def zero_as_advised(image, output):
    start, end = advised_bytes(output)
    patch(image, start, bytes(end - start))


def remove_spare(image):
    """Version 0.1 wrote none."""
    assert any(gpt_disks.read(image, SPARE, 4096))
    patch(image, SPARE, bytes(4096))


def used_pair(folder):
    """The cache and backing of a converted disk that lost power in writeback mode. Only the cache has NEWEST."""

    def make(place):
        fast, slow = new_image(place / "cache", 32 * MIB), make_disk(place / "disk")
        disktool.run(["enable", "--cache", fast, "--backing", slow])
        Guest(_DIRTY_WORK).run(module(fast, slow))
        assert gpt_disks.read(slow, DIRTY_AT, len(NEWEST)) != NEWEST
        blank = new_image(place / "blank", slow.stat().st_size)
        patch(blank, 0, gpt_disks.read(slow, 0, 8192))
        disktool.run(["export", fast, blank, place / "cached"])
        for offset in (DATA_OFFSET + 512, CLEAN_AT):
            assert gpt_disks.read(place / "cached", offset - DATA_OFFSET, 512) == gpt_disks.read(slow, offset, 512)

    inputs = [_DIRTY_WORK, Path(gpt_disks.__file__), disktool.path().resolve(), kernels.get().release]
    made = cache.cached("used-pair", inputs, make)
    copies = [pairs.copy_sparse(made / name, folder / name) for name in ("cache", "disk")]
    for copy in copies:
        copy.chmod(0o600)
    return copies
