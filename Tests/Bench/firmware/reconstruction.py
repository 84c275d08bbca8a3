"""Reconstruction in QEMU, beside Linux registering the same images."""

import re
import tempfile
from pathlib import Path

from Bench.firmware import images
from Bench.report import Plot, Report, Row
from Host import programs
from Support import uefi_shell
from tiercache.vm import Drive, Machine, module, new_image
from tiercache.vm.guest import Guest

ROUNDS = 2
MEMORY_MIB = 2048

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


def firmware_seconds(pair):
    with uefi_shell.start(Machine(module(pair.cache, pair.backing, snapshot=True), memory_mib=MEMORY_MIB)) as shell:
        return int(re.search(r"only in cache, (\d+) ms", shell.vm.output)[1]) / 1000


def run():
    seconds = {"firmware": [], "Linux": []}
    with tempfile.TemporaryDirectory() as folder:
        for name in images.WITH_LINUX:
            pair = images.generate(Path(folder), name)
            rounds = range(ROUNDS if name in images.SIZES else 1)
            seconds["firmware"].append(min(firmware_seconds(pair) for _ in rounds))
            seconds["Linux"].append(min(linux_seconds(pair) for _ in rounds))
    rows = [
        Row.at_least(3, f"Speed of reconstruction, {name}", "Linux registering it", linux / ours, "x")
        for name, ours, linux in zip(images.WITH_LINUX, seconds["firmware"], seconds["Linux"], strict=True)
    ]
    labels = ["10 thousand", "100 thousand", "1 million", "1 million, full journal"]
    plot = Plot("reconstruction-qemu", "Reconstruction in QEMU", "extents", "seconds", labels, seconds, "bars", "y")
    return Report(rows, [plot], {"images": images.WITH_LINUX, "seconds": seconds})
