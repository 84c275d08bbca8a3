"""Run every linter and the type checker over the repository, or over the given files and folders."""

import argparse
import functools
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "Scripts"))

from tiercache import process  # noqa: E402
from tiercache.errors import TierCacheError  # noqa: E402

FIRMWARE_FLAGS = ["-ffreestanding", "-fshort-wchar", "-DEFIAPI=__attribute__((ms_abi))", "-includeUefi.h"]
EDK2_INCLUDES = ["MdePkg/Include", "MdePkg/Include/X64", "MdeModulePkg/Include", "ShellPkg/Include"]
SHELLS = (b"/sh", b"/bash", b"env sh", b"env bash")


def find_files(paths: list[str]) -> list[Path]:
    """Files that git tracks or would add, relative to the root."""
    limits = [str(Path(path).resolve()) for path in paths]
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *limits]
    names = set(process.run(command, cwd=ROOT).stdout.split("\0"))
    return sorted(Path(name) for name in names if (ROOT / name).is_file())


def is_shell(file: Path) -> bool:
    """Whether the name or the first line marks a shell script."""
    with (ROOT / file).open("rb") as stream:
        first = stream.readline(100).strip()
    return file.suffix in (".sh", ".bash") or (first.startswith(b"#!") and any(shell in first for shell in SHELLS))


def module_folder(file: Path) -> Path | None:
    """The folder of the EDK II module that holds a file, if any does."""
    return next((folder for folder in file.parents if any((ROOT / folder).glob("*.inf"))), None)


@functools.cache
def host_flags() -> list[str]:
    """What the build of C for Linux passes to the compiler."""
    command = ["make", "--silent", "--no-print-directory", "-C", "Platform/Linux/DiskTool", "flags"]
    return process.run(command, cwd=ROOT).stdout.splitlines()


def compiler_flags(file: Path) -> list[str]:
    """How clang-tidy should parse a file. A compile_flags.txt beside it adds to this."""
    flags = ["-ITierCachePkg/Include"]
    if module := module_folder(file):
        from tiercache.dev.firmware import edk2

        flags += [*FIRMWARE_FLAGS, f"-I{module}", *(f"-isystem{edk2.find().root / name}" for name in EDK2_INCLUDES)]
    else:
        flags += host_flags()
    extra = ROOT / file.parent / "compile_flags.txt"
    return flags + (extra.read_text().split() if extra.exists() else [])


def checks(files: list[Path], fix: bool) -> Iterator[tuple[str, list[str]]]:
    """Each check's name and command, quickest first."""
    python = [str(file) for file in files if file.suffix == ".py"]
    typed = [name for name in python if not name.startswith("Tests/")]
    shell = [str(file) for file in files if is_shell(file)]
    c_files = [file for file in files if file.suffix in (".c", ".h")]

    if python:
        yield "ruff format", [sys.executable, "-m", "ruff", "format", "-q", *([] if fix else ["--diff"]), *python]
        yield "ruff check", [sys.executable, "-m", "ruff", "check", "-q", *(["--fix"] if fix else []), *python]
    if c_files:
        yield "clang-format", ["clang-format", *(["-i"] if fix else ["--dry-run", "-Werror"]), *map(str, c_files)]
    if fix:
        return
    if shell:
        yield "shellcheck", ["shellcheck", "--external-sources", "--source-path=SCRIPTDIR", *shell]
    if any(file.is_relative_to("Scripts/tiercache") or file.name == "pyproject.toml" for file in files):
        linter = Path(sys.executable).with_name("lint-imports")
        yield "import-linter", ["env", "PYTHONPATH=Scripts", str(linter), "--no-cache"]
    if typed:
        yield "mypy", [sys.executable, "-m", "mypy", *typed]
    for file in c_files:
        if file.suffix == ".c":
            yield f"clang-tidy {file}", ["clang-tidy", "--quiet", str(file), "--", *compiler_flags(file)]


def main() -> int:
    """Run all checks, showing the output of those that fail."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's safe fixes")
    parser.add_argument("paths", nargs="*")
    arguments = parser.parse_args()

    files = find_files(arguments.paths)
    if not files:
        parser.error("no files of this repository match")
    failed = []
    for name, command in checks(files, arguments.fix):
        result: subprocess.CompletedProcess[str] = process.run(command, cwd=ROOT, check=False)
        if result.returncode != 0:
            print(f"--- {name}\n{result.stdout}{result.stderr}", flush=True)
            failed.append(name)
    print(f"lint: failed: {', '.join(failed)}" if failed else f"lint: {len(files)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TierCacheError as error:
        sys.exit(f"lint: {error}")
