"""Find or fetch the EDK II source, and build its tools. The source tree itself is never changed."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache as memoised
from pathlib import Path

from tiercache import process
from tiercache.dev import apt, cache
from tiercache.errors import TierCacheError

_NEEDED = ("BaseTools/Conf/tools_def.template", "MdePkg/MdeLibs.dsc.inc", "OvmfPkg/OvmfPkgX64.dsc")

# Releases whose EDK II predates 2022.11.
_TOO_OLD = ("bullseye", "focal", "jammy")


@dataclass(frozen=True)
class Edk2:
    """An EDK II source tree. `identity` changes when the tree or the compiler does."""

    root: Path
    identity: str

    @property
    def toolchain(self) -> str:
        """The tag for GCC, which upstream renamed."""
        definitions = (self.root / _NEEDED[0]).read_text(errors="replace")
        return "GCC" if re.search(r"^\*_GCC_\*_\*_FAMILY", definitions, re.MULTILINE) else "GCC5"

    def base_tools(self) -> Path:
        """A built copy of BaseTools."""

        def build(folder: Path) -> None:
            process.progress("Building EDK II's BaseTools")
            process.which("g++", "build-essential")
            if process.run(["gcc", "-E", "-"], input="#include <uuid/uuid.h>", check=False).returncode != 0:
                raise TierCacheError("uuid/uuid.h was not found. Install the uuid-dev package.")
            shutil.copytree(self.root / "BaseTools", folder / "BaseTools", ignore_dangling_symlinks=True)
            # Its makefiles reach for headers in the packages beside it.
            for package in self.root.glob("*Pkg"):
                (folder / package.name).symlink_to(package)
            command = ["make", f"-j{os.cpu_count()}", "-C", str(folder / "BaseTools/Source/C")]
            process.run(command, env={"PYTHON_COMMAND": "python3", "MAKEFLAGS": ""})

        return cache.cached("basetools", [self.identity], build) / "BaseTools"

    def tool(self, name: str) -> Path:
        """One of BaseTools' C programs, such as GenFfs."""
        return self.base_tools() / "Source/C/bin" / name


def _fetch(archive: apt.Archive) -> Path:
    def extract(folder: Path) -> None:
        process.progress(f"Downloading the EDK II source ({archive.name})")
        archive.extract_source("edk2", folder / "edk2")

    return cache.cached(f"edk2-{archive.name}", [], extract) / "edk2"


def _own_or_debian() -> apt.Archive:
    own = apt.system()
    return own if own and own.name not in _TOO_OLD else apt.debian()


def _revision(root: Path) -> str:
    """What tells one state of a user's tree from another."""
    if (root / ".git").exists():
        head = process.run(["git", "-C", root, "rev-parse", "HEAD"]).stdout
        return head + process.run(["git", "-C", root, "diff", "HEAD"]).stdout
    files = (file for package in sorted(root.glob("*Pkg")) for file in cache.files_under(package))
    return cache.digest(f"{file} {file.stat().st_mtime_ns}" for file in files)


@memoised
def _open(checkout: str, suite: str | None) -> Edk2:
    if checkout:
        root = Path(checkout).resolve()
        if missing := [name for name in _NEEDED if not (root / name).is_file()]:
            raise TierCacheError(f"EDK2_PATH={checkout} is not EDK II 2022.11 or later: it has no {missing[0]}.")
        revision = _revision(root)
    else:
        if shutil.which("apt-get") is None:
            raise TierCacheError("There is no apt to fetch EDK II with. Set EDK2_PATH to a checkout of it.")
        root, revision = _fetch(apt.debian(suite) if suite else _own_or_debian()), ""
    compiler = process.run([process.which("gcc", "build-essential"), "-dumpfullversion"]).stdout
    return Edk2(root, cache.digest([str(root), revision, compiler]))


def find(suite: str | None = None) -> Edk2:
    """The tree named by EDK2_PATH or else the distribution's; with `suite`, that Debian release's."""
    return _open("" if suite else os.environ.get("EDK2_PATH", ""), suite)
