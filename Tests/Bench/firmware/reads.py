"""Reads through the volume's Block IO, beside the member's own."""

import re
import statistics
import tempfile
from pathlib import Path

from Bench.report import Report, Row
from Support import uefi_applications, uefi_shell
from Support.pairs import KIB, MIB, Pair
from tiercache.dev.vm import module

SPAN = 64 * MIB
DATA_OFFSET = 8 * KIB
# The ratios differ a little from one QEMU process to the next.
BOOTS = 5
TARGETS = {640 * KIB: 0.95, 4 * KIB: 0.90}

# One volume is wholly in the cache, in 16,384 extents that lie in order; the other has next to nothing there.
CASES = {
    "cache": {
        "backing_size": SPAN + DATA_OFFSET,
        "extents": SPAN // (4 * KIB),
        "leaf_keys": 4096,
        "dirty_percent": 100,
        "stamp_every": 1,
    },
    "backing": {"extents": 10_000},
}


def speed(shell, member, offset, size):
    """The median over the rounds of the volume's speed as a share of the member's, on the same bytes."""
    output = shell.run(f"TimeReads.efi {member.stat().st_size // 512} {offset} {size} {SPAN}")
    rounds = re.findall(r"round: (\d+) (\d+)", output)
    return statistics.median(int(direct) / int(volume) for volume, direct in rounds)


def cache_offset(extents):
    """Where the cache holds the span. A gap would make some reads several requests."""
    first = extents[0][2]
    assert [extent[:3] for extent in extents] == [(at, 4 * KIB, first + at) for at in range(0, SPAN, 4 * KIB)]
    return first


def speeds(pair, member, offset):
    """For each size, from one boot."""
    application = uefi_applications.folder() / "TimeReads.efi"
    with uefi_shell.start(module(pair.cache, pair.backing), [application]) as shell:
        return {size: speed(shell, getattr(pair, member), offset, size) for size in TARGETS}


def run():
    rows, details = [], {}
    for member, settings in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            pair = Pair.at(Path(folder))
            extents = pair.generate(**settings)
            offset = cache_offset(extents) if member == "cache" else DATA_OFFSET
            boots = details[member] = [speeds(pair, member, offset) for _ in range(BOOTS)]
        for size, target in TARGETS.items():
            what = f"Speed of {size // KIB} KiB reads from the {member}"
            rows.append(
                Row.at_least(target, what, "its own Block IO", statistics.median(each[size] for each in boots), "x")
            )
    return Report(rows, details=details)
