"""The firmware benchmarks' figures that are counts."""

import pytest

from Bench.firmware import assembly, boot, images, timing


@pytest.mark.parametrize("name", images.NAMES)
def test_assembly_stays_within_its_reads_and_memory(tmp_path, name):
    figures = timing.time_assembly(images.generate(tmp_path, name), 0)
    read, large, memory = assembly.costs(name, figures)
    assert read.met and memory.met, (read, memory)
    assert large.value > 85


def test_another_disk_costs_one_small_read(tmp_path):
    assert boot.cost_per_device(tmp_path) == (1, 4096)
