"""Builds and runs the timing programs, with the libraries compiled as for the host tool."""

import json
from pathlib import Path

from Support import programs
from tiercache import process

_HERE = Path(__file__).parent


def _program(source, libraries, *link):
    folders = [library for library in programs.LIBRARIES if library.name in libraries]
    objects = programs.compile_objects([_HERE / source], ["-O2"], [_HERE / "Stopwatch.h", *programs.HEADERS], "cc")
    objects += programs.library_objects(["-O2"], folders, "cc")
    return programs.link("timing", objects, libraries=link, compiler="cc")


def time_assembly(pair, rounds):
    program = _program("TimeAssembly.c", ["BcacheLib", "Crc64Lib"])
    return json.loads(process.run([program, pair.cache, pair.backing, str(rounds)]).stdout)


def time_crc(length):
    return json.loads(process.run([_program("TimeCrc.c", ["Crc64Lib"], "-lisal"), str(length)]).stdout)
