"""Run `tiercache` as a user would, on generated pairs whose contents are known."""

import os
import subprocess
import sys

from Support.pairs import KIB, SMALL, Pair
from tiercache import paths
from tiercache.system import disktool

CLEAN = {"state": 1, "dirty_percent": 0}


def tiercache(*arguments, **options):
    # Building prints a line, which must not end up in the output.
    disktool.path()
    environment = {**os.environ, "PYTHONPATH": str(paths.source_root() / "Scripts")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    result = subprocess.run([sys.executable, "-m", "tiercache", *arguments], env=environment, text=True, **options)
    assert "Traceback" not in (result.stderr or "")
    return result


def generate(folder, **settings):
    """Returns the pair, what its volume holds, and how many bytes of that are dirty."""
    pair = Pair.at(folder)
    extents = pair.generate(**SMALL | settings)
    cache, volume = pair.cache.read_bytes(), bytearray(pair.backing.read_bytes()[8 * KIB :])
    dirty = bytearray(len(volume))
    for offset, length, source, is_dirty in extents:
        volume[offset : offset + length] = cache[source : source + length]
        dirty[offset : offset + length] = bytes([is_dirty]) * length
    return pair, volume, sum(dirty)


def uncertain(result):
    return [tuple(map(int, line.split()[1:])) for line in result.stdout.splitlines() if line.startswith("uncertain ")]
