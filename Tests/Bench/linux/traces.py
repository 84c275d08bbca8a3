"""Record the drives' counters under the real service, for the policy's tests on the host.

python -m Bench.linux.traces [NAME...] writes Tests/Host/Traces/NAME.txt again.
"""

import sys
from collections.abc import Sequence

from Bench.linux import fio, jobs, rig, stacks
from Bench.linux.fio import Job
from Bench.linux.model import SMALL_REQUEST
from tiercache import paths

FOLDER = paths.source_root() / "Tests/Host/Traces"

# No program starts between two samples, which would be too slow under emulation.
_RECORDER = (
    "fast=$(basename $(readlink /dev/disk/cache)); slow=$(basename $(readlink /dev/disk/backing)); mkfifo /run/nap;"
    " (set +e; while :; do read -r now _ </proc/uptime; read -r one </sys/block/$fast/stat;"
    " read -r other </sys/block/$slow/stat; read -r word </run/tiercache/steering/$slow;"
    " echo $now $one $other $word; read -t 0.09 _ <>/run/nap; done >/run/trace) & recorder=$!"
)
# Of the 17 columns of each drive's "stat": requests, sectors and milliseconds of reads, and then of writes.
_COLUMNS = (0, 2, 3, 4, 6, 7)
_IN_FLIGHT, _STAT_WIDTH = 8, 17


def record(guest: rig.Rig, todo: Sequence[Job]) -> tuple[list[fio.Measurement], list[list[str]]]:
    """Run jobs. A sample has the milliseconds, each drive's counters, the fast one's requests in flight, the stance."""
    guest.shell(_RECORDER)
    measurements = fio.measure(guest, todo)
    samples = []
    for line in guest.shell("kill $recorder; rm /run/nap; cat /run/trace").splitlines():
        if len(words := line.split()) == 2 * _STAT_WIDTH + 2:
            fast, slow = words[1 : 1 + _STAT_WIDTH], words[1 + _STAT_WIDTH :]
            counters = [drive[column] for drive in (fast, slow) for column in _COLUMNS]
            samples.append([str(round(float(words[0]) * 1000)), *counters, fast[_IN_FLIGHT], words[-1]])
    return measurements, samples


def _scenarios() -> dict[str, tuple[list[Job], Job]]:
    """What prepares each, and what is recorded."""

    def random(rw: str, depth: int, **more: object) -> Job:
        return Job(rw, jobs.timed(rw, SMALL_REQUEST, depth, jobs.SUSTAINED_SPAN, **more))

    # In the order that filled the cache, every read would miss.
    wide = jobs.timed("randread", jobs.PROMOTED_REQUEST, 32, jobs.SUSTAINED_SPAN, randseed=2)
    return {
        "shallow-writes": ([], random("randwrite", 1)),
        "deep-writes": ([], random("randwrite", 4)),
        "paced-writes": ([], random("randwrite", 4, rate_iops=20)),
        "cold-reads": ([], random("randread", 32)),
        "wide-reads": ([jobs.prepare(jobs.SUSTAINED_SPAN)], Job("wide", wide)),
    }


def main(names: Sequence[str]) -> None:
    """Each on a guest of its own."""
    FOLDER.mkdir(exist_ok=True)
    scenarios = _scenarios()
    for name in names or scenarios:
        before, job = scenarios[name]
        with rig.start(stacks.ours("writethrough")) as guest:
            if before:
                fio.measure(guest, before)
            _, samples = record(guest, [job])
        (FOLDER / f"{name}.txt").write_text("".join(" ".join(sample[:-1]) + "\n" for sample in samples))


if __name__ == "__main__":
    main(sys.argv[1:])
