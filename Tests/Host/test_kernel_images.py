"""The library against Linux, on images that Linux wrote and that lost power under load."""

import pytest

from Support import kernel_images, linux
from Support.pairs import KIB, MIB

# What makes each image worth having, in the library's own figures.
PROPERTIES = {
    "512": lambda f: f["block_size"] == 512 and f["journal_wrapped"] and f["stale_pointers"],
    "4096": lambda f: f["cache_block_size"] == 4096 and f["journal_wrapped"] and f["stale_pointers"],
    "cache-512-backing-4096": lambda f: f["block_size"] == 4096 and f["dirty_bytes"],
    "cache-4096-backing-512": lambda f: f["block_size"] == 4096 and f["dirty_bytes"],
    "small-cache-blocks": lambda f: (f["cache_block_size"], f["block_size"]) == (512, 4096) and f["dirty_bytes"],
    "three-levels": lambda f: f["levels"] == 3,
    "odd-offset": lambda f: f["data_offset"] == 1001 * 512 and f["dirty_bytes"],
    # Linux caches nothing here, as no request is aligned on the backing.
    "odd-offset-4096": lambda f: f["data_offset"] % f["block_size"] != 0,
    "writethrough": lambda f: f["leaf_keys"] and not f["dirty_bytes"],
    "default-buckets": lambda f: f["bucket_size"] == 512 * KIB and f["dirty_bytes"],
    "large-buckets": lambda f: (f["cache_version"], f["bucket_size"]) == (5, 32 * MIB) and f["dirty_bytes"],
    "reattached": lambda f: f["inode"] == 1 and f["dirty_bytes"],
    "shared": lambda f: f["inode"] == 0 and f["dirty_bytes"],
    # The flash-only volume lies between the two.
    "shared-second": lambda f: f["inode"] == 2 and f["dirty_bytes"],
}
KERNELS = [None, pytest.param("6.12", marks=pytest.mark.soak)]
CHANGED = ["512", "4096", "small-cache-blocks", "odd-offset", "reattached", "shared-second"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", kernel_images.NAMES)
def test_reads_what_linux_reads(name, kernel):
    pair = kernel_images.get(name, kernel)
    figures = pair.compare()
    assert (figures["verdict"], figures["wrong"]) == ("cached", 0)
    assert figures["sectors"] * 512 == pair.reading.stat().st_size
    assert PROPERTIES[name](figures), figures


@pytest.mark.parametrize("step", ["replay", "generations"])
@pytest.mark.parametrize("name", kernel_images.NEEDING_EVERY_STEP)
def test_reads_wrongly_without(name, step):
    assert kernel_images.get(name).compare()[f"wrong_without_{step}"] > 0


def test_the_comparison_notices_one_wrong_byte(tmp_path):
    pair = kernel_images.get("512").copy(tmp_path)
    data = bytearray(pair.reading.read_bytes())
    data[-1] ^= 1
    pair.reading.write_bytes(data)
    assert pair.compare()["wrong"] == 1


@pytest.mark.parametrize("kernel", KERNELS)
def test_linux_reads_our_writes_and_detaches(tmp_path, kernel):
    written = [kernel_images.get(name).copy(tmp_path, f"written-{name}") for name in CHANGED]
    for seed, pair in enumerate(written):
        figures = pair.write(seed, 200)
        assert min(figures["over_uncached"], figures["over_clean"], figures["over_dirty"]) > 0
        assert pair.compare()["wrong"] == 0
    detached = [pair.copy(tmp_path, f"detached-{name}") for name, pair in zip(CHANGED, written, strict=True)]
    for pair in detached:
        assert pair.detach()["verdict"] == "uncached"

    outcomes = linux.read(written + detached, kernel)

    for pair, other, outcome, without in zip(written, detached, outcomes, outcomes[len(written) :], strict=False):
        linux.assert_agreement(pair, outcome)
        # The old cache is still there, and must not count. What Linux read is what the volume held before.
        linux.assert_agreement(other, without, "uncached")
        other.reading.replace(pair.reading)
        figures = pair.compare()
        assert (figures["wrong"], figures["evicted"]) == (0, [])
