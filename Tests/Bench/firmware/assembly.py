"""Reconstruction on the host: time, bytes read and memory."""

import itertools
import tempfile
from pathlib import Path

from Bench.firmware import images, programs
from Bench.report import Plot, Report, Row
from Host.pairs import KIB, MIB

KEY_BYTES = 24
LARGE_REQUEST = 128 * KIB
# For each image. On a shared host it takes many to meet a quiet moment.
ROUNDS = (3000, 1000, 300, 200, 20)


def costs(name, figures):
    """The rows that are counts."""
    read = sum(figures["requests"])
    large = sum(size for size in figures["requests"] if size >= LARGE_REQUEST)
    memory = (figures["peak_memory"] - KEY_BYTES * figures["journal_keys"]) / MIB
    return [
        Row.at_most(1.1, f"Bytes read, {name}", "the live metadata", read / images.live_bytes(figures), "x"),
        Row(f"Bytes in requests of 128 KiB or more, {name}", "all bytes read", 100 * large / read, "%"),
        Row.at_most(16, f"Memory, {name}", "less the live journal's keys", memory, "MiB"),
    ]


def run():
    with tempfile.TemporaryDirectory() as folder:
        figures = {
            name: programs.time_assembly(images.generate(Path(folder), name), rounds)
            for name, rounds in zip(images.NAMES, ROUNDS, strict=True)
        }
    rows = [
        Row.at_most(5, f"Reconstruction, {name}", "memcpy", each["seconds"] / each["memcpy_seconds"], "x")
        for name, each in figures.items()
    ]
    rows += [
        Row.at_most(11, f"Time for {more}", fewer, figures[more]["seconds"] / figures[fewer]["seconds"], "x")
        for fewer, more in itertools.pairwise(images.SIZES)
    ]
    rows += [row for name, each in figures.items() for row in costs(name, each)]
    times = {
        label: [1000 * figures[name][field] for name in images.SIZES]
        for label, field in (("reconstruction", "seconds"), ("memcpy", "memcpy_seconds"))
    }
    extents = [figures[name]["leaf_keys"] for name in images.SIZES]
    plot = Plot("reconstruction-host", "Reconstruction on the host", "extents", "ms", extents, times, log="xy")
    return Report(rows, [plot], {name: {**each, "requests": len(each["requests"])} for name, each in figures.items()})
