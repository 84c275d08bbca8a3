"""`tiercache run`, and the harness beneath it."""

import os
import subprocess
import sys

import pytest

from Support import demo_pairs, qmp
from Support.guest import Guest
from tiercache import cli, paths
from tiercache.dev.vm import Machine, Vm, VmError

COMMAND = [sys.executable, "-m", "tiercache", "run"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(paths.source_root() / "Scripts")}


def test_new_images_boot_to_a_shell_and_power_off(tmp_path):
    command = [*COMMAND, "--new", "--cache", "fast, a.img", "--backing", "slow.img", "--time-limit", "900"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        output = b""
        while b"demo# " not in output and (data := run.stdout.read1()):
            output += data
        output += run.communicate(b"poweroff\n")[0]
    assert b"has its root on /dev/bcache0p2" in output
    assert b"Power down" in output
    assert run.returncode == 0


def test_time_limit():
    command = [
        *COMMAND,
        "--snapshot",
        "--backing",
        demo_pairs.shared().backing,
        "--time-limit",
        "1",
        "--",
        "-name",
        "test",
    ]
    result = subprocess.run(command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True)
    assert result.returncode == 124
    assert b"time limit of 1 s" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backing absent.img", "absent.img does not exist"),
        ("--backing .", "not an image file"),
        ("--cache mine.img --backing ./mine.img", "both the cache and the backing"),
        ("--new --cache new.img --backing mine.img", "mine.img exists"),
        ("--new --cache new.img", "needs both"),
        ("--new --cache new.img --backing new.qcow2", "raw images"),
        ("--backing mine.img --layout sata --block-size 4096", "512-byte blocks only"),
    ],
)
def test_bad_images_change_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.img").write_text("mine")
    assert cli.main(["run", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"mine.img": "mine"}


def test_guest_script_stops_at_its_first_failure():
    with pytest.raises(VmError, match=r"status 3\.\nbefore$"):
        Guest("echo before; (exit 3); echo after", modules=()).run()


def test_machine_ends_at_its_time_limit():
    with Vm(Machine(extra_args=["-S"]), time_limit=0.5) as vm, pytest.raises(VmError, match="time limit"):
        vm.expect("never")


@pytest.mark.parametrize(
    ("arguments", "count"), [("", 1), ("-smp 4", 4), ("--smp cpus=3", 3), ("-machine smp.cpus=4", 4)]
)
def test_the_user_may_ask_for_more_cpus(arguments, count):
    with Vm(Machine(extra_args=["-S", *arguments.split()])) as vm:
        assert len(qmp.execute(vm, "query-cpus-fast")) == count
