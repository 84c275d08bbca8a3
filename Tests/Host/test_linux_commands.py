"""`status`, `mode`, `pin` and `unpin` on a made-up machine. Tests/Boot runs them on real ones."""

import json
import os
import shutil
from pathlib import Path

import pytest

from Support.fake_volume import BACKING, SET, running_volume, stat
from Support.hand_off_tables import Entry, table
from tiercache import cli, process
from tiercache.system import disktool
from tiercache.volume import pin_files, pin_list

TABLE = "sys/firmware/acpi/tables/UEFI"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    # Building it prints a line, which must not reach a command's output.
    disktool.path()
    return running_volume(tmp_path / "root", monkeypatch)


@pytest.fixture
def tiercache(machine, capfd, monkeypatch):
    monkeypatch.setattr("tiercache.system.users.is_root", lambda: True)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words, code=0):
        assert cli.main(list(map(str, words))) == code
        out, err = capfd.readouterr()
        return json.loads(out) if "--json" in words else err + out

    return run


def test_status_reads_at_a_glance(machine, tiercache):
    machine.write(TABLE, table(Entry(), Entry(backing=bytes(16), name=b"data", message=b"data: broken", flags=1)))
    machine.write("run/tiercache/notes", "once\nonce\n")
    assert tiercache("status").splitlines() == [
        "/dev/bcache0 sys?tem (512.0 GiB): healthy",
        "  Fast drive   /dev/vdb  32.0 MiB  wear unknown",
        "  Slow drive   /dev/vda  Slow drive  512.0 GiB  wear unknown",
        "  Mode         writethrough: the slow drive always has everything",
        "  Hit rate     100% of the reads that did not pass by",
        "  Policy       none: tiercache.service is not running",
        "  Cache used   [########............]  41%",
        "  Dirty data   1.5 MiB",
        "  Firmware     what firmware said",
        "  Boot loader  read 100.0 MiB, 99% from the fast drive; wrote nothing",
        "",
        "data: NOT RUNNING",
        "  Firmware     broken",
        "  Boot loader  read 100.0 MiB, 99% from the fast drive; wrote to the volume",
        "",
        "  Note         once",
    ]


@pytest.mark.parametrize(
    ("content", "word"),
    [(b"", "No table"), (table()[:-1], "damaged"), (table(version=(2, 0)), "newer")],
    ids=["none", "cut", "newer"],
)
def test_status_shows_the_volume_without_a_usable_table(machine, tiercache, content, word):
    machine.write(TABLE, content)
    report = tiercache("status", "--json")
    assert word in report["firmware_problem"]
    assert (report["firmware"], report["volumes"][0]["hit_percent"]) == (None, 75)


def test_status_shows_what_each_drive_served_and_what_passed_by(machine, tiercache):
    """A measurement of the slow drive is not part of the volume's reads."""
    machine.write("sys/devices/block/bcache0/stat", stat(read=400 << 20, written=50 << 20))
    machine.write("sys/devices/block/vda/stat", stat(read=130 << 20))
    machine.write("run/tiercache/other-reads/vda", str(30 << 20))
    machine.write("sys/devices/block/vdb/bcache/written", "59.9M")
    machine.write(f"{BACKING}/stats_total/cache_misses", "10")
    machine.write("run/tiercache/steering/vda", "passing\n4194304\n")
    machine.write("run/tiercache/refetch/vda", "")
    assert tiercache("status").splitlines()[4:10] == [
        "  Read         [###############.....]  75% from the fast drive",
        "               300.0 MiB from the fast drive, 100.0 MiB from the slow one",
        "  Passed by    90.0 MiB was read or written without entering the cache",
        "  Hit rate     87% of the reads that did not pass by",
        "  Policy       passing: the fast drive is too busy to take new data",
        "               fetching again what the cache held, while the volume is idle",
    ]
    traffic = tiercache("status", "--json")["volumes"][0]["traffic"]
    assert (traffic["fast_read_bytes"], traffic["written_bytes"], traffic["policy"]) == (300 << 20, 50 << 20, "passing")


def test_status_warns_of_an_unsafe_write_cache_and_of_a_missing_cache(machine, tiercache):
    machine.write(f"{BACKING}/state", "dirty")
    machine.write("sys/devices/block/vda/cache_type", "write back")
    assert "write cache is on" in tiercache("status", "--json")["volumes"][0]["warnings"][0]
    (machine.root / BACKING / "cache").unlink()
    assert "NEEDS ATTENTION\n  Warning      No cache is attached" in tiercache("status")


@pytest.mark.parametrize(("device", "name"), [("vda", "slow"), ("vdb", "fast")])
def test_status_shows_each_drives_write_cache_in_writeback_mode(machine, tiercache, device, name):
    machine.write(f"{BACKING}/cache_mode", "writethrough [writeback] writearound none")
    for each in ("vda", "vdb"):
        machine.write(f"sys/devices/block/{each}/cache_type", "write through")
    text = tiercache("status")
    assert "healthy" in text
    assert f"the {name} drive's own write cache is off" in text

    machine.write(f"sys/devices/block/{device}/cache_type", "write back")
    assert f"the {name} drive's own write cache is off" not in tiercache("status")
    (warning,) = tiercache("status", "--json")["volumes"][0]["warnings"]
    assert warning.startswith(f"The {name} drive's write cache is on")


@pytest.mark.parametrize(("bits", "hot", "failing"), [(0, 0, 0), (2, 1, 0), (4, 0, 1), (3, 1, 1)])
def test_a_hot_drive_needs_cooling_and_not_replacing(tiercache, monkeypatch, bits, hot, failing):
    health = {"write_cache": False, "wear_percent": 1, "critical_warning": bits != 0, "critical_warning_bits": bits}
    assert tiercache("status", "--json")["volumes"][0]["cache"].keys() >= health.keys()
    monkeypatch.setattr("tiercache.system.disktool.health", lambda _: health)
    warnings = [each for each in tiercache("status", "--json")["volumes"][0]["warnings"] if "vdb" in each]
    assert [sum(word in each for each in warnings) for word in ("cooling", "replace")] == [hot, failing]


def test_watch_prints_one_object_a_line_until_interrupted(machine, capsys, monkeypatch):
    def sleep(_):
        if (machine.root / BACKING / "state").read_text() == "dirty":
            raise KeyboardInterrupt
        machine.write(f"{BACKING}/state", "dirty")

    monkeypatch.setattr("tiercache.commands.status.time", type("Clock", (), {"sleep": sleep}))
    assert cli.main(["status", "--watch", "--json"]) == 0
    reports = map(json.loads, capsys.readouterr().out.splitlines())
    assert [report["volumes"][0]["state"] for report in reports] == ["clean", "dirty"]


def test_mode_refuses_writeback_where_the_write_cache_cannot_be_checked(machine, tiercache):
    assert "is not installed" in tiercache("mode", "writeback", code=1)
    for name in (
        "udev/rules.d/70-tiercache.rules",
        "systemd/system/tiercache.target",
        "systemd/system-sleep/tiercache",
    ):
        machine.write(f"usr/lib/{name}", "")
    assert "cannot be turned off" in tiercache("mode", "writeback", code=1)
    assert "[writethrough]" in (machine.root / BACKING / "cache_mode").read_text()
    assert "is in writearound mode" in tiercache("mode", " WriteAround", "--volume", "/dev/bcache0")
    assert (machine.root / BACKING / "cache_mode").read_text() == "writearound\n"
    assert "/dev/bcache0" in tiercache("mode", "writethrough", "--volume", "other", code=1)


def test_pins_are_added_once_listed_and_removed(machine, tiercache, tmp_path):
    folder = tmp_path / "app"
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/data").write_bytes(bytes(5000))
    (folder / "link").symlink_to("/etc/passwd")
    os.mkfifo(folder / "pipe")
    pins = machine.write("etc/tiercache/pins", "# mine\n")
    (pin,) = tiercache("pin", folder, f"{folder}/", "--json")["pins"]
    assert (pin["files"], pin["bytes"], pin["fast_bytes"], pin["problem"]) == (1, 5000, 5000, None)
    assert pins.read_text() == f"# mine\n{folder}\n"
    assert (machine.root / SET / "congested_read_threshold_us").read_text() == "2000"

    shutil.rmtree(folder)
    assert "No such file" in tiercache("pin", "--refresh")
    assert "is not pinned" in tiercache("unpin", folder, "/etc", code=1)
    tiercache("unpin", folder)
    assert tiercache("pin") == "Nothing is pinned.\n"


@pytest.mark.parametrize("holds", [2, 0])
def test_a_refresh_fetches_again_what_it_pushed_out(machine, tiercache, tmp_path, monkeypatch, holds):
    """Promoting the second file evicts the first, once. A cache that holds nothing must not keep a refresh going."""
    files = [tmp_path / name for name in ("first", "second")]
    for file in files:
        file.write_bytes(bytes(4096))
    cached, misses = set(), []

    def read(descriptor, *_):
        name = Path(f"/proc/self/fd/{descriptor}").resolve().name
        if name not in cached:
            misses.append(name)
            machine.write("sys/devices/block/vda/stat", stat(read=4096 * len(misses)))
            if misses == ["first", "second"]:
                cached.clear()
            if len(cached) < holds:
                cached.add(name)

    monkeypatch.setattr(os, "preadv", read)
    pins = tiercache("pin", *files, "--json")["pins"]
    assert [(pin["bytes"], pin["fast_bytes"]) for pin in pins] == [(4096, 0)] * 2
    assert len(cached) == holds


def test_pin_refuses_what_it_cannot_keep_warm(machine, tiercache, tmp_path):
    machine.mount(tmp_path, "sda2")
    assert "not on a cached volume" in tiercache("pin", "/etc/passwd", tmp_path, code=1)
    assert "not a file" in tiercache("pin", "no-such-thing", code=1)
    assert pin_list.load() == []


def test_pins_may_not_fill_the_cache(tiercache, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(30 << 20)
    assert "more than 75% of the cache" in tiercache("pin", tmp_path / "large")


def test_a_command_brings_its_libraries():
    files = pin_files.expand(pin_files.locate("ls"), pin_files.MountedVolumes())
    assert files[0] == Path(shutil.which("ls")).resolve()
    assert any(file.name.startswith("libc.so") for file in files)


def test_the_pin_list_survives_editors_and_names_bad_lines(machine, tiercache):
    machine.write(
        "etc/tiercache/pins", b"\xef\xbb\xbf/etc/passwd \r\n\r\n  # note\r\nrelative\r\n\t/USR/Bin/\r\n/a\0b\n/\xff"
    )
    assert pin_list.load() == [Path("/etc/passwd"), Path("/usr/bin"), Path(os.fsdecode(b"/\xff"))]
    complaints = [line for line in tiercache("pin").splitlines() if line.startswith("tiercache: ")]
    assert len(complaints) == 2
    assert "line 4: skipping 'relative'" in complaints[0]


def test_a_comment_may_follow_a_pin_and_a_name_may_hold_a_hash(machine, tiercache, tmp_path):
    for name in ("editor", "c#", "a", "a # b", "Track"):
        (tmp_path / name).mkdir()
    meanings = {
        "EDITOR  # every day # really": "editor",
        "c#\t#compiler": "c#",
        "a # b": "a # b",
        "Track #1": "Track #1",
        "gone # away": "gone # away",
    }
    pins = machine.write("etc/tiercache/pins", "".join(f"{tmp_path}/{line}\n" for line in meanings))
    assert pin_list.load() == [tmp_path / name for name in meanings.values()]
    assert "is not pinned" in tiercache("unpin", tmp_path / "a", code=1)
    tiercache("unpin", *(tmp_path / name for name in ("editor", "a # b", "Track #1", "gone")))
    assert pins.read_text() == f"{tmp_path}/c#\t#compiler\n"


def test_a_folder_is_pinned_as_deep_as_a_path_can_reach(machine, tiercache, tmp_path):
    deep = tmp_path / "top" / "/".join("d" * 1100)
    process.run(["mkdir", "-p", deep / "/".join("e" * 1000)])
    (deep / "file").write_text("x")
    try:
        pins = tiercache("pin", tmp_path / "top", deep / "file", "--json")["pins"]
    finally:
        process.run(["rm", "-rf", tmp_path / "top"])
    assert [pin["files"] for pin in pins] == [1, 1]
    assert pins[0]["problem"].endswith("File name too long")
    assert tiercache("pin", "--refresh").count("No such file") == 2
    tiercache("unpin", deep / "file")
    assert pin_list.load() == [tmp_path / "top"]


def test_a_latin_1_name_on_a_latin_1_mount_point_is_pinned_whole(machine, tiercache, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    table = machine.root / "proc/self/mountinfo"
    mounted = table.read_bytes()
    table.write_bytes(mounted + b"1 1 259:1 / %b rw - fs /dev/sda2 rw\n" % bytes(folder))
    assert r"caf\xe9 is not on a cached volume" in tiercache("pin", folder, code=1)
    table.write_bytes(mounted)
    assert [pin["path"] for pin in tiercache("pin", folder, "--json")["pins"]] == [str(folder)]
    assert tiercache("unpin", folder).endswith("caf\\xe9\n")


def test_the_pin_list_has_limits(machine, tiercache):
    pins = machine.write("etc/tiercache/pins", "/" + "x" * 4095 + "\n/etc\n")
    assert (pin_list.load(), list(pin_list.bad_lines())) == ([Path("/etc")], [1])
    os.truncate(pins, (64 << 20) + 1)
    assert "larger than the limit of 64.0 MiB" in tiercache("pin", code=1)


def test_a_list_that_names_every_file_of_a_large_folder_opens(machine, tiercache):
    names = [f"/nowhere/{'long-name-' * 20}{number}" for number in range(6000)]
    assert machine.write("etc/tiercache/pins", "\n".join(names)).stat().st_size > 1 << 20
    tiercache("unpin", names.pop())
    assert pin_list.load() == list(map(Path, names))
