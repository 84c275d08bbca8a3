"""A cache and a backing as image files, and what the library makes of them."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from Support import programs
from tiercache import process

KIB = 1 << 10
MIB = 1 << 20

# For the generator's `corrupt_kind`.
ENTRY, GENERATIONS, LEAF_SET, INNER_SET = 2, 3, 5, 6

# Settings for a dirty pair of four leaves, in which every sector has data.
SMALL = {
    "cache_size": 16 * MIB,
    "backing_size": 2 * MIB,
    "bucket_size": 16 * KIB,
    "journal_buckets": 8,
    "extents": 200,
    "leaf_keys": 50,
    "later_sets": 1,
    "entries": 5,
    "entry_keys": 4,
    "stamp_every": 1,
    "fill_backing": 1,
}


def copy_sparse(source, target):
    process.run(["cp", "--sparse=always", source, target])
    return target


@dataclass(frozen=True)
class Pair:
    cache: Path
    backing: Path
    # Where a reading of the volume is, or will be put.
    reading: Path
    # Of the drives; bcache's block size may be larger.
    cache_sector: int = 512
    backing_sector: int = 512
    # The parts of the volume that are read and compared, as (offset, length).
    ranges: tuple[tuple[int, int], ...] = ((0, 1 << 60),)

    @classmethod
    def at(cls, folder, name="pair", **fields):
        return cls(*(folder / f"{name}.{part}.img" for part in ("cache", "backing", "reading")), **fields)

    @property
    def range_lines(self):
        return "".join(f"{offset} {length}\n" for offset, length in self.ranges)

    def copy(self, folder, name="pair"):
        """A copy that may be changed."""
        other = Pair.at(folder, name)
        for part in ("cache", "backing", "reading"):
            if getattr(self, part).exists():
                copy_sparse(getattr(self, part), getattr(other, part))
        return dataclasses.replace(self, cache=other.cache, backing=other.backing, reading=other.reading)

    def generate(self, **settings):
        """Write both images with the generator, whose settings are listed in Tools/Generate.c.

        Returns the extents that were given data, oldest first, as (offset, length, cache offset, dirty).
        """
        words = [f"{name}={int(value)}" for name, value in settings.items()]
        lines = process.run([programs.generate_image(), self.cache, self.backing, *words]).stdout.splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def compare(self):
        """The library's verdict and figures, and how many sectors it reads otherwise than `reading` has them."""
        return self._use("compare", self.reading)

    def write(self, seed, count):
        """Make random writes through the library, and the same ones to `reading`."""
        return self._use("write", self.reading, seed, count)

    def detach(self):
        return self._use("detach")

    def _use(self, *action):
        words = [programs.use_pair(), self.cache, self.cache_sector, self.backing, self.backing_sector, *action]
        return json.loads(process.run(list(map(str, words)), input=self.range_lines).stdout)
