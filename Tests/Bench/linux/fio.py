"""Run fio jobs on a rig. One fio process runs them all, because it is slow to start under emulation."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from Bench.linux.rig import Rig, Traffic
from tiercache.errors import TierCacheError

# With randrepeat, fio would ignore the seed of a job's offsets.
_COMMON = "[global] ioengine=libaio direct=1 randrepeat=0 invalidate=0 disk_util=0 clocksource=clock_gettime"
# Columns of fio's terse output, version 3.
_READ_KIB, _READ_MS, _WRITTEN_KIB, _WRITTEN_MS = 5, 8, 46, 49


@dataclass(frozen=True)
class Job:
    """fio's options for one job, and optionally for one that runs `beside` it."""

    name: str
    options: Mapping[str, object]
    beside: Mapping[str, object] | None = None
    # Otherwise it runs at the host's speed: it only prepares or counts.
    timed: bool = True
    idle_before: float = 0
    # At the host's speed the service would steer by the emulated CPU, so a job that must fill the cache holds it.
    admitted: bool = False
    # Wait for earlier jobs' dirty data to be written back.
    clean_before: bool = False


@dataclass(frozen=True)
class Measurement:
    """What a job moved, in bytes."""

    name: str
    read: int
    written: int
    seconds: float
    traffic: Traffic
    # Only for a job that reads and does not write.
    hit_percent: float | None
    # Seconds by which the guest's clock outran the host's.
    clock_error: float = 0

    @property
    def rate(self) -> float:
        """Bytes a second."""
        return (self.read + self.written) / self.seconds


@dataclass(frozen=True)
class _Moment:
    guest_clock: float
    host_clock: float
    traffic: Traffic


def _words(index: int, job: Job) -> list[str]:
    def section(options: Mapping[str, object]) -> list[str]:
        options = {"filename": "/dev/volume", "randseed": index + 1, **options}
        return [f"[job{index}]", *(f"{key}={value}" for key, value in options.items())]

    before = f"sleep {job.idle_before} && /pause before" if job.idle_before else "/pause before"
    before += " admitted" if job.admitted else " clean" if job.clean_before else ""
    words = [*section(job.options), "stonewall", "group_reporting"]
    words += [f"exec_prerun={before}", "exec_postrun=/pause after"]
    return words + ([*section(job.beside), "group_reporting"] if job.beside else [])


def _append(rig: Rig, lines: Sequence[str]) -> None:
    rig.shell("printf '%s\\n' " + " ".join(f"'{line}'" for line in lines) + " >>/tmp/jobs")


def _pause(rig: Rig, timed: bool) -> _Moment:
    match = rig.vm.expect(r"pause: (\S+)\n", fail=r"rig: status \d+\n")
    rig.slow_down(on=timed)
    traffic = rig.traffic()
    rig.vm.send("\n")
    return _Moment(float(match[1]), time.monotonic(), traffic)


def measure(rig: Rig, jobs: Sequence[Job]) -> list[Measurement]:
    """Run the jobs in turn."""
    rig.shell("cd /tmp && rm -f jobs")
    _append(rig, _COMMON.split())
    for index, job in enumerate(jobs):
        _append(rig, _words(index, job))
    rig.vm.send("fio --output-format=terse --eta=never --output=/tmp/results /tmp/jobs </dev/null\n")
    pauses = [(_pause(rig, job.timed), _pause(rig, job.timed)) for job in jobs]
    rig.finish("fio")
    lines = rig.shell(f"grep '^3;' /tmp/results | cut -d';' -f1-{_WRITTEN_MS + 1}").splitlines()
    results = [line.split(";") for line in lines if line.startswith("3;")]
    if len(results) != len(jobs):
        raise TierCacheError(f"fio reported {len(results)} of {len(jobs)} jobs.")
    measurements = []
    for job, fields, (before, after) in zip(jobs, results, pauses, strict=True):
        read, written = int(fields[_READ_KIB]) * 1024, int(fields[_WRITTEN_KIB]) * 1024
        seconds = max(int(fields[_READ_MS]), int(fields[_WRITTEN_MS])) / 1000
        traffic = after.traffic - before.traffic
        clock_error = (after.guest_clock - before.guest_clock) - (after.host_clock - before.host_clock)
        hits = None if written else rig.hit_percent(traffic, read)
        measurements.append(Measurement(job.name, read, written, seconds, traffic, hits, clock_error))
    return measurements
