"""What tiercache-disk tells a program about a plan, and that it runs only the plan that it showed."""

import json
import shutil

import pytest

from Support.gpt_disks import MIB, make_disk, patch
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

JOBS = ["create", "enable", "disable", "attach", "carve"]


def tool(*words):
    result = process.run([disktool.path(), *words, "--json"], check=False)
    answer = json.loads(result.stdout)
    assert list(answer) == ["refusal", "steps", "notes", "plan_id", "result", "changed", "ranges"]
    assert result.returncode == (0 if answer["refusal"] is None else 1)
    return answer, result.stderr


def prepare(folder, job):
    """The words of a job that has work to do."""
    cache, backing = new_image(folder / "cache", 40 * MIB), folder / 'slow "drive"'
    pair = ["--cache", cache, "--backing", backing]
    if job == "carve":
        return [job, "--device", cache, "--esp", new_image(folder / "esp", MIB)]
    if job == "create":
        new_image(backing, 5 * MIB)
    else:
        make_disk(backing)
    if job in ("disable", "attach"):
        tool("enable", *pair)
    if job == "attach":
        new_image(cache, 40 * MIB)
    return [job, *pair]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("job", JOBS)
def test_the_plan_that_was_shown_runs(tmp_path, job):
    words = prepare(tmp_path, job)
    before = contents(tmp_path)
    shown, log = tool(*words, "--dry-run")
    assert (shown["refusal"], shown["changed"], log) == (None, False, "")
    assert len(shown["steps"]) >= 3
    assert "changed since the plan was shown" in tool(*words, "--plan-id", "0123456789abcdef")[0]["refusal"]
    assert contents(tmp_path) == before

    done, log = tool(*words, "--plan-id", shown["plan_id"])
    assert done == shown | {"changed": True, "result": None if job == "carve" else "Done."}
    assert all(f"  {number}. {step}\n" in log for number, step in enumerate(shown["steps"], 1))
    assert contents(tmp_path) != before


def swap_for_a_copy(file):
    shutil.copy(file, file.with_name("copy")).replace(file)


CHANGES = {
    "another fast drive": lambda cache, _: swap_for_a_copy(cache),
    "another slow drive": lambda _, backing: swap_for_a_copy(backing),
    "data on the fast drive": lambda cache, _: patch(cache, 0, b"data"),
    "other partitions": lambda _, backing: process.run(["sgdisk", "-d26", backing]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_plan_does_not_outlive_a_change(tmp_path, change):
    words = [*prepare(tmp_path, "enable"), "--wipe-cache"]
    shown, _ = tool(*words, "--dry-run")
    CHANGES[change](words[2], words[4])
    before = contents(tmp_path)
    answer, _ = tool(*words, "--plan-id", shown["plan_id"])
    assert "changed since the plan was shown" in answer["refusal"]
    assert not answer["changed"]
    assert contents(tmp_path) == before


def test_nothing_to_do_and_a_missing_drive(tmp_path):
    words = prepare(tmp_path, "enable")
    tool(*words)
    again, _ = tool(*words)
    assert (again["steps"], again["changed"], again["result"]) == ([], False, None)
    assert "already cached" in again["notes"][0]
    words[2] = tmp_path / "missing\x1b[2J"
    answer, log = tool(*words)
    assert "missing?[2J: No such file" in answer["refusal"]
    assert log == ""
