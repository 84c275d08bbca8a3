"""The last release, built by its own code from this repository's history. Users' disks and firmware came from it."""

import sys
import tempfile
from functools import cache as memoised
from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache
from tiercache.dev.firmware import Ovmf

COMMIT = "d73d7a1"


@memoised
def source() -> Path:
    """A read-only folder with the release's files. It needs a clone with the whole history."""

    def unpack(folder: Path) -> None:
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            process.run(["git", "archive", "--output", archive.name, COMMIT], cwd=paths.source_root())
            process.run(["tar", "--extract", "--file", archive.name, "--directory", folder])

    return cache.cached("release", [COMMIT], unpack)


def _built(module: str, expression: str) -> Path:
    """The path that an expression gives in the release's own Python package, which keeps what it builds."""
    environment = {"PYTHONPATH": str(source() / "Scripts"), "PYTHONDONTWRITEBYTECODE": "1"}
    program = f"from tiercache import {module}; print({module}.{expression})"
    return Path(process.run([sys.executable, "-c", program], cwd=source(), env=environment).stdout.splitlines()[-1])


@memoised
def disk_tool() -> Path:
    """The release's tiercache-disk."""
    return _built("disktool", "path()")


@memoised
def ovmf() -> Ovmf:
    """OVMF with the release's drivers."""
    code = _built("firmware", "ovmf().code")
    return Ovmf(code, code.with_name("OVMF_VARS.fd"))


@memoised
def drivers() -> Path:
    """A read-only folder with the release's .efi and .ffs files."""
    return _built("firmware", "drivers()")
