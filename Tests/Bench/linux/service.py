"""What the resident service costs under a load that makes it switch, and when the volume is idle."""

import time
from dataclasses import asdict, dataclass
from statistics import median

from Bench.linux import fio, jobs, model, rig, stacks
from Bench.report import Report, Row

# Longer than the time between two of its surveys.
_IDLE_SECONDS = 65
_PROCESS = "/proc/$(cat /run/service)"


@dataclass(frozen=True)
class Cost:
    """The CPU is the emulated one."""

    cpu_percent: float
    peak_mib: float
    idle_requests: int
    idle_wakes_per_second: float


def _used(guest: rig.Rig) -> tuple[float, float, int]:
    """The guest's clock, the service's seconds on the CPU, and how often it has slept."""
    words = guest.shell(f"cat /proc/uptime {_PROCESS}/schedstat; grep ^voluntary {_PROCESS}/status").split()
    return float(words[0]), int(words[2]) / 1e9, int(words[-1])


def measure(stack: stacks.Stack) -> Cost:
    """Bursts of heavy writes, deep reads, and then nothing."""
    bursts = {"runtime": 60, "thinktime": "4s", "thinktime_blocks": 1000}
    todo = [
        fio.Job("writes", jobs.timed("randwrite", model.SMALL_REQUEST, 4, jobs.SUSTAINED_SPAN, **bursts)),
        fio.Job("reads", jobs.timed("randread", model.SMALL_REQUEST, 32, jobs.SUSTAINED_SPAN, runtime=30)),
    ]
    with rig.start(stack) as guest:
        start, cpu_before, _ = _used(guest)
        fio.measure(guest, todo)
        end, cpu, _ = _used(guest)
        # The first survey after a write reads the superblock, and bcache writes its journal late.
        guest.slow_down(on=False)
        guest.shell("sleep 5; dd of=/dev/volume count=0 conv=fsync,notrunc status=none; touch /dev/event; sleep 35")
        _, _, sleeps_before = _used(guest)
        before = guest.traffic()
        time.sleep(_IDLE_SECONDS)
        idle, sleeps = guest.traffic() - before, _used(guest)[2]
        peak = int(guest.shell(f"grep VmHWM {_PROCESS}/status").split()[1]) / 1024
    requests = idle.fast_reads + idle.fast_writes + idle.slow_reads + idle.slow_writes
    return Cost(100 * (cpu - cpu_before) / (end - start), peak, requests, (sleeps - sleeps_before) / _IDLE_SECONDS)


def run() -> Report:
    """Measure."""
    [runs] = rig.repeated(measure, [stacks.ours("writethrough")], seconds_apart=100).values()
    cost = {name: median(getattr(each, name) for each in runs) for name in vars(runs[0])}
    rows = [
        Row.at_most(1, "The service's CPU time under load", "one emulated core", cost["cpu_percent"], "%"),
        Row.at_most(8, "Its peak resident memory", "", cost["peak_mib"], "MiB"),
        Row.at_most(0, "Requests to either drive when idle", f"{_IDLE_SECONDS} s", cost["idle_requests"], ""),
        Row("Its wake-ups when idle", "a second", cost["idle_wakes_per_second"], ""),
    ]
    return Report(rows, details={"runs": list(map(asdict, runs))})
