"""Builds the tests' C programs with tiercache-disk's Makefile. Each is kept in the cache, keyed by its sources."""

from functools import cache as memoised
from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache

ROOT = paths.source_root()
HOST = ROOT / "Tests/Host"
LIBRARIES = [ROOT / "TierCachePkg/Library" / name for name in ("BcacheLib", "Crc64Lib", "TextLib", "VolumeLib")]
DISK_TOOL = ROOT / "Platform/Linux/DiskTool"
HEADERS = [
    ROOT / "TierCachePkg/Include/IndustryStandard/Bcache.h",
    *(ROOT / f"TierCachePkg/Include/Library/{library.name}.h" for library in LIBRARIES),
    ROOT / "TierCachePkg/Library/BcacheLib/Internal.h",
]
GENERATOR = HOST / "Generator"
RIG = HOST / "Rig"

SANITIZE = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"]


def sources_in(folders):
    return [file for folder in folders for file in (sorted(folder.glob("*.c")) if folder.is_dir() else [folder])]


def _make(target, folder, **variables):
    """The caller's own flags stay out, since the cache's keys do not cover them."""
    variables = {"CPPFLAGS": [], "LDFLAGS": [], "LDLIBS": [], "WARNINGS": ["-Wall", "-Wextra", "-Werror"]} | variables
    settings = [f"{name}={' '.join(map(str, words))}" for name, words in variables.items()]
    process.run(["make", "-C", DISK_TOOL, f"OUT={folder}", *settings, target])


def compile_objects(sources, flags, depends=(), compiler="clang"):
    """Objects for some files and folders. `depends` is what they include from elsewhere."""

    def make(folder):
        _make("objects", folder, CC=[compiler], CFLAGS=["-g", *flags], SOURCES=sources_in(sources), NEEDED_LIBS=[])

    inputs = [*sources, *flags, *depends, compiler, DISK_TOOL / "Include", DISK_TOOL / "Makefile"]
    return sorted(cache.cached("test-objects", inputs, make).rglob("*.o"))


def library_objects(flags, libraries=LIBRARIES, compiler="clang"):
    return [item for library in libraries for item in compile_objects([library], flags, HEADERS, compiler)]


def rig_objects():
    return compile_objects([GENERATOR], SANITIZE) + compile_objects([RIG], SANITIZE, [GENERATOR, *HEADERS])


def link(name, objects, flags=(), libraries=(), compiler="clang"):
    def make(folder):
        _make(
            folder / name, folder, CC=[compiler], CFLAGS=flags, PROGRAM=[name], OBJECTS=objects, NEEDED_LIBS=libraries
        )

    return cache.cached(name, [*map(str, objects), *flags, *libraries, compiler], make) / name


def with_disk_tool(name, source, parts):
    """A sanitized program that calls some files and folders of tiercache-disk."""
    headers = [*sorted(DISK_TOOL.rglob("*.h")), ROOT / "TierCachePkg/Include"]
    objects = [item for part in [source, *parts] for item in compile_objects([DISK_TOOL / part], SANITIZE, headers)]
    objects += library_objects(SANITIZE)
    objects += compile_objects([ROOT / "TierCachePkg/Library/ModuleLib"], SANITIZE, [ROOT / "TierCachePkg/Include"])
    return link(name, objects, SANITIZE, ["-lblkid"])


def _plain_tool(name, source) -> Path:
    objects = compile_objects([HOST / "Tools" / source], ["-O2"], [GENERATOR]) + compile_objects([GENERATOR], ["-O2"])
    return link(name, objects)


@memoised
def generate_image():
    return _plain_tool("generate-image", "Generate.c")


@memoised
def load():
    return _plain_tool("load", "Load.c")


@memoised
def copy_ranges():
    return _plain_tool("copy-ranges", "CopyRanges.c")


@memoised
def use_pair():
    objects = compile_objects([HOST / "Tools/UsePair.c"], SANITIZE, [GENERATOR, RIG, *HEADERS])
    return link("use-pair", objects + compile_objects([GENERATOR], SANITIZE) + library_objects(SANITIZE), SANITIZE)
