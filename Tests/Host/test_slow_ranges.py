"""The driver's bounded list of what the loader read from the slow drive."""

import json
import random
import re

import pytest

from Support import programs
from tiercache import process

LIMIT = 256


@pytest.fixture(scope="module")
def add():
    driver = programs.ROOT / "TierCachePkg/TierCacheDxe"
    sources = [programs.HOST / "Tools/AddRanges.c", driver / "SlowRanges.c"]
    objects = programs.compile_objects(sources, programs.SANITIZE, [driver, programs.ROOT / "TierCachePkg/Include"])
    program = programs.link("add-ranges", objects, programs.SANITIZE)
    return lambda reads: json.loads(process.run([program, *(str(edge) for read in reads for edge in read)]).stdout)


@pytest.mark.parametrize("seed", range(10))
def test_the_list_is_the_union_of_the_reads(add, seed):
    generator = random.Random(seed)
    reads = [(start, start + generator.randint(1, 40)) for start in generator.choices(range(4000), k=200)]
    painted = bytearray(4040)
    for start, end in reads:
        painted[start:end] = b"x" * (end - start)
    assert add(reads) == [False, [list(run.span()) for run in re.finditer(b"x+", painted)]]


@pytest.mark.parametrize("place", [0, 99, 101, LIMIT])
def test_a_full_list_gives_up_its_smallest_range(add, place):
    ranges = [[100 * index + 10, 100 * index + (11 if index == 100 else 50)] for index in range(LIMIT)]
    assert add(ranges) == [False, ranges]
    new = [100 * place, 100 * place + 5]
    assert add([*ranges, new]) == [True, sorted([*ranges[:100], *ranges[101:], new])]
