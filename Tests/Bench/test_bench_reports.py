"""The benchmarks' arithmetic and their reading of the tuning rule. Nothing here boots."""

import json

import pytest

from Bench import suites
from Bench.firmware import boot
from Bench.linux import jobs, model, rig, stacks, workloads
from Bench.linux.fio import Measurement
from Bench.report import Report, Row
from tiercache.errors import TierCacheError


def test_a_target_is_judged_before_rounding():
    rows = [Row.at_least(0.9, "a", "b", 0.89999, "x"), Row.at_most(16, "c", "d", 16, "MiB"), Row("e", "f", 1234.5, "")]
    assert [row.met for row in rows] == [False, True, None]
    cells = [[cell.strip() for cell in line.split("|")[3:6]] for line in Report(rows).table().splitlines()[2:]]
    assert cells == [["0.9x", "at least 0.9x", "NO"], ["16 MiB", "at most 16 MiB", "yes"], ["1,234", "", ""]]


def test_a_report_is_recorded_with_its_machine(tmp_path):
    file = suites.record("some.suite", Report([Row.at_least(3, "a", "b", 4, "x")], details={"raw": [1]}), tmp_path)
    recorded = json.loads(file.read_text())
    assert recorded["rows"] == [
        {"what": "a", "beside": "b", "value": 4, "unit": "x", "target": "at least 3x", "met": True}
    ]
    assert recorded["details"] == {"raw": [1]}
    assert "QEMU" in recorded["machine"]["qemu"]


def test_suites_are_chosen_by_name_or_folder():
    known = suites.find()
    assert "linux.rig" not in known
    assert suites.choose(known, []) == list(known)
    assert suites.choose(known, ["linux.pins", "linux"])[:2] == ["linux.pins", "linux.hard_drive"]
    with pytest.raises(TierCacheError, match=r"no suite 'pins'.*linux\.pins"):
        suites.choose(known, ["pins"])


def test_the_rule_gives_its_assignments_only():
    text = '# ATTR{a}="1"\r\nATTR{b}=="2", GOTO="end"\r\n  ATTR{bcache/c}="3M" \r\n'
    assert stacks.read_rule(text) == {"bcache/c": "3M"}


def test_the_shipped_rule_caches_long_streams_only_before_a_hard_drive():
    usual, hard = (stacks.ours("writethrough", hard_drive=each).settings for each in (False, True))
    assert int(usual[stacks.CUTOFF]) < 1e9 < int(hard[stacks.CUTOFF]) < 2**32
    assert hard | {stacks.CUTOFF: usual[stacks.CUTOFF]} == usual


@pytest.mark.parametrize("line", ['ATTR{a}=="1", ATTR{b}="2"', 'ATTR{a}:="1"', 'RUN+="/bin/tune"'])
def test_a_rule_that_would_be_applied_differently_is_refused(line):
    with pytest.raises(TierCacheError, match="cannot apply"):
        stacks.read_rule(line)


@pytest.mark.parametrize(("cutoff", "expected"), [("0", 0), ("64k", 65536), ("4M", 262144), ("872M", 1048576)])
def test_a_scaled_cutoff_treats_single_requests_as_the_real_one_does(cutoff, expected):
    assert stacks.scaled({stacks.CUTOFF: cutoff}, streams=True)[stacks.CUTOFF] == str(expected)
    assert stacks.scaled({stacks.CUTOFF: cutoff}, streams=False)[stacks.CUTOFF] == cutoff


def test_thresholds_follow_the_clock_unless_only_the_model_would_feel_them():
    settings = stacks.scaled({stacks.WRITE_THRESHOLD: "0"}, streams=True)
    assert (settings[stacks.READ_THRESHOLD], settings[stacks.WRITE_THRESHOLD]) == (str(2000 * model.SCALE), "0")
    with pytest.raises(TierCacheError, match="whole milliseconds"):
        stacks.scaled({stacks.WRITE_THRESHOLD: "50"}, streams=True)


def test_only_our_writeback_pays_for_the_missing_write_cache():
    kinds = (stacks.stock, stacks.dm_cache, stacks.ours)
    slower = [kind(mode).name for kind in kinds for mode in stacks.MODES if kind(mode).slow != model.SLOW]
    assert slower == ["TierCache, writeback"]


def test_a_score_is_the_mean_of_its_jobs_rates_in_the_median_run():
    def results(size):
        every = [*jobs.sustained_random_writes(), *jobs.all_others()]
        return [Measurement(job.name, size(job), 0, 2, None, None) for job in every]

    deeper = results(lambda job: 600 * job.options.get("iodepth", 1))
    ratios = workloads.ratios([results(lambda _: 1), deeper, results(lambda _: 1e6)], [results(lambda _: 600)] * 3)
    assert ratios["sustained random write"] == pytest.approx(7 / 3)
    assert [ratios[name] for name in ("burst random read", "mixed random", "mixed sequential", "fill")] == [1, 4, 1, 32]


def test_a_drives_load_is_its_share_of_its_tightest_limit():
    fast, slow = model.FAST.slowed(), model.SLOW.slowed()
    writes = fast.write.iops
    traffic = rig.Traffic(0, slow.read.bytes_per_second, 512 * writes, 0, 0, 1, writes, 0)
    assert workloads.loads(Measurement("job", 0, 0, 4, traffic, None)) == (25, 25)


def test_a_slow_host_does_not_count_as_a_slow_boot():
    cached = [boot.Boot(3 * speed, 2 * speed, 0, 0, 0) for speed in (1, 2, 7)]
    assert boot.slowdown(cached, [boot.Boot(3, 1, 0, 0, 0)]) == pytest.approx(5 / 4)
