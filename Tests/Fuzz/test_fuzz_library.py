"""Runs the libFuzzer targets of FuzzLibrary.c: briefly from a fixed seed, and for an hour in all as a soak test."""

import re
import subprocess
from pathlib import Path

import pytest

from Support import programs

SOAK_SECONDS = {
    "superblock": 240,
    "journal": 600,
    "generations": 240,
    "uuid-table": 120,
    "leaf": 600,
    "inner-node": 600,
    "assembly": 1200,
}


@pytest.fixture(scope="module")
def fuzzer():
    depends = [programs.GENERATOR, programs.RIG, *programs.HEADERS]
    objects = programs.compile_objects([Path(__file__).with_name("FuzzLibrary.c")], programs.SANITIZE, depends)
    objects += programs.rig_objects() + programs.library_objects([*programs.SANITIZE, "-fsanitize=fuzzer-no-link"])
    return programs.link("fuzz-library", objects, [*programs.SANITIZE, "-fsanitize=fuzzer"])


def fuzz(fuzzer, target, folder, *options):
    """A failing input is left in the folder. Returns the edges covered by the seeds, and in the end."""
    command = [fuzzer, f"--target={target}", f"--seeds={folder}", f"-artifact_prefix={folder}/", "-timeout=60"]
    result = subprocess.run([*command, *options, folder], capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-5000:]
    (_, first), (runs, last) = re.findall(r"#(\d+)\s+(?:INITED|DONE)\s+cov: (\d+)", result.stderr)
    print(f"{target}: {runs} runs, {last} edges")
    return int(first), int(last)


@pytest.mark.parametrize("target", SOAK_SECONDS)
def test_briefly(fuzzer, target, tmp_path):
    seeded, reached = fuzz(fuzzer, target, tmp_path, "-seed=1", "-runs=3000")
    # The seeds assemble, and mutations get past the checksums to code that they did not run.
    assert reached > seeded > 500


@pytest.mark.soak
@pytest.mark.parametrize("target", SOAK_SECONDS)
def test_for_an_hour(fuzzer, target, tmp_path):
    fuzz(fuzzer, target, tmp_path, f"-max_total_time={SOAK_SECONDS[target]}")
