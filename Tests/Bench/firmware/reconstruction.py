"""Reconstruction in QEMU, beside Linux registering the same images."""

import re
import tempfile
from pathlib import Path

from Bench.firmware import images
from Bench.report import Plot, Report, Row
from Support import programs, qemu_trace, uefi_shell
from Support.guest import Guest
from tiercache.dev.vm import Drive, Machine, module, new_image

ROUNDS = 5
MEMORY_MIB = 2048
JOURNAL_BUCKETS = 256

# TCG emulates PCLMULQDQ with a loop over 64 bits, which is slower than the table. Linux always uses a table.
CPUS = {"CRC by table": "Nehalem,+rdrand", "CRC by PCLMULQDQ": Machine.cpu}
LINUX = "Linux"

# The backing comes first, in a mode in which nothing that follows changes the cache.
SCRIPT = """
echo /dev/disk/backing >/sys/fs/bcache/register
backing=/sys/block/$(basename "$(readlink /dev/disk/backing)")/bcache
echo none >"$backing/cache_mode"
echo 0 >"$backing/writeback_running"
echo mark: before >/dev/kmsg
echo /dev/disk/cache >/sys/fs/bcache/register
echo mark: after >/dev/kmsg
test -e "$backing/cache"
dmesg | grep '] mark:'
copy-ranges /dev/bcache0 /dev/disk/reading </ranges
"""


def linux_seconds(pair):
    """Also checks that Linux and the library read the same bytes, without which the images would prove nothing."""
    reading = Drive("reading", new_image(pair.reading, pair.backing.stat().st_size), "virtio")
    machine = Machine([*module(pair.cache, pair.backing, snapshot=True), reading], memory_mib=MEMORY_MIB)
    guest = Guest(SCRIPT, programs=[programs.copy_ranges()], files={"/ranges": pair.range_lines})
    start, end = re.findall(r"([\d.]+)\] mark:", guest.run(machine, time_limit=3600).output)
    figures = pair.compare()
    assert (figures["verdict"], figures["wrong"]) == ("cached", 0) and figures["sectors"] > 0, figures
    return float(end) - float(start)


def firmware_seconds(pair, **settings):
    machine = Machine(module(pair.cache, pair.backing, snapshot=True), memory_mib=MEMORY_MIB, **settings)
    with uefi_shell.start(machine) as shell:
        return int(re.search(r"only in cache, (\d+) ms", shell.vm.output)[1]) / 1000


def ring_seconds(pair):
    """The time that firmware takes to read the first entry of each journal bucket, whatever the cache holds."""
    trace = pair.cache.with_suffix(".trace")
    firmware_seconds(pair, extra_args=qemu_trace.arguments(trace, "pci_nvme_read"))
    times = [event.time for event in qemu_trace.read(trace) if " count 512 " in event.text]
    return times[JOURNAL_BUCKETS - 1] - times[0]


def _round(pair):
    return {name: firmware_seconds(pair, cpu=cpu) for name, cpu in CPUS.items()} | {LINUX: linux_seconds(pair)}


def run():
    seconds = {who: [] for who in (*CPUS, LINUX)}
    with tempfile.TemporaryDirectory() as folder:
        pairs = [images.generate(Path(folder), name) for name in images.WITH_LINUX]
        for name, pair in zip(images.WITH_LINUX, pairs, strict=True):
            rounds = [_round(pair) for _ in range(ROUNDS if name in images.SIZES else 2)]
            for who, best in seconds.items():
                best.append(min(each[who] for each in rounds))
        ring = min(ring_seconds(pairs[0]) for _ in range(3))
    rows = [
        Row.at_least(3, f"Speed of reconstruction, {name}, {cpu}", "Linux registering it", linux / ours, "x")
        for cpu in CPUS
        for name, ours, linux in zip(images.WITH_LINUX, seconds[cpu], seconds[LINUX], strict=True)
    ]
    rows.append(Row("Reading the first entry of each journal bucket", "", 1000 * ring, "ms"))
    labels = ["10 thousand", "100 thousand", "1 million", "1 million, full journal"]
    series = {who if who == LINUX else f"firmware, {who}": times for who, times in seconds.items()}
    plot = Plot("reconstruction-qemu", "Reconstruction in QEMU", "extents", "seconds", labels, series, "bars", "y")
    return Report(rows, [plot], {"images": images.WITH_LINUX, "seconds": seconds})
