"""Pairs that Linux wrote and that lost power under load, each with Linux's own reading of it.

They are made once and kept in the cache: copy one before changing it.
"""

import os
import random
from dataclasses import dataclass, field
from functools import cache as memoised
from pathlib import Path

from Support import linux, programs
from Support.pairs import KIB, MIB, Pair
from tiercache import process
from tiercache.dev import cache
from tiercache.dev.vm import kernels, new_image


@dataclass(frozen=True)
class Recipe:
    """In the scripts, $c and $b are the drives' names."""

    cache_size: int = 8 * MIB
    bucket_size: int = 8 * KIB
    backing_size: int = 12 * MIB
    block_size: int = 512
    cache_sector: int = 512
    backing_sector: int = 512
    data_offset: int = 16
    # `format` replaces make-bcache with the generator, given these settings.
    format: dict = field(default_factory=dict)
    mode: str = "writeback"
    prepare: str = ""
    operations: int = 1500
    # The largest request in blocks, then the percentages of reads, discards and flushes.
    mix: str = "16 40 3 3"


_FOUR_K = {"cache_size": 16 * MIB, "bucket_size": 16 * KIB, "block_size": 4096, "operations": 500, "mix": "4 40 3 3"}

RECIPES = {
    # Full, so that Linux evicts: stale pointers, and a journal that has wrapped.
    "512": Recipe(operations=4000, mix="32 85 1 2"),
    "4096": Recipe(
        **{**_FOUR_K, "operations": 3000, "mix": "8 85 1 2"},
        backing_size=24 * MIB,
        cache_sector=4096,
        backing_sector=4096,
    ),
    "cache-512-backing-4096": Recipe(**_FOUR_K, backing_sector=4096),
    "cache-4096-backing-512": Recipe(**_FOUR_K, cache_sector=4096),
    "small-cache-blocks": Recipe(**_FOUR_K, backing_sector=4096, format={"cache_block": 512}),
    "three-levels": Recipe(cache_size=64 * MIB, backing_size=64 * MIB, operations=80000, mix="1 5 0 0"),
    "odd-offset": Recipe(data_offset=1001),
    "odd-offset-4096": Recipe(**_FOUR_K, data_offset=19),
    "writethrough": Recipe(mode="writethrough", operations=700),
    "default-buckets": Recipe(cache_size=512 * MIB, bucket_size=512 * KIB),
    "large-buckets": Recipe(cache_size=32 << 30, bucket_size=32 * MIB, operations=700, format={"log_buckets": 1}),
    "reattached": Recipe(
        operations=700,
        prepare="""
        load $(volume $b) 900 300 512 16 40 0 3
        set_option $b writeback_running 1
        set_option $b detach 1
        await lacks $b cache
        load $(volume $b) 901 300 512 64 0 0 0
        await set_option $b attach $(set_uuid $c)
        """,
    ),
    # With a flash-only volume, and a second backing that is "shared-second".
    "shared": Recipe(
        cache_size=16 * MIB,
        operations=700,
        prepare="""
        ls /dev/bcache* >/tmp/before
        set_option $c set/flash_vol_create 1M
        load $(ls /dev/bcache* | grep -vxFf /tmp/before) 902 200 512 8 0 0 3
        make-bcache --bdev /dev/disk/second >/dev/null
        register second
        set_option second attach $(set_uuid $c)
        tune second writeback 0
        load $(volume second) 903 700 512 16 40 3 3
        last_load $(volume second) 904 512 16 40 3 3
        """,
    ),
}
NAMES = [*RECIPES, "shared-second"]
# These read wrongly if reconstruction leaves out the journal or the generations.
NEEDING_EVERY_STEP = ["512", "4096"]
_MOST_CUTS = 10

_LAST_LOAD = """
last_load() {
  echo "(load $1 $2 30 $3 $4 0 0 0; sync $1; touch /tmp/loaded$2; load $1 1$2 999999999 $3 $4 $5 $6 $7) &" >>/tmp/last
  echo "await [ -e /tmp/loaded$2 ]" >>/tmp/loaded
}
"""


def _pair(folder, name):
    if name == "shared-second":
        own = Pair.at(folder, name)
        return Pair(Pair.at(folder, "shared").cache, own.backing, own.reading)
    recipe = RECIPES[name]
    return Pair.at(folder, name, cache_sector=recipe.cache_sector, backing_sector=recipe.backing_sector)


def new_backing(path, size):
    """Blank at the start, and then unlike anything that will be written."""
    path.write_bytes(bytes(8 * KIB) + random.Random(size).randbytes(size - 8 * KIB))
    return path


def _prepare(pair, recipe, index):
    """Create the drives, and return the script that fills them."""
    if recipe.format:
        sizes = {name: getattr(recipe, name) for name in ("cache_size", "backing_size", "bucket_size")}
        pair.generate(
            seed=index, format_only=1, fill_backing=1, backing_block=recipe.block_size, **sizes, **recipe.format
        )
        formatter = ""
    else:
        new_image(pair.cache, recipe.cache_size)
        new_backing(pair.backing, recipe.backing_size)
        sizes = f"--block {recipe.block_size} --bucket {recipe.bucket_size} -o {recipe.data_offset}"
        formatter = f"make-bcache {sizes} --cache /dev/disk/$c --bdev /dev/disk/$b >/dev/null"
    return f"""
        c=c{index} b=b{index}
        {formatter}
        register $c $b
        tune $b {recipe.mode} 0
        {recipe.prepare}
        tune $b {recipe.mode} 0
        load $(volume $b) {100 + index} {recipe.operations} {recipe.block_size} {recipe.mix}
        last_load $(volume $b) {200 + index} {recipe.block_size} {recipe.mix}
    """


def _write(folder, names, kernel):
    disks, script = {}, _LAST_LOAD
    if "shared" in names:
        disks["second"] = linux.Disk(new_backing(_pair(folder, "shared-second").backing, 4 * MIB))
    for index, (name, recipe) in enumerate(RECIPES.items()):
        if name in names:
            pair = _pair(folder, name)
            script += _prepare(pair, recipe, index)
            disks[f"c{index}"] = linux.Disk(pair.cache, pair.cache_sector)
            disks[f"b{index}"] = linux.Disk(pair.backing, pair.backing_sector)
    script += ". /tmp/last; . /tmp/loaded; echo all under load; wait"
    with linux.boot(script, disks, kernel=kernel, extra_programs=["make-bcache", programs.load()]) as vm:
        vm.expect("all under load", fail=r"load: .*\n|guest: exit")

    pairs = [_pair(folder, name) for name in names]
    for pair, outcome in zip(pairs, linux.read(pairs, kernel), strict=True):
        assert outcome.how == "cached", (pair.cache, outcome.log)
    for name, pair in zip(names, pairs, strict=True):
        recipe = RECIPES.get(name, Recipe())
        size = pair.backing.stat().st_size - recipe.data_offset * 512
        os.truncate(pair.reading, size - size % recipe.block_size)


def _is_too_easy(pair):
    """A cut just after a collection leaves no stale pointer. An image that we misread is kept for the tests to see."""
    figures = pair.compare()
    if figures["verdict"] != "cached" or figures["wrong"]:
        return False
    return not (figures["wrong_without_replay"] and figures["wrong_without_generations"])


def _make(folder, kernel):
    process.progress("Having Linux write the test images")
    names = NAMES
    for _ in range(_MOST_CUTS):
        _write(folder, names, kernel)
        names = [name for name in NEEDING_EVERY_STEP if _is_too_easy(_pair(folder, name))]
        if not names:
            return


@memoised
def get(name, kernel=None):
    """The pair of that name in NAMES. Its `reading` is what Linux read, and has the volume's size."""
    inputs = [Path(__file__), linux.FUNCTIONS, programs.HOST / "Tools/Load.c", kernels.get(kernel).release]
    return _pair(cache.cached("kernel-images", inputs, lambda folder: _make(folder, kernel)), name)
