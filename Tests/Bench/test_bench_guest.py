"""The shipped tuning under the real kernel, by QEMU's counters."""

import dataclasses

import pytest

from Bench.linux import fio, jobs, launch, model, pinning, pins, rig, stacks, stripes, working_set
from Bench.linux.model import LARGE_REQUEST, MIB

OURS = stacks.ours("writethrough")


def test_the_tuning_caches_random_reads_and_lets_a_stream_pass():
    stream = {"rw": "write", "bs": LARGE_REQUEST, "offset": 64 * MIB, "size": 8 * MIB}
    read = jobs.once("read", MIB, model.SMALL_REQUEST)
    # One job goes through the throttle and the delay.
    todo = [read, read, fio.Job("stream", stream, timed=False), dataclasses.replace(read, timed=True)]
    # The service would steer, and read the drives, at moments of its own.
    with rig.start(dataclasses.replace(OURS, served=False)) as guest:
        cold, _, written, warm = fio.measure(guest, todo)
        guest.shell(f"echo 0 >/sys/block/bcache0/{stacks.CUTOFF}")
        [without_cutoff] = fio.measure(guest, [todo[2]])
    assert (cold.read, written.written, written.traffic.slow_written) == (MIB, 8 * MIB, 8 * MIB)
    assert cold.hit_percent < 5
    assert warm.hit_percent >= 99
    assert written.traffic.fast_written < MIB < without_cutoff.traffic.fast_written


@pytest.mark.soak
def test_a_second_launch_comes_from_the_fast_drive():
    first, second = launch.measure(OURS, 2)
    assert first.hit_percent < 10
    assert second.hit_percent >= 99


@pytest.mark.soak
def test_a_working_set_of_most_of_the_cache_fits():
    assert working_set.measure(OURS) >= 99


@pytest.mark.soak
def test_the_service_keeps_pins_that_stock_bcache_loses():
    with pinning.tree(pins.FILES) as tree:
        ours, stock = rig.each(lambda stack: pins.measure(stack, tree), [OURS, stacks.stock("writethrough")])
    assert stock.before > 90
    assert stock.after < 10
    assert ours.after >= 99


@pytest.mark.soak
def test_a_stream_of_a_pinned_file_uses_both_drives():
    with pinning.tree(stripes.FILES) as tree:
        rates = stripes.measure(OURS, tree, (stripes.DEEP,))
    assert rates[stripes.DEEP] > 1.5 * model.FAST.slowed().read.bytes_per_second
