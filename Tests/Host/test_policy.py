"""The steering policy, on counters that were recorded under Linux, and in a loop with made-up drives of real speed."""

import random
import subprocess
from dataclasses import dataclass

import pytest

from Bench.linux import model
from Bench.linux.model import Half, Speed
from Support import programs

TRACES = sorted((programs.HOST / "Traces").glob("*.txt"))
MODEL_SECTORS = model.CACHE_SIZE // 512
TIMES, SECTORS, REQUESTS = (0, 3, 6, 9, 12), (2, 5, 8, 11), (1, 4, 7, 10)
TICK = 0.1


@pytest.fixture(scope="module")
def program():
    sources = [programs.HOST / "Tools/ReplayPolicy.c", programs.DISK_TOOL / "Service/Policy.c"]
    objects = programs.compile_objects(sources, programs.SANITIZE, [programs.DISK_TOOL / "Service/Policy.h"])
    return programs.link("replay-policy", objects, programs.SANITIZE)


def recorded(name):
    return [list(map(int, line.split())) for line in (programs.HOST / f"Traces/{name}.txt").read_text().splitlines()]


def replay(program, samples, cache_sectors=MODEL_SECTORS):
    text = "".join(" ".join(map(str, sample)) + "\n" for sample in samples)
    return subprocess.check_output([program, str(cache_sectors)], input=text, text=True).split()


def changed(samples, columns, change):
    return [[change(value) if index in columns else value for index, value in enumerate(each)] for each in samples]


@pytest.mark.parametrize("name", ["shallow-writes", "paced-writes", "cold-reads"])
def test_a_load_that_the_fast_drive_does_not_hold_up_is_admitted(program, name):
    samples = recorded(name)
    assert samples[-1][5] - samples[0][5] > MODEL_SECTORS / 100
    assert set(replay(program, samples)) == {"admit"}


@pytest.mark.parametrize(("name", "choice", "seconds"), [("deep-writes", "writes", 0.7), ("wide-reads", "reads", 4)])
def test_a_load_that_it_does_hold_up_soon_passes_by(program, name, choice, seconds):
    samples = recorded(name)
    choices = replay(program, samples)
    start = next(each[0] for each in samples if each[4] > samples[0][4])
    first = choices.index(choice)
    assert samples[first][0] - start <= 1000 * seconds
    assert set(choices[first : first + 25]) == {choice}


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: trace.stem)
def test_no_rate_latency_or_size_matters_by_itself(program, trace):
    samples = recorded(trace.stem)
    choices = replay(program, samples)
    assert replay(program, changed(samples, TIMES, lambda value: value * 64)) == choices
    assert (
        replay(program, changed(samples, SECTORS + REQUESTS, lambda value: value * 1024), MODEL_SECTORS * 1024)
        == choices
    )


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: trace.stem)
def test_times_may_wrap(program, trace):
    samples = recorded(trace.stem)
    wrapped = samples
    for column in TIMES[1:]:
        shift = 2**32 - (samples[0][column] + samples[-1][column]) // 2
        wrapped = changed(wrapped, [column], lambda value, shift=shift: (value + shift) % 2**32)
    assert replay(program, wrapped) == replay(program, samples)


@pytest.mark.parametrize("seed", range(10))
def test_any_counters_end_in_admitting_once_they_stand_still(program, seed):
    chance, sample, samples = random.Random(seed), [0] * 14, []
    for _ in range(2000):
        sample = [0 if chance.random() < 0.01 else value + int(10 ** chance.uniform(-1, 4)) for value in sample]
        sample[0] = (samples[-1][0] if samples else 0) + chance.choice([0, 1, 100, 1000])
        samples.append(sample)
    samples += [[sample[0] + 1000 * second, *sample[1:13], 0] for second in range(1, 600)]
    choices = replay(program, samples)
    assert len(set(choices)) > 1
    assert choices[-1] == "admit"


@dataclass(frozen=True)
class Pair:
    fast: Half = model.FAST
    slow: Half = model.SLOW
    cache_size: float = model.REAL_CACHE_SIZE


def rate(speed, request, depth):
    """Requests a second."""
    return min(speed.limit(request) / request, depth * 1e6 / speed.latency_us)


class Loop:
    """The policy and a pair of drives, which obey Little's law and their limits."""

    def __init__(self, program, pair):
        self.pair = pair
        self.admits = True
        self.cached = 0
        self._totals = [0.0] * 13
        self._policy = subprocess.Popen(
            [program, str(int(pair.cache_size // 512))], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.tick(0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._policy.communicate()

    def tick(self, request, fast_read=(0, 0), fast_write=(0, 0), slow_read=(0, 0), slow_write=(0, 0)):
        """Each flow is its requests a second, and the seconds that one takes."""
        added = [1000]
        for count, latency in (fast_read, fast_write, slow_read, slow_write):
            added += [count, count * request / 512, count * latency * 1000]
        self._totals = [total + more * TICK for total, more in zip(self._totals, added, strict=True)]
        print(*map(round, self._totals), int(fast_write[0] > 0), file=self._policy.stdin, flush=True)
        self.admits = self._policy.stdout.readline() == "admit\n"

    def write(self, request, depth, most=float("inf")):
        """For one tick. Returns the requests a second."""
        speeds = [self.pair.slow.write, *([self.pair.fast.write] if self.admits else [])]
        limits = [rate(speed, request, depth) for speed in speeds]
        count = min(*limits, most)
        flows = [
            (count, depth / count if limit == count else max(speed.latency_us / 1e6, request / speed.limit(request)))
            for speed, limit in zip(speeds, limits, strict=True)
        ]
        self.tick(request, slow_write=flows[0], fast_write=flows[1] if self.admits else (0, 0))
        return count

    def read(self, span, request=32 * model.KIB, depth=32):
        """Deep random reads for one tick. Returns the share that hit."""
        share = min(self.cached / span, 0.999)
        fast, slow = (rate(half.read, request, depth) for half in (self.pair.fast, self.pair.slow))
        count = min(slow / (1 - share), fast / max(share, 1e-9))
        misses, most = count * (1 - share), rate(self.pair.fast.write, request, depth)
        promoted = min(misses, most) if self.admits else 0
        self.cached = min(self.cached + promoted * request * TICK, self.pair.cache_size, span)
        promotion = (depth if misses > most else 1) / most
        self.tick(request, (count * share, 1 / fast), (promoted, promotion), (misses, depth / count))
        return share


def some_pair(chance):
    """A cache that fills in half a minute to three, before a drive that is up to ten times as fast or slow."""

    def speed(bytes_per_second):
        iops = bytes_per_second / 4096 * chance.uniform(0.5, 1)
        return Speed(bytes_per_second, iops, 1e6 / iops * chance.uniform(1, 4))

    fast = 10 ** chance.uniform(8, 9.8)
    slow = fast * 10 ** chance.uniform(-1, 1)
    return Pair(Half(speed(fast), speed(fast)), Half(speed(slow), speed(slow)), fast * chance.uniform(30, 180))


@pytest.mark.parametrize("seed", range(30))
def test_a_minute_of_writes_keeps_up_with_any_slow_drive(program, seed):
    chance = random.Random(seed)
    pair, request, depth = some_pair(chance), chance.choice([4, 16, 128]) * model.KIB, chance.choice([1, 2, 4, 32])
    fast, slow = (rate(half.write, request, depth) for half in (pair.fast, pair.slow))
    with Loop(program, pair) as loop:
        ticks = [(loop.admits, loop.write(request, depth)) for _ in range(600)]
    assert sum(count for _, count in ticks) / len(ticks) >= (0.95 if fast < slow / 1.125 else 1 / 1.125) * slow
    assert fast < slow or all(admits for admits, _ in ticks)


@pytest.mark.parametrize("seed", range(10))
def test_a_light_load_is_admitted_soon_after_a_heavy_one(program, seed):
    chance = random.Random(seed)
    request = chance.choice([4, 16, 128]) * model.KIB
    light = chance.uniform(0, 0.4) * rate(model.FAST.write, request, 1)
    with Loop(program, Pair()) as loop:
        for _ in range(20):
            loop.write(request, 32)
        assert not loop.admits
        for tick in range(200):
            loop.write(request, 1, light)
            assert loop.admits or tick < 40


@pytest.mark.parametrize("seed", range(10))
def test_so_is_one_that_comes_in_lumps(program, seed):
    """As files do that are each flushed. Every lump alone is faster than the fast drive."""
    chance = random.Random(seed)
    period = chance.randint(6, 14)
    lump = chance.uniform(0.15, 0.25) * period * rate(model.FAST.write, model.LARGE_REQUEST, 32)
    with Loop(program, Pair()) as loop:
        for _ in range(20):
            loop.write(model.LARGE_REQUEST, 32)
        for tick in range(40):
            loop.write(model.LARGE_REQUEST, 32, lump if tick % period == 0 else 0)
            if loop.admits:
                return
    pytest.fail("It still passes by.")


def test_bursts_of_writes_pay_for_the_decision_only_once(program):
    with Loop(program, Pair()) as loop:
        admitted = []
        for _ in range(10):
            for _ in range(3):
                admitted.append(loop.admits)
                loop.write(model.SMALL_REQUEST, 32)
            for _ in range(12):
                loop.tick(0)
    assert not any(admitted[3:])


def test_reads_end_the_passing_by_that_writes_began(program):
    with Loop(program, Pair()) as loop:
        for _ in range(20):
            loop.write(model.SMALL_REQUEST, 32)
        for _ in range(10):
            loop.read(10e9)
        assert loop.admits


def test_a_new_working_set_ends_the_passing_by_that_reads_began(program):
    with Loop(program, Pair()) as loop:
        loop.cached = model.REAL_CACHE_SIZE
        for _ in range(30):
            loop.read(64e9)
        assert not loop.admits
        loop.cached = 0
        for _ in range(40):
            loop.read(20e9)
        assert loop.admits


def test_a_launch_is_promoted_whole_among_hits(program):
    with Loop(program, Pair()) as loop:
        loop.cached = 400e6
        while loop.cached < 800e6:
            assert loop.admits
            loop.read(1e9)


def test_a_working_set_that_fits_is_cached_under_a_load_that_never_rests(program):
    """Without steering it takes 90 seconds."""
    with Loop(program, Pair()) as loop:
        for _ in range(2000):
            share = loop.read(0.9 * model.REAL_CACHE_SIZE)
    assert share >= 0.99


def test_one_that_does_not_fit_is_seldom_promoted(program):
    with Loop(program, Pair()) as loop:
        loop.cached = model.REAL_CACHE_SIZE
        admitted = [(loop.read(64e9), loop.admits)[1] for _ in range(6000)]
    assert 0 < sum(admitted[1000:]) < 0.04 * 5000
