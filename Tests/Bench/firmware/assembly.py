"""Reconstruction on the host: time, bytes read and memory."""

import itertools
import statistics
import tempfile
from pathlib import Path

from Bench.firmware import images, timing
from Bench.report import Plot, Report, Row
from Support.pairs import KIB, MIB

KEY_BYTES = 24
LARGE_REQUEST = 128 * KIB
# A shared host changes speed, so each ratio is taken within a short pass over all images, and is the passes' median.
PASSES = 25
ROUNDS = (100, 30, 4, 3, 2)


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


def _one_pass(pairs):
    return {
        name: timing.time_assembly(pair, rounds) for (name, pair), rounds in zip(pairs.items(), ROUNDS, strict=True)
    }


def run():
    with tempfile.TemporaryDirectory() as folder:
        pairs = {name: images.generate(Path(folder), name) for name in images.NAMES}
        passes = [_one_pass(pairs) for _ in range(PASSES)]

    def ratio(name, other, field):
        return statistics.median(each[name]["seconds"] / each[other][field] for each in passes)

    def medians(name):
        return {
            field: statistics.median(each[name][field] for each in passes) for field in ("seconds", "memcpy_seconds")
        }

    figures = {name: passes[0][name] | medians(name) for name in pairs}
    rows = [
        Row.at_most(5, f"Reconstruction, {name}", "memcpy", ratio(name, name, "memcpy_seconds"), "x") for name in pairs
    ]
    rows += [
        Row.at_most(11, f"Time for {more}", fewer, ratio(more, fewer, "seconds"), "x")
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
