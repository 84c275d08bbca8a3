"""Make what the package holds besides its sources: prebuilt files, the man page and shell completion."""

import argparse
import shutil
import sys
from pathlib import Path

import shtab  # type: ignore[import-not-found]
from argparse_manpage.manpage import Manpage  # type: ignore[import-not-found]

from tiercache import disktool, firmware, release
from tiercache.cli import build_parser

COMPRESSORS = ("LzmaCompress", "TianoCompress", "GenCrc32")


def copy_prebuilt(folder: Path) -> None:
    fmmt = release.fmmt()
    folder.mkdir()
    for pattern in ("*.efi", "*.ffs"):
        for file in firmware.drivers().glob(pattern):
            shutil.copyfile(file, folder / file.name)
    for name in COMPRESSORS:
        shutil.copy(fmmt.programs / name, folder)
    unwanted = shutil.ignore_patterns("__pycache__", "Img", "*.md")
    for package in ("FMMT", "FirmwareStorageFormat"):
        shutil.copytree(fmmt.python / package, folder / "fmmt" / package, ignore=unwanted)


def complete_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if action.type is Path:
            vars(action)["complete"] = shtab.FILE
        elif isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                complete_paths(command)


def main(output: Path) -> None:
    (output / "python/tiercache/_source").rename(output / "source")
    copy_prebuilt(output / "prebuilt")
    shutil.copy(disktool.path(), output)

    parser = build_parser()
    vars(parser)["man_short_description"] = "boot from, and look after, a whole-disk bcache volume"
    (output / "tiercache.1").write_text(str(Manpage(parser)))
    complete_paths(parser)
    for shell, name in (("bash", "tiercache"), ("zsh", "_tiercache")):
        (output / shell).mkdir()
        (output / shell / name).write_text(shtab.complete(parser, shell))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
