"""What every command owes its caller: whole files, plain text, and no hang, traceback or worker left behind."""

import errno
import os
import select
import signal
import subprocess
import sys

import pytest

from Support.fake_host import FakeHost
from Support.gpt_disks import MIB, make_disk
from tiercache import cli, files, paths, process
from tiercache.dev.vm import new_image
from tiercache.errors import TierCacheError

ENABLE = "enable --cache fast --backing slow"


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    FakeHost(tmp_path_factory.mktemp("host"), monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(paths.source_root() / "Scripts"))
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    return tmp_path


@pytest.fixture
def slow(folder):
    new_image(folder / "fast", 32 * MIB)
    return make_disk(folder / "slow")


def shell(line):
    result = process.run(["bash", "-c", f'"$0" -m tiercache {line}', sys.executable], check=False, timeout=120)
    assert "Traceback" not in result.stderr
    assert "Exception" not in result.stderr
    return result


@pytest.mark.parametrize("source", ["<&-", "0>/dev/null", "</dev/zero", "<<<$'\\xe9'"])
def test_an_input_without_an_answer_changes_nothing(slow, source):
    before = slow.read_bytes()
    result = shell(f"{ENABLE} {source}")
    assert result.returncode == 1
    assert "nothing was changed" in result.stderr.lower()
    assert slow.read_bytes() == before


def test_text_for_a_closed_stream_does_not_land_in_a_disk(slow):
    before = slow.read_bytes()
    assert shell(f"{ENABLE} --yes <&- >&- 2>&-").returncode == 0
    assert slow.read_bytes() != before
    assert shell("disable --cache fast --backing slow --yes >&- 2>&-").returncode == 0
    assert slow.read_bytes() == before


def test_a_plan_that_cannot_be_shown_is_not_carried_out(slow):
    before = slow.read_bytes()
    result = shell(f"{ENABLE} --yes >/dev/full")
    assert (result.returncode, result.stderr) == (1, "tiercache: standard output: No space left on device\n")
    assert slow.read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        "inject fifo -o out",
        "flash --programmer dummy --restore fifo",
        "install-driver --cache fifo --yes",
        "uninstall-driver --cache fifo --yes",
        "rescue-image -o out --key fifo --cert fifo",
        "rescue-image -o fifo",
        "doctor --report fifo",
    ],
)
def test_a_fifo_is_refused(folder, line):
    os.mkfifo("fifo")
    result = shell(line)
    assert (result.returncode, os.listdir(folder)) == (1, ["fifo"])
    assert "fifo" in result.stderr


def test_names_in_messages_are_plain_text(capsys):
    name = os.fsdecode("é\x1b[2J\x9b\u202e".encode() + b"\xe9")
    assert cli.main(["inject", name, "-o", "out"]) == 1
    assert capsys.readouterr().err == "tiercache: é?[2J??\\xe9: No such file or directory\n"
    with pytest.raises(SystemExit):
        cli.main(["status", name])
    assert capsys.readouterr().err.endswith("é?[2J??\\xe9\n")


@pytest.mark.parametrize("name", [b"caf\xe9 1", b"it's\x1b\n", "快 $x".encode()])
def test_a_printed_command_names_the_same_file(folder, name):
    command = process.shell_command(["touch", os.fsdecode(name)])
    assert command.isprintable()
    process.run(["bash", "-c", command])
    assert os.listdir(bytes(folder)) == [name]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_gets_its_name_only_when_it_is_whole_and_synced(folder, monkeypatch, has_links):
    def no_links(*_):
        raise OSError(errno.EPERM, "as on FAT")

    if not has_links:
        monkeypatch.setattr(os, "link", no_links)
    file, synced = folder / ("x" * 255), []
    monkeypatch.setattr(files, "sync", lambda path: synced.append((path == folder, file.exists())))
    files.create(file, b"whole", files.PRIVATE)
    assert synced == [(False, False), (True, True)]
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"whole", 0o600)

    with pytest.raises(TierCacheError, match="already exists"), files.creating(folder / "taken"):
        (folder / "taken").write_text("meanwhile")
    assert (folder / "taken").read_text() == "meanwhile"
    assert sorted(os.listdir(folder)) == ["taken", file.name]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_killed_command_stops_its_worker_and_leaves_no_image(folder, tmp_path_factory, ending):
    tool = tmp_path_factory.mktemp("prebuilt") / "tool"
    tool.write_text(f"#!/bin/sh\necho $$ >{tool}.pid\nexec sleep 60\n")
    tool.chmod(0o755)
    os.mkfifo(f"{tool}.pid")
    program = (
        "import sys; from tiercache import cli; from tiercache.system import disktool; "
        f"disktool.path = lambda: {str(tool)!r}; sys.exit(cli.main())"
    )
    python = ["env", "--default-signal", sys.executable]  # The tests may run under `nohup`.
    with subprocess.Popen([*python, "-c", program, "rescue-image", "-o", "stick.img"]) as command:
        worker = os.pidfd_open(int(process.run(["cat", f"{tool}.pid"], timeout=600).stdout))
        command.send_signal(ending)
    killed = ending == signal.SIGKILL
    assert select.select([worker], [], [], 10 if killed else 0)[0]
    os.close(worker)
    assert command.returncode == (-ending if killed else 128 + ending)
    assert [file.suffix for file in folder.iterdir()] == ([".part"] if killed else [])


def test_a_signal_while_the_worker_starts_stops_it_too():
    program = """
import signal, subprocess
from tiercache import signals

class Interrupted(subprocess.Popen):
    def __init__(self, *arguments, **options):
        global worker
        super().__init__(*arguments, **options)
        worker = self
        signal.raise_signal(signal.SIGTERM)

subprocess.Popen = Interrupted
signals.clean_up_when_killed()
try:
    with signals.worker(["sleep", "60"]):
        pass
except SystemExit:
    print(worker.returncode)
"""
    assert process.run([sys.executable, "-c", program]).stdout == f"{-signal.SIGTERM}\n"
