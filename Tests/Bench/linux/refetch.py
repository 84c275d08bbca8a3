"""How much of a cache the service brings back after a power cut, and what that costs other work meanwhile."""

import time
from dataclasses import asdict, dataclass, replace
from statistics import median

from Bench.linux import fio, jobs, model, rig, stacks
from Bench.linux.model import LARGE_REQUEST, MIB, SMALL_REQUEST
from Bench.report import Report, Row
from Support import qmp

_RECORD = "/run/tiercache/refetch/$(basename $(readlink /dev/disk/backing))"
# Three quarters of the cache: one long run, scattered pieces, and scattered small ones.
# They are evenly spaced, because fio's random offsets differ from job to job.
_CONTENTS = [
    jobs.once("held", 12 * MIB),
    jobs.once("held", 100 * MIB, rw="read:288k", offset=20 * MIB, io_size=10 * MIB),
    jobs.once("held", 100 * MIB, SMALL_REQUEST, rw="read:196k", offset=120 * MIB, io_size=2 * MIB),
]
# The reviews' duty cycle of 20%. The re-fetch may start again in a pause, and the next burst then runs into it.
_BURSTS, _BURST_REQUESTS, _PAUSE_SECONDS = 6, 16, 8
STEADY, BURSTY = "steady random reads", "bursts of sequential reads"


@dataclass(frozen=True)
class Refetch:
    """Hits in percent, and each kind of other work's time during the re-fetch beside its time afterwards."""

    held: float
    back: float
    seconds: float
    slowdowns: dict[str, float]
    # Bytes that the re-fetch read during each.
    fetched: dict[str, int]


def _hit_percent(guest: rig.Rig) -> float:
    readings = fio.measure(guest, _CONTENTS)
    return sum(each.hit_percent * each.read for each in readings) / sum(each.read for each in readings)


def _other_work(guest: rig.Rig, offset: int) -> list[fio.Measurement]:
    """None of it is in the cache. The pauses do not count towards its time."""
    steady = jobs.timed("randread", SMALL_REQUEST, 1, 40 * MIB, offset=offset, runtime=30)
    bursty = {"rw": "read", "bs": LARGE_REQUEST, "offset": offset + 40 * MIB}
    bursty |= {"size": (_BURSTS * _BURST_REQUESTS - 1) * LARGE_REQUEST}
    bursty |= {"thinktime": f"{_PAUSE_SECONDS}s", "thinktime_blocks": _BURST_REQUESTS}
    first, second = fio.measure(guest, [fio.Job(STEADY, steady), fio.Job(BURSTY, bursty)])
    return [first, replace(second, seconds=second.seconds - (_BURSTS - 1) * _PAUSE_SECONDS)]


def _cut_power_and_start(guest: rig.Rig) -> None:
    """The start runs at the host's speed, because its time limit is not scaled."""
    # bcache lists the latest promotions on disk only after 30 seconds. In so small a cache they would be a large share.
    guest.shell("sleep 33")
    qmp.execute(guest.vm, "set-action", reboot="reset")
    qmp.execute(guest.vm, "system_reset")
    guest.finish("starting again")
    for command in guest.stack.commands(model.CACHE_SIZE, model.scaled_size(model.REAL_BACKING_SIZE), streams=True):
        if "tiercache-disk serve" in command:
            guest.slow_down(on=True)
        guest.shell(command)


def measure(stack: stacks.Stack) -> Refetch:
    """Fill the cache, cut the power, work now and then, and wait for the service to finish."""
    with rig.start(stack) as guest:
        fio.measure(guest, [replace(job, admitted=True) for job in _CONTENTS * 3])
        held = _hit_percent(guest)
        _cut_power_and_start(guest)
        started = time.monotonic()
        during = _other_work(guest, 300 * MIB)
        guest.shell(f"test -s {_RECORD}")
        guest.shell(f"while [ -e {_RECORD} ]; do sleep 2; done")
        seconds = time.monotonic() - started
        back = _hit_percent(guest)
        after = _other_work(guest, 400 * MIB)
    slowdowns = {work.name: 100 * (alone.rate / work.rate - 1) for work, alone in zip(during, after, strict=True)}
    return Refetch(held, back, seconds, slowdowns, {work.name: work.traffic.slow_read - work.read for work in during})


def run() -> Report:
    """Stock bcache and dm-cache go on trusting their contents, so they have nothing to fetch."""
    runs = rig.each(measure, [stacks.ours("writethrough")] * rig.RUNS)
    beside = f"{median(each.held for each in runs):.0f}% before; {median(each.seconds for each in runs):.0f} s"
    rows = [Row.at_least(90, "Back in the cache after a power cut", beside, median(each.back for each in runs), "%")]
    for name in (STEADY, BURSTY):
        slowdown = median(each.slowdowns[name] for each in runs)
        rows.append(Row.at_most(5, f"Time added to {name} meanwhile", "the same work afterwards", slowdown, "%"))
    return Report(rows, details={"runs": list(map(asdict, runs))})
