"""What the service does to the cutoff under the real kernel, where 1 cannot be told from 0 by reading it."""

import pytest

from Judge import rig as rigs
from Judge import steering
from Judge.rig import CURRENT
from Judge.workloads import Sectors
from Support.pairs import MIB

pytestmark = pytest.mark.soak

CUTOFF = "$slow/bcache/sequential_cutoff"
SURVEY = "touch /dev/event; rm /dev/event"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with rigs.start(tmp_path_factory.mktemp("steering"), "6.1") as started:
        steering.install(started)
        started.power_on(started.new_state(Sectors(), CURRENT))
        started.run("dd if=/dev/disk/slow of=/dev/null bs=1M count=4 iflag=direct status=none")
        started.run("start fast slow && tune")
        yield started


@pytest.fixture
def rig(guest):
    """A program holds the volume at passing by."""
    guest.run("serve_and_settle && begin_hold pass && await stance measuring")
    yield guest
    guest.run("kill_holder; kill_service; $tool stand-down; rm -rf /etc/tiercache; set_mode writethrough && tune")


def passes_by(rig):
    """The kernel counts what bypassed the cache only every few seconds, but cache writes at once."""

    def written():
        return rig.run("cat $fast/bcache/written").output

    before = written()
    rig.run("dd if=/dev/zero of=$volume bs=32k count=4 oflag=direct status=none")
    return written() == before


def cutoff(rig):
    return rig.run(f"cat {CUTOFF}").output.strip()


def test_a_hold_ends_with_its_holder(rig):
    assert passes_by(rig)
    rig.run("kill_holder; await stance admitting")
    assert not passes_by(rig)
    assert cutoff(rig) == "4.0M"


@pytest.mark.parametrize("ending", ["$tool stand-down && gone $record", "kill_holder; serve_and_settle"])
def test_the_tuning_comes_back_after_a_crash(rig, ending):
    rig.run("kill_service")
    assert passes_by(rig)
    rig.run(ending)
    assert cutoff(rig) == "4.0M"


def test_new_tuning_is_kept_for_later_and_does_not_drift(rig):
    rig.run(f"echo 1200000 >{CUTOFF}; await grep -q '^0.0k' {CUTOFF}")
    assert passes_by(rig)
    for _ in range(3):
        rig.run("echo admit >$hold; await stance fetching")
        assert cutoff(rig) == "1.1M"
        rig.run("echo pass >$hold; await stance measuring")


@pytest.mark.parametrize("entry", ["set_mode writeback", "echo writeback >$slow/bcache/cache_mode"])
def test_nothing_passes_by_in_writeback_mode(rig, entry):
    rig.run(f"{entry}; await stance fixed; echo pass >$hold; usleep 300000")
    assert not passes_by(rig)
    assert cutoff(rig) == "0.0k"
    rig.run(f"echo 65536 >{CUTOFF}; await grep -q '^0.0k' {CUTOFF}")
    rig.run("set_mode writethrough; await stance measuring; echo admit >$hold; await stance fetching")
    assert cutoff(rig) == "4.0M"


def test_writeback_mode_ends_what_a_dead_service_left(rig):
    rig.run("kill_service; set_mode writeback")
    assert not passes_by(rig)
    rig.run("$tool stand-down")
    assert cutoff(rig) == "0.0k"


def test_the_owner_can_turn_it_off(rig):
    rig.run(f"mkdir -p /etc/tiercache; touch /etc/tiercache/no-steering; {SURVEY}; await stance off")
    assert not passes_by(rig)
    rig.run(f"rm /etc/tiercache/no-steering; {SURVEY}; await stance measuring")


def test_switching_does_not_run_the_guard(rig):
    """The guard would put the action for errors back."""
    errors = "$slow/bcache/cache/errors"
    rig.run(f"sleep 1; echo panic >{errors}; echo admit >$hold; await stance fetching; usleep 500000")
    assert "[panic]" in rig.run(f"cat {errors}").output
    rig.run(f"{SURVEY}; await grep -qF '[unregister]' {errors}")


def test_reads_from_before_the_start_are_not_the_volumes(guest):
    assert 4 * MIB <= int(guest.run("cat /run/tiercache/other-reads/${slow##*/}").output) < 5 * MIB


def test_the_drives_counters_are_turned_on_again(rig):
    for drive in ("$fast", "$slow"):
        rig.run(f"echo 0 >{drive}/queue/iostats; {SURVEY}; await grep -q 1 {drive}/queue/iostats")


def test_udev_is_told_of_a_hard_drive_behind_a_drive_that_is_none(guest):
    for fast, slow, expected in ((0, 1, 1), (1, 1, 0), (0, 0, 0)):
        guest.run(f"echo {fast} >$fast/queue/rotational; echo {slow} >$slow/queue/rotational")
        assert f"TIERCACHE_HARD_DRIVE={expected}\n" in guest.run("$tool udev-properties $volume").output
