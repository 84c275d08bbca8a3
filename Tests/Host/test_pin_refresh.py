"""What a refresh reads and reports, with a model of the cache behind its reads."""

import errno
import fcntl
import itertools
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from Support.fake_volume import BACKING, running_volume, stat
from tiercache import cli
from tiercache.volume import drive_speeds, pin_list, steering, stripes, sysfs

KIB, MIB = 1 << 10, 1 << 20
BLOCK = 4 * KIB
PINS = "etc/tiercache/pins"


class Cache:
    """It keeps every block that is read while it `admits`, and counts as Linux does."""

    def __init__(self, machine):
        self.machine = machine
        self.held, self.bad, self.dirty = set(), set(), set()
        self.errors = self.fast = self.slow = self.requested = 0
        # What other programs read from each drive during each of our reads.
        self.other_hits = self.other_misses = 0
        self.admits = lambda: True
        self.during_read = lambda: None

    def read(self, descriptor, buffers, offset):
        name = Path(f"/proc/self/fd/{descriptor}").resolve().name
        blocks = {(name, start) for start in range(offset, offset + len(buffers[0]), BLOCK)}
        self.requested += len(blocks) * BLOCK
        self.fast += len(blocks & self.held) * BLOCK + self.other_hits
        self.slow += len(blocks - self.held) * BLOCK + self.other_misses
        self.held |= blocks if self.admits() else set()
        self.errors += bool(blocks & self.bad)
        for file, text in (
            ("vda/stat", stat(self.slow)),
            ("vdb/stat", stat(self.fast)),
            ("vdb/bcache/io_errors", str(self.errors)),
        ):
            # Truncating is slow.
            with (self.machine.root / "sys/devices/block" / file).open("r+") as counter:
                counter.write(text)
        self.during_read()
        if blocks & self.bad & self.dirty:
            raise OSError(errno.EIO, os.strerror(errno.EIO))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = running_volume(tmp_path / "root", monkeypatch)
    machine.write("sys/devices/block/vdb/size", str(1 << 21))
    return machine


@pytest.fixture
def cache(machine, monkeypatch):
    cache = Cache(machine)
    monkeypatch.setattr(os, "preadv", cache.read)
    return cache


@pytest.fixture
def tiercache(machine, capfd, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words):
        assert cli.main(list(map(str, words))) == 0
        out, err = capfd.readouterr()
        return json.loads(out)["pins"] if "--json" in words else err + out

    return run


def holder(machine):
    """The word of the program that holds the volume, if one does."""
    hold = machine.root / "run/tiercache/admit/vda"
    hold.parent.mkdir(exist_ok=True)
    with hold.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return hold.read_text().split()[0]
    return None


@pytest.fixture
def service(machine, cache, monkeypatch):
    """It lets everything pass by, unless it is held."""
    stances = {None: "passing", "admit": "fetching", "pass": "measuring"}
    monkeypatch.setattr(steering, "stance", lambda _: stances[holder(machine)])
    cache.admits = lambda: holder(machine) == "admit"


def sparse(file, size, start=b""):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(start)
    os.truncate(file, size)
    return file


@pytest.mark.parametrize("dirty", [False, True])
def test_a_bad_sector_is_read_once_and_spoils_nothing_else(tiercache, cache, tmp_path, dirty):
    spoilt, sound = sparse(tmp_path / "app/spoilt", MIB), sparse(tmp_path / "sound", MIB)
    cache.bad = {("spoilt", 300 * KIB)}
    cache.dirty = cache.bad if dirty else set()
    folder, file, other = tiercache("pin", spoilt.parent, spoilt, sound, "--json")
    assert cache.errors == 1
    what = "Input/output error" if dirty else "the fast drive failed a read"
    assert folder["problem"] == file["problem"] == f"{spoilt}: {what} near byte {256 * KIB}"
    assert (file["fast_bytes"], other["problem"], len(cache.held)) == (768 * KIB, None, 2 * MIB // BLOCK)


def test_other_programs_misses_cause_no_second_reading(tiercache, cache, tmp_path):
    tiercache("pin", sparse(tmp_path / "file", MIB))
    cache.other_misses, cache.requested = MIB, 0
    (pin,) = tiercache("pin", "--refresh", "--json")
    assert (pin["fast_bytes"], cache.requested) == (MIB, MIB)


def test_other_programs_hits_do_not_hide_a_miss(tiercache, cache, service, tmp_path):
    cache.other_hits = cache.other_misses = 2 * MIB
    tiercache("pin", sparse(tmp_path / "file", MIB))
    assert (len(cache.held) * BLOCK, cache.requested) == (MIB, 2 * MIB)


def test_a_folder_that_is_too_large_keeps_the_same_files_and_says_so(machine, tiercache, cache, tmp_path):
    machine.write("sys/devices/block/vdb/size", str(MIB // 512))
    for number in range(48):
        sparse(tmp_path / f"folder/{number}", 64 * KIB)
    tiercache("pin", tmp_path / "folder")
    (pin,) = tiercache("pin", "--refresh", "--json")
    assert (pin["files"], pin["bytes"], pin["fast_bytes"]) == (48, 3 * MIB, 768 * KIB)
    assert (len(cache.held) * BLOCK, "more than 75%" in pin["problem"]) == (768 * KIB, True)


def test_a_file_that_is_being_written_takes_no_room_from_other_pins(machine, tiercache, cache, tmp_path):
    machine.write("sys/devices/block/vdb/size", str(MIB // 512))
    busy, closed = sparse(tmp_path / "busy", MIB // 2), sparse(tmp_path / "closed", MIB // 2)
    with busy.open("ab"):
        tiercache("pin", busy, closed)
        pins = tiercache("pin", "--refresh", "--json")
    assert [(pin["bytes"], pin["fast_bytes"]) for pin in pins] == [(MIB // 2, 0), (MIB // 2, MIB // 2)]


def test_a_pin_without_a_cache_has_nothing_on_the_fast_drive(machine, tiercache, cache, tmp_path):
    tiercache("pin", sparse(tmp_path / "file", MIB))
    assert " 100%  " in tiercache("pin", "--refresh")
    (machine.root / BACKING / "cache").unlink()
    for words in (["pin"], ["pin", "--refresh"]):
        (pin,) = tiercache(*words, "--json")
        assert (pin["fast_bytes"], pin["problem"]) == (0, "not on a volume that has a cache")


def test_a_refresh_ends_when_the_cache_goes(machine, tiercache, cache, tmp_path):
    cache.during_read = lambda: (machine.root / BACKING / "cache").unlink(missing_ok=True)
    tiercache("pin", sparse(tmp_path / "file", 100 * MIB))
    assert cache.requested <= 16 * MIB


def test_a_pin_that_is_gone_does_not_pass_to_a_name_in_other_letter_case(machine, tiercache, cache, tmp_path):
    pinned, typed = sparse(tmp_path / "Report", BLOCK), sparse(tmp_path / "notes", BLOCK)
    sparse(tmp_path / "report", BLOCK)
    machine.write(PINS, f"{tmp_path}/NOTES\n")
    tiercache("pin", pinned)
    pinned.unlink()
    for _ in range(2):
        pins = tiercache("pin", "--refresh", "--json")
        assert [(pin["path"], pin["files"]) for pin in pins] == [(str(typed), 1), (str(pinned), 0)]
    assert {name for name, _ in cache.held} == {"Report", "notes"}
    tiercache("unpin", pinned)
    assert pin_list.load() == [typed]


def test_letter_case_is_corrected_once_a_missing_file_appears(machine, tiercache, cache, tmp_path):
    machine.write(PINS, f"{tmp_path}/NOTES\n")
    for _ in range(2):
        assert [pin["files"] for pin in tiercache("pin", "--refresh", "--json")] == [0]
    notes = sparse(tmp_path / "notes", BLOCK)
    assert [(pin["path"], pin["files"]) for pin in tiercache("pin", "--refresh", "--json")] == [(str(notes), 1)]


@pytest.mark.parametrize(
    ("kind", "mounted", "files"), [("btrfs", None, 2), ("btrfs", "bcache0p2", 2), ("ext4", None, 1)]
)
def test_a_folder_includes_its_btrfs_subvolumes(machine, tiercache, tmp_path, monkeypatch, kind, mounted, files):
    """As for Btrfs, `inner` and `foreign` have device numbers of their own."""
    top = tmp_path / "top"
    for name in ("file", "inner/file", "foreign/file"):
        sparse(top / name, BLOCK)
    machine.mount(top, "bcache0p2", kind=kind)
    machine.mount(top / "foreign", "sda2", kind="btrfs")
    if mounted:
        machine.mount(top / "inner", mounted, kind=kind, folder="/@inner")
    real = os.fstat

    def fstat(descriptor):
        status = real(descriptor)
        if Path(f"/proc/self/fd/{descriptor}").resolve().name in ("inner", "foreign"):
            return os.stat_result((*status[:2], status.st_dev + 1, *status[3:]))
        return status

    monkeypatch.setattr(os, "fstat", fstat)
    (pin,) = tiercache("pin", top, "--json")
    assert (pin["files"], pin["problem"]) == (files, None)


def test_a_file_is_never_read_while_it_can_be_written(tiercache, cache, tmp_path, monkeypatch):
    busy, closed = sparse(tmp_path / "busy", BLOCK), sparse(tmp_path / "closed", BLOCK)
    with busy.open("ab"):
        assert "it is open for writing" in tiercache("pin", busy, closed)
        assert cache.held == {("closed", 0)}

    read = os.preadv

    def read_beside_a_writer(descriptor, *rest):
        with pytest.raises(BlockingIOError):
            os.open(f"/proc/self/fd/{descriptor}", os.O_WRONLY | os.O_NONBLOCK)
        return read(descriptor, *rest)

    monkeypatch.setattr(os, "preadv", read_beside_a_writer)
    tiercache("pin", "--refresh")
    assert ("busy", 0) in cache.held


def test_a_refresh_holds_the_policy_only_to_fetch_and_tells_the_service_what_was_its_own(
    machine, tiercache, cache, tmp_path
):
    held = []
    cache.during_read = lambda: held.append(holder(machine))
    machine.write("sys/devices/block/vdb/stat", stat(written=5 * MIB))
    tiercache("pin", sparse(tmp_path / "file", MIB))
    # The first reading, the second of what it missed, and the round that finds everything there.
    assert [each for each, _ in itertools.groupby(held)] == [None, "admit", None]
    pinned, read, written = map(int, (machine.root / "run/tiercache/refreshed/vdb").read_text().split())
    assert (pinned, read, written) == (MIB, cache.fast, 6 * MIB)


@pytest.fixture
def speeds(monkeypatch):
    """The H10's halves."""
    speeds = {"vdb": 1350e6, "vda": 950e6}
    monkeypatch.setattr(drive_speeds, "_measure", lambda drive: (speeds[drive.name], True))
    return speeds


def test_a_large_file_is_striped_and_reported_so(tiercache, cache, speeds, tmp_path, monkeypatch):
    monkeypatch.setattr(stripes, "SMALLEST_FILE", 8 * MIB)
    sparse(tmp_path / "app/large", 8 * MIB)
    sparse(tmp_path / "app/small", 8 * MIB - BLOCK)
    sparse(tmp_path / "app/program", 8 * MIB, b"\x7fELF")
    tiercache("pin", tmp_path / "app")
    gaps = {("large", start) for start in range(4 * MIB, 8 * MIB, BLOCK) if start % (128 * KIB) >= 76 * KIB}
    assert not gaps & cache.held
    assert len(gaps | cache.held) * BLOCK == 24 * MIB - BLOCK

    # The stripes stay where they are, whatever a new measurement would say.
    speeds["vda"] = 500e6
    (pin,) = tiercache("pin", "--refresh", "--json")
    assert (pin["bytes"], pin["striped_files"], pin["gap_bytes"]) == (24 * MIB - BLOCK, 1, len(gaps) * BLOCK)
    assert pin["fast_bytes"] == pin["bytes"] - pin["gap_bytes"]
    assert "(1 striped, leaving 1.6 MiB to the slow drive)" in tiercache("pin")


@pytest.mark.parametrize("cached_before", [False, True])
def test_a_file_counts_as_striped_only_if_it_has_gaps(
    tiercache, cache, service, speeds, tmp_path, monkeypatch, cached_before
):
    monkeypatch.setattr(stripes, "SMALLEST_FILE", 8 * MIB)
    cache.held = {("large", start) for start in range(0, 8 * MIB if cached_before else 0, BLOCK)}
    tiercache("pin", sparse(tmp_path / "large", 8 * MIB))
    (pin,) = tiercache("pin", "--refresh", "--json")
    gaps = 0 if cached_before else 32 * 52 * KIB
    assert (pin["striped_files"], pin["gap_bytes"], pin["fast_bytes"]) == (int(gaps > 0), gaps, 8 * MIB - gaps)
    assert len(cache.held) * BLOCK == 8 * MIB - gaps


def test_gaps_count_as_open_while_other_reads_hide_the_answer(tiercache, cache, service, speeds, tmp_path, monkeypatch):
    monkeypatch.setattr(stripes, "SMALLEST_FILE", 8 * MIB)
    cache.held = {("large", start) for start in range(0, 5 * MIB, BLOCK)}
    cache.other_hits = MIB
    (pin,) = tiercache("pin", sparse(tmp_path / "large", 8 * MIB), "--json")
    assert pin["gap_bytes"] == pytest.approx(24 * 52 * KIB, rel=0.05)


@pytest.mark.parametrize(
    ("slow", "file", "text", "width"),
    [
        (950e6, "unrelated", "", 76 * KIB),
        (550e6, "unrelated", "", 92 * KIB),
        (7000e6, "unrelated", "", 32 * KIB),
        (200e6, "unrelated", "", None),
        (950e6, "sys/devices/block/vda/queue/rotational", "1", None),
        (950e6, f"{BACKING}/cache_mode", "writethrough [writeback] writearound none", None),
        (950e6, f"{BACKING}/state", "dirty", None),
    ],
)
def test_stripes_follow_the_drives_and_the_mode(machine, speeds, slow, file, text, width):
    speeds["vda"] = slow
    machine.write(file, text)
    assert stripes.width(sysfs.choose(None)) == width


def test_speeds_are_measured_where_there_is_data(machine, monkeypatch):
    """Blocks that were never written come at once. The others take twice as long on the slow drive."""
    for name in ("vda", "vdb"):
        machine.write(f"dev/{name}", "")
    machine.write("sys/devices/block/vda/size", str(1 << 21))
    clocks = {"vda": 0.04, "vdb": 0.02}

    def read(descriptor, buffers, offset):
        if offset < 100 * MIB:
            buffers[0][0] = 1
            time.sleep(clocks[Path(f"/proc/self/fd/{descriptor}").resolve().name])

    monkeypatch.setattr(os, "preadv", read)
    volume = sysfs.choose(None)
    speeds = drive_speeds.of(volume)
    assert speeds.slow < speeds.fast <= 8 * 256 * KIB / clocks["vdb"] * 1.3
    assert drive_speeds.other_reads(volume.backing) >= 16 * MIB
    shutil.rmtree(machine.root / "dev")
    assert drive_speeds.of(volume) == speeds
    machine.write("sys/devices/block/vda/device/serial", "another")
    assert drive_speeds.of(volume) is None
