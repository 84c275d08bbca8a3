"""`tiercache-disk fetch` and the service's re-fetch, on a made-up machine whose volume and slow drive are files."""

import os
import signal
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from uuid import UUID

import pytest

from Support.fake_volume import BACKING, running_volume, stat
from Support.pairs import MIB, Pair
from tiercache.system import disktool

DATA_OFFSET = 8192
VOLUME = "sys/devices/block/bcache0"
ERRORS = "sys/devices/block/vdb/bcache/io_errors"
RECORD = "run/tiercache/refetch/vda"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = running_volume(tmp_path / "root", monkeypatch)
    pair = Pair.at(tmp_path)
    clean = {"state": 1, "mode": 0, "dirty_percent": 0}
    pair.generate(cache_size=32 * MIB, backing_size=2 * MIB, bucket_size=16384, journal_buckets=16, extents=1, **clean)
    backing = pair.backing.read_bytes()
    machine.write("dev/vda", backing)
    machine.write(f"{BACKING}/backing_dev_uuid", str(UUID(bytes=backing[4096 + 40 :][:16])))
    machine.write(f"{BACKING}/label", backing[4096 + 72 :][:32].rstrip(b"\0") + b"\n")
    machine.write("dev/bcache0", backing[DATA_OFFSET:])
    machine.write(f"{VOLUME}/size", str((len(backing) - DATA_OFFSET) // 512))
    machine.write(f"{BACKING}/detach", "")
    machine.write("run/tiercache/lock", "")
    return machine


@contextmanager
def changing(file, texts):
    """Each reader of the file gets a new text."""
    file.unlink()
    os.mkfifo(file)
    is_over = threading.Event()

    def serve():
        for text in texts:
            with suppress(BrokenPipeError), file.open("wb", 0) as pipe:
                # The next reader gets a pipe of its own.
                os.mkfifo(file.with_suffix(".next"))
                file.with_suffix(".next").rename(file)
                pipe.write(f"{text}\n".encode())
            if is_over.is_set():
                return

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        while thread.is_alive():
            os.close(os.open(file, os.O_RDONLY | os.O_NONBLOCK))


def fetch(*words):
    return disktool.run(["fetch", *words], check=False)


@pytest.mark.parametrize(
    ("lags", "written", "mode", "detached"),
    [
        (True, True, "writethrough", True),
        (False, True, "writethrough", False),
        (True, False, "writethrough", False),
        (True, True, "writeback", False),
    ],
)
def test_a_read_that_met_a_write_is_compared_with_the_slow_drive(machine, capfd, lags, written, mode, detached):
    machine.write(f"{BACKING}/cache_mode", f"[{mode}]")
    if lags:
        with (machine.root / "dev/vda").open("r+b") as backing:
            os.pwrite(backing.fileno(), b"newer", DATA_OFFSET + 70000)
    with changing(machine.root / VOLUME / "stat", (stat(written=4096 * index * written) for index in count())):
        tool = subprocess.Popen([disktool.path(), "fetch", "bcache0", "65536+8192"])
        while tool.poll() is None:
            # As Linux would.
            if (machine.root / BACKING / "detach").read_text():
                machine.write(f"{BACKING}/state", "no cache")
                (machine.root / BACKING / "cache").unlink(missing_ok=True)
            time.sleep(0.01)
    assert (tool.returncode, (machine.root / BACKING / "cache").exists()) == ((1, False) if detached else (0, True))
    assert ("so its cache was detached" in capfd.readouterr().out) == detached


def test_nothing_is_read_while_a_write_is_under_way(machine):
    machine.write("dev/bcache0", "too short to be read")
    under_way = machine.write(f"{VOLUME}/bcache0p2/inflight", "0 1")
    with subprocess.Popen([disktool.path(), "fetch", "bcache0", "0+4096"], stderr=subprocess.PIPE) as tool:
        with pytest.raises(subprocess.TimeoutExpired):
            tool.wait(0.5)
        under_way.write_text("0 0")
        assert b"cannot read /dev/bcache0" in tool.communicate()[1]


def test_an_error_of_the_fast_drive_is_reported(machine):
    with changing(machine.root / ERRORS, count()):
        result = fetch("bcache0", "4096+100")
    assert result.returncode == 1
    assert "the fast drive failed a read of /dev/bcache0 near byte 4096" in result.stderr


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["bcache0", "1+1", f"{2 * MIB - 9000}+{2**64 - 1}", f"{2**70}+5"], 0),
        (["vdb", "0+1"], 1),
        *((words, 2) for words in ([], ["bcache0"], ["bcache0", "5"], ["bcache0", "-1+2"], ["bcache0", "1+2k"])),
    ],
)
def test_ranges_are_checked_and_cut_to_the_volume(machine, words, status):
    assert fetch(*words).returncode == status


@contextmanager
def service(machine):
    """It finds a record of 100 ranges."""
    record = machine.write(RECORD, b"".join(struct.pack("<Q", 16 * index << 16 | 8) for index in range(100)))
    settings = os.environ | {"PATH": str(machine.root / "bin")}
    with subprocess.Popen([disktool.path(), "serve"], env=settings, start_new_session=True) as running:
        try:
            yield running, record
        finally:
            os.killpg(running.pid, signal.SIGKILL)


def await_removal(record):
    deadline = time.monotonic() + 30
    while record.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def open_files(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        (child,) = children.read().split()
    return {os.path.realpath(f"/proc/{child}/fd/{number}") for number in os.listdir(f"/proc/{child}/fd")}


def test_the_refetch_waits_with_the_volume_closed_until_the_slow_drive_is_idle(machine):
    under_way = machine.write("sys/devices/block/vda/inflight", "1 0")
    with service(machine) as (running, record), record.open("rb") as kept:
        time.sleep(2.5)
        assert record.stat().st_size == 800
        assert str(machine.root / "dev/bcache0") not in open_files(running)
        under_way.write_text("0 0")
        await_removal(record)
        assert kept.read() == b""


@pytest.mark.parametrize(("file", "text"), [(ERRORS, "1"), (f"{BACKING}/cache_mode", "[writearound]"), (None, None)])
def test_the_refetch_ends_unread_after_an_error_a_new_mode_or_the_loss_of_the_cache(machine, file, text):
    with service(machine) as (_, record), record.open("rb") as kept:
        time.sleep(0.5)
        if file:
            machine.write(file, text)
        else:
            (machine.root / BACKING / "cache").unlink()
        await_removal(record)
        assert len(kept.read()) == 800
