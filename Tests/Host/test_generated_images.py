"""Linux opens the generator's images and agrees with the library on them, and refuses those that the library does."""

import dataclasses

import pytest

from Support import linux
from Support.pairs import ENTRY, GENERATIONS, INNER_SET, LEAF_SET, MIB, SMALL, Pair

REFUSED = {
    "journal-hole": {"corrupt_kind": ENTRY, "corrupt_index": 2, "entries": 40},
    "bad-generations": {"corrupt_kind": GENERATIONS},
    "bad-node": {"corrupt_kind": LEAF_SET, "corrupt_index": 3},
    "bad-block-size": {"cache_block": 4096, "backing_block": 512},
}


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


# Not 6.12, which blocks for good while it replays the journal of seed 52.
@pytest.mark.parametrize(("kernel", "seeds"), [(None, range(12)), soak("6.1", range(12, 52))])
def test_random_images(tmp_path, kernel, seeds):
    pairs = [Pair.at(tmp_path, str(seed)) for seed in seeds]
    for seed, pair in zip(seeds, pairs, strict=True):
        pair.generate(random=seed)
    results = [linux.assert_agreement(*both) for both in zip(pairs, linux.read(pairs, kernel), strict=True)]
    # Clean copies differ from the backing here, so that a key that Linux passed over would show as an eviction.
    assert not any(figures["evicted"] for figures in results)
    for figure in ("wrong_without_replay", "wrong_without_generations", "inode", "journal_wrapped"):
        assert any(figures[figure] for figures in results), figure


def test_both_refuse_damage(tmp_path):
    cases = [*REFUSED.items(), ("bad-node", {"corrupt_kind": INNER_SET}), ("ok", {})]
    pairs = [Pair.at(tmp_path, str(index)) for index in range(len(cases))]
    for pair, (_, settings) in zip(pairs, cases, strict=True):
        pair.generate(**SMALL | settings)
    for pair, (cause, _), outcome in zip(pairs, cases, linux.read(pairs), strict=True):
        assert (pair.compare()["cause"], outcome.how) == (cause, "cached" if cause == "ok" else "refused"), outcome.log


def test_an_h10_with_a_full_journal(tmp_path):
    settings = {"extents": 100_000, "journal_buckets": 5}
    pair = Pair.at(tmp_path)
    extents = pair.generate(full_journal=1, stamp_every=settings["extents"] // 200, **settings)
    ranges = tuple((max(0, offset - 4096), length + 8192) for offset, length, _, _ in extents)
    pair = dataclasses.replace(pair, ranges=ranges)
    figures = linux.assert_agreement(pair, *linux.read([pair]))
    assert figures["leaf_keys"] == settings["extents"]
    assert figures["wrong_without_replay"] > 0


@pytest.mark.soak
def test_a_journal_past_the_memory_limit_is_refused(tmp_path):
    pair = Pair.at(tmp_path)
    pair.generate(bucket_size=8 * MIB, extent_size=512, entries=35_000, entry_keys=1355)
    figures = pair.compare()
    pair.cache.unlink()
    assert (figures["verdict"], figures["cause"]) == ("unsupported", "past-limit")
    assert 1000 * MIB < figures["peak_memory"] <= 1024 * MIB
