"""When the resident service starts a refresh. It runs on a made-up machine, by a clock that the test sets."""

import os
import subprocess
import time

import pytest

from Support.fake_volume import running_volume, stat
from tiercache import process
from tiercache.system import disktool

MIB = 1 << 20
HOUR = 3600
# The clock is the size of one file, in seconds. Each wait adds a byte to another.
_CLOCK = """
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now) {
  struct stat file;
  stat(getenv("CLOCK"), &file);
  *now = (struct timespec){file.st_size, 0};
  return 0;
}
int poll(struct pollfd *sources, nfds_t count, int milliseconds) {
  int waits = open(getenv("WAITS"), O_WRONLY | O_APPEND);
  write(waits, ".", 1);
  close(waits);
  return usleep(2000);
}
"""


class Service:
    def __init__(self, machine):
        self.machine = machine
        self.clock, self.waits, self.calls = (machine.write(name, "") for name in ("clock", "waits", "calls"))
        self.read = self.written = 0

    def starts_refresh(self, seconds, *, read=0, written=0):
        """Whether it does so when that time has passed, with that traffic on the fast drive."""
        self.read, self.written = self.read + read, self.written + written
        self.machine.write("sys/devices/block/vdb/stat", stat(self.read, self.written))
        os.truncate(self.clock, self.clock.stat().st_size + seconds)
        waits, deadline = self.waits.stat().st_size, time.monotonic() + 60
        while self.waits.stat().st_size < waits + 2:
            assert time.monotonic() < deadline
            time.sleep(0.002)
        calls = self.calls.read_text()
        self.calls.write_text("")
        return "start tiercache-refresh.service" in calls

    def finish_refresh(self, pinned):
        self.machine.write("run/tiercache/refreshed/vdb", f"{pinned} {self.read} {self.written}\n")


@pytest.fixture
def service(tmp_path, monkeypatch):
    """Its cache has 32 MiB, and it has started the boot's refresh."""
    service = Service(running_volume(tmp_path / "root", monkeypatch))
    service.machine.write("run/tiercache/notes", "")
    service.machine.write("bin/systemctl", f'#!/bin/sh\necho "$@" >>{service.calls}\n').chmod(0o755)
    process.run(["cc", "-w", "-shared", "-fPIC", "-o", tmp_path / "clock.so", "-xc", "-"], input=_CLOCK)
    settings = {"LD_PRELOAD": tmp_path / "clock.so", "CLOCK": service.clock, "WAITS": service.waits}
    settings["PATH"] = service.machine.root / "bin"
    with subprocess.Popen([disktool.path(), "serve"], env=os.environ | settings) as running:
        try:
            assert [service.starts_refresh(seconds) for seconds in (0, 28, 2)] == [False, False, True]
            yield service
        finally:
            running.kill()


def test_admitted_traffic_starts_a_refresh_at_half_of_the_unpinned_space(service):
    service.finish_refresh(8 * MIB)
    assert not service.starts_refresh(2, written=11 * MIB)
    assert service.starts_refresh(2, written=MIB)
    assert not service.starts_refresh(2, written=MIB)
    # That refresh has failed, or was still busy with an earlier request.
    assert service.starts_refresh(2, written=MIB)
    service.finish_refresh(8 * MIB)
    assert not service.starts_refresh(2, written=11 * MIB)


def test_hits_age_the_pins_but_evict_nothing(service):
    service.finish_refresh(8 * MIB)
    assert not service.starts_refresh(2, read=100 * MIB, written=MIB)
    assert service.starts_refresh(2, written=MIB)


def test_without_pins_only_time_starts_a_refresh_and_never_on_an_idle_volume(service):
    service.finish_refresh(0)
    assert not service.starts_refresh(3 * HOUR, written=100 * MIB)
    assert not service.starts_refresh(9 * HOUR)
    assert service.starts_refresh(2, written=4096)
    assert not service.starts_refresh(2, written=4096)
