"""Runs the C cases in Cases/ under ASan and UBSan, and measures how much of the library they cover."""

import json
import os
import re
import subprocess
from functools import cache

import pytest

from Support import programs
from tiercache import process

CASES = programs.HOST / "Cases"
NAMES = [name for file in sorted(CASES.glob("*.c")) for name in re.findall(r"^TEST \((\w+)\)", file.read_text(), re.M)]
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]


def build(libraries=programs.LIBRARIES):
    objects = programs.compile_objects(
        [CASES], programs.SANITIZE, [programs.GENERATOR, programs.RIG, *programs.HEADERS]
    )
    objects += programs.rig_objects() + programs.library_objects(programs.SANITIZE + COVERAGE, libraries)
    return programs.link("library-tests", objects, programs.SANITIZE + COVERAGE)


@cache
def run(program, name, profiles):
    environment = {**os.environ, "LLVM_PROFILE_FILE": str(profiles / f"{name}.profraw")}
    return subprocess.run([program, name], env=environment, capture_output=True, text=True, timeout=1800)


@pytest.fixture(scope="module")
def program():
    return build()


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    return tmp_path_factory.mktemp("profiles")


@pytest.mark.parametrize("name", NAMES)
def test_case(program, profiles, name):
    result = run(program, name, profiles)
    print(result.stdout, end="")
    assert result.returncode == 0, result.stderr


def test_the_cases_cover_the_library(program, profiles):
    for name in NAMES:
        run(program, name, profiles)
    merged = profiles / "merged.profdata"
    process.run(["llvm-profdata", "merge", "-o", merged, *profiles.glob("*.profraw")])
    report = process.run(["llvm-cov", "export", "--summary-only", f"--instr-profile={merged}", program]).stdout
    files = json.loads(report)["data"][0]["files"]
    for library in programs.LIBRARIES:
        counts = [file["summary"]["lines"] for file in files if f"/Library/{library.name}/" in file["filename"]]
        covered, total = (sum(count[key] for count in counts) for key in ("covered", "count"))
        print(f"{library.name}: {covered} of {total} lines")
        assert covered >= 0.95 * total > 0, library.name
