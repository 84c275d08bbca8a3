"""Builds the C programs that test the format library. Each is kept in the cache, keyed by its sources."""

from functools import cache as memoised
from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache

ROOT = paths.source_root()
HOST = ROOT / "Tests/Host"
LIBRARIES = [ROOT / "TierCachePkg/Library" / name for name in ("BcacheLib", "Crc64Lib", "TextLib", "VolumeLib")]
SHIM = ROOT / "Platform/Linux/DiskTool/Include"
HEADERS = [
    ROOT / "TierCachePkg/Include/IndustryStandard/Bcache.h",
    *(ROOT / f"TierCachePkg/Include/Library/{library.name}.h" for library in LIBRARIES),
]
ASSEMBLY = ROOT / "TierCachePkg/Library/Crc64Lib/X64/Crc64Fold.nasm"
GENERATOR = HOST / "Generator"
RIG = HOST / "Rig"

FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-g", "-Wall", "-Wextra", "-Werror"]
FLAGS += [f"-I{SHIM}", f"-I{ROOT / 'TierCachePkg/Include'}"]
SANITIZE = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"]


def sources_in(folders):
    return [file for folder in folders for file in (sorted(folder.glob("*.c")) if folder.is_dir() else [folder])]


def compile_objects(sources, flags, depends=()):
    """Objects for some files and folders. `depends` is what they include from elsewhere."""

    def make(folder):
        for index, source in enumerate(sources_in(sources)):
            process.run(["clang", *FLAGS, *flags, "-c", source, "-o", folder / f"{index}-{source.stem}.o"])

    return sorted(cache.cached("test-objects", [*sources, *flags, *depends, SHIM], make).glob("*.o"))


def _assembly():
    def make(folder):
        defines = ["-DHOST_BUILD", "-DASM_PFX(name)=name"]
        process.run(["nasm", "-f", "elf64", *defines, ASSEMBLY, "-o", folder / "fold.o"])

    return cache.cached("test-objects", [ASSEMBLY], make) / "fold.o"


def library_objects(flags, libraries=LIBRARIES):
    return [_assembly(), *(item for library in libraries for item in compile_objects([library], flags, HEADERS))]


def rig_objects():
    return compile_objects([GENERATOR], SANITIZE) + compile_objects([RIG], SANITIZE, [GENERATOR, *HEADERS])


def link(name, objects, flags=()):
    def make(folder):
        process.run(["clang", *flags, *objects, "-o", folder / name])

    return cache.cached(name, [*map(str, objects), *flags], make) / name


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
    objects = compile_objects([HOST / "Tools/UsePair.c"], SANITIZE, [GENERATOR, *HEADERS])
    return link("use-pair", objects + compile_objects([GENERATOR], SANITIZE) + library_objects(SANITIZE), SANITIZE)
