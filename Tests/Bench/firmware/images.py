"""The pairs that reconstruction is measured on: sparse files with the geometry of a 512 GB Optane H10."""

import dataclasses
import math

from Support.pairs import KIB, Pair

BUCKET = 512 * KIB
BUCKETS = 29_260_513_280 // BUCKET

# A third of each leaf's keys are in later sets, and half of all keys are dirty.
_USUAL = {"later_sets": 2, "entries": 100, "entry_keys": 10}
_SETTINGS = {
    "10 thousand extents": {"extents": 6_667, **_USUAL},
    "100 thousand extents": {"extents": 66_667, **_USUAL},
    "1 million extents": {"extents": 666_667, **_USUAL},
    # Linux keeps at most 20,000 entries live.
    "1 million extents and a full journal": {"extents": 666_667, **_USUAL, "entries": 20_000},
    "1 million extents and 128 MiB of journal": {"extents": 666_667, "later_sets": 2, "full_journal": 1},
}
NAMES = tuple(_SETTINGS)
SIZES = NAMES[:3]
# Under emulation Linux takes over ten minutes to replay the last.
WITH_LINUX = NAMES[:-1]


def generate(folder, name):
    """Its ranges are about 300 extents that were given data, each with the sectors around it."""
    pair = Pair.at(folder, f"pair{NAMES.index(name)}")
    settings = _SETTINGS[name]
    stamped = pair.generate(**settings, stamp_every=settings["extents"] // 200 if name in WITH_LINUX else 20_000)
    ranges = tuple((max(offset - 4 * KIB, 0), length + 8 * KIB) for offset, length, _, _ in stamped)
    return dataclasses.replace(pair, ranges=ranges)


def live_bytes(figures):
    """The live metadata in whole buckets: nodes, journal entries, generations and the UUID table."""
    entries = figures["journal_entries"]
    entry = math.ceil((240 + 24 * figures["journal_keys"] / entries) / 512) * 512
    return BUCKET * (figures["nodes"] + math.ceil(entries * entry / BUCKET) + math.ceil(BUCKETS * 3 / BUCKET) + 1)
