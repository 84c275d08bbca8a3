"""Builds and runs the timing programs, with the libraries compiled as for the host tool."""

import json
from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache

_HERE = Path(__file__).parent
_ROOT = paths.source_root()


def _program(source, libraries, *link):
    folders = [_ROOT / "TierCachePkg/Library" / name for name in libraries]
    includes = [_ROOT / "Platform/Linux/DiskTool/Include", _ROOT / "TierCachePkg/Include"]

    def make(folder):
        process.run(["make", "-C", _ROOT / "Platform/Linux/DiskTool", f"OUT={folder}"])
        objects = [item for each in folders for item in (folder / "Objects" / each.relative_to(_ROOT)).rglob("*.o")]
        flags = ["-O2", "-g", *(f"-I{include}" for include in includes)]
        process.run(["cc", *flags, _HERE / source, *objects, *link, "-o", folder / "program"])

    return cache.cached("timing", [_HERE / source, _HERE / "Stopwatch.h", *folders, *includes], make) / "program"


def time_assembly(pair, rounds):
    program = _program("TimeAssembly.c", ["BcacheLib", "Crc64Lib"])
    return json.loads(process.run([program, pair.cache, pair.backing, str(rounds)]).stdout)


def time_crc(length):
    return json.loads(process.run([_program("TimeCrc.c", ["Crc64Lib"], "-lisal"), str(length)]).stdout)
