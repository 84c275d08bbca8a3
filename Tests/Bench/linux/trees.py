"""Real programs for guests, taken from this machine."""

import re
import shutil
from pathlib import Path

from tiercache import paths, process

PYTHON = Path("/usr/bin/python3")
_UNUSED = {"test", "tests", "idlelib", "tkinter", "lib2to3", "ensurepip", "distutils", "pydoc_data"}


def with_libraries(*programs: Path) -> set[Path]:
    """These files and the shared libraries that they load."""
    listing = process.run(["ldd", *programs], check=False).stdout
    return {*programs, *map(Path, re.findall(r"(/\S+) \(0x", listing))}


def python() -> set[Path]:
    """The system's Python with its standard library, compiled where the system has done that."""
    library = Path(process.run([PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"]).stdout.strip())
    files = {
        file
        for file in library.rglob("*")
        if file.suffix in (".py", ".pyc", ".so") and file.is_file() and not _UNUSED & set(file.parts)
    }
    return files | with_libraries(PYTHON, *(file for file in files if file.suffix == ".so"))


def stage(files: set[Path], tree: Path) -> None:
    """Copy files to the same places below `tree`. Their times stay, since Python's compiled files depend on them."""
    for file in files:
        copy = tree / file.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)


def stage_tiercache(tree: Path) -> None:
    """Put our command below `tree`, with what it needs."""
    stage(python() | with_libraries(process.which("findmnt")), tree)
    shutil.copytree(paths.source_root() / "Scripts/tiercache", tree / "opt/tiercache")
    process.run([PYTHON, "-m", "compileall", "-q", tree / "opt"])
