"""Disconnecting, reconnecting and unloading leave nothing behind."""

import re

import pytest

from Support import layered, volume_shell
from Support.guest import Guest
from Support.volume_shell import both_builds, drives


def measure(shell, *command):
    status, output = shell.run(*command)
    assert status == "Success", output[-2000:]
    return {name: int(number) for name, number in re.findall(r"(\w+):? (-?\d+)", output[output.rindex("rounds:") :])}


@both_builds
@pytest.mark.parametrize("how", ["backing", "cache", "unload"])
def test_hundred_rounds_leak_nothing(tmp_path, how, target):
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair), target) as shell:
        counts = measure(shell, "cycle", 0, how, 100)
        assert counts["rounds"] == 100
        assert counts["held"] > 0, "the driver's allocations were not seen"
        assert (counts["driver"], counts["handles"], counts["opens"]) == (0, 0, 0), counts
        assert counts["others"] == 0, counts
        assert shell.dump() == pair.reading.read_bytes()
        assert shell.writes() == 0


@pytest.mark.parametrize(
    ("target", "rounds"),
    [("RELEASE", 3), *(pytest.param(*each, marks=pytest.mark.soak) for each in [("RELEASE", 100), ("DEBUG", 3)])],
)
def test_reconnecting_everything_leaks_no_more_than_ovmf_alone(tmp_path, target, rounds):
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair), target) as shell:
        before = shell.volumes()
        shell.shell.run("reconnect -r")
        assert shell.volumes() == before
        counts = measure(shell, "cycle", 0, "everything", rounds)
        assert shell.dump() == pair.reading.read_bytes()
        control = measure(shell, "control", 0, 2)
    assert (counts["driver"], counts["handles"], counts["opens"]) == (0, 0, 0), counts
    assert counts["others"] / rounds <= control["others"] / control["rounds"], (counts, control)


@both_builds
def test_failed_allocations_unwind(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    with volume_shell.start(drives(pair), target) as shell:
        counts = measure(shell, "starve", 0)
        assert counts["rounds"] > 10
        assert (counts["driver"], counts["handles"], counts["opens"]) == (0, 0, 0), counts
        assert shell.writes() == 0
        assert shell.run("displace", 0)[0] == "Success"
        assert shell.volumes() == []
        for words in ("is left out", "not started, for lack of memory", "would not take", "Update TierCache"):
            assert any(words in line for line in shell.messages()), "\n".join(sorted(set(shell.messages())))

    # The two ways on that those lines give.
    with volume_shell.start(drives(pair), target) as shell:
        assert shell.dump() == pair.reading.read_bytes()
    script = """
    for member in cache backing; do echo /dev/disk/$member >/sys/fs/bcache/register; done
    wait_for /dev/bcache0
    cmp /dev/bcache0 /expected
    """
    assert Guest(script, files={"/expected": pair.reading.read_bytes()}).run(drives(pair)).exit_code == 0
