"""What `status` makes of the service's alerts and of a volume that has lost its slow drive."""

import json
import os
import shutil

import pytest

from Support.fake_volume import BACKING, running_volume
from tiercache import cli, process
from tiercache.system.devices import Device
from tiercache.volume import lost_files
from tiercache.volume.sysfs import Volume

NAME = "0607-0809-0a0b0c0d0e0f"
KEPT = "var/lib/tiercache/service"
WAITING_CACHE = {
    "run/tiercache/offered/set": "vdc",
    "sys/class/block/vdc/dev": "254:32",
    "run/udev/data/b254:32": "E:ID_FS_TYPE=bcache\n",
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return running_volume(tmp_path, monkeypatch)


@pytest.fixture
def run(machine, capsys):
    def command(*arguments):
        code = cli.main(list(arguments))
        return code, "".join(capsys.readouterr())

    return command


def test_check_is_quiet_about_a_healthy_volume(run):
    assert run("status", "--check") == (0, "Nothing needs attention.\n")


@pytest.mark.parametrize("folder", [f"{KEPT}/alerts", "run/tiercache/alerts"])
def test_an_alert_shows_until_it_is_dismissed(machine, run, folder):
    machine.write(f"{folder}/{NAME}.cache-errors", "Bad \x1b[2Jsector.")
    machine.write(f"{folder}/ffff-ffff-ffffffffffff.backing-lost", "Another has gone.")
    code, told = run("status", "--check")
    assert (code, "\x1b" in told, told.count("\n")) == (1, False, 2)
    volume, general = run("status")[1].split("\n\n")
    assert ("NEEDS ATTENTION" in volume, "sector." in volume, "Another has gone." in general) == (True, True, True)
    code, output = run("status", "--check", "--json")
    found = {alert["topic"]: alert["device"] for alert in json.loads(output)["alerts"]}
    assert (code, found) == (1, {"cache-errors": "/dev/bcache0", "backing-lost": None})

    assert "healthy" in run("status", "--dismiss")[1]
    assert run("status", "--check")[0] == 0


def test_an_alert_outlasts_the_new_uuid_that_a_power_cut_can_bring(machine, run):
    machine.write(f"{KEPT}/alerts/{NAME}.cache-errors", "Bad sector.")
    machine.write(f"{BACKING}/backing_dev_uuid", f"ffffffff-ffff-{NAME}")
    assert json.loads(run("status", "--json")[1])["alerts"][0]["device"] == "/dev/bcache0"


def test_a_drives_health_is_told_once(machine, run, monkeypatch):
    machine.write(f"run/tiercache/alerts/{NAME}.cache-health", "/dev/vdb has nearly used up its rated writes.")
    assert run("status", "--check")[1].count("nearly used up") == 1
    health = {"write_cache": False, "wear_percent": 90, "critical_warning": False, "critical_warning_bits": 0}
    monkeypatch.setattr("tiercache.system.disktool.health", lambda _: health)
    assert run("status", "--check")[1].count("/dev/vdb has nearly used up") == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"run/systemd/system/unit": ""}, "Nothing watches the drives"),
        ({f"{BACKING}/state": "dirty", f"{BACKING}/writeback_running": "0"}, "Write-back is halted"),
        ({f"{BACKING}/io_disable": "1"}, "cut the volume off"),
        ({"sys/devices/block/vdb/bcache/running": "0"}, "waits for its fast drive"),
        (WAITING_CACHE, "slow drive has not appeared"),
        ({"run/tiercache/problems/uuid": "It was not started."}, "It was not started."),
    ],
)
def test_check_also_fails_for_what_needs_no_alert(machine, run, files, words):
    for name, content in files.items():
        machine.write(name, content)
    code, told = run("status", "--check")
    assert (code, words in told) == (1, True)


def test_a_volume_that_has_lost_its_slow_drive_stays_in_the_list(machine, run):
    machine.link("sys/devices/block/bcache0/slaves/vda", "sys/devices/block/vda")
    shutil.rmtree(machine.root / "sys/devices/block/vda")
    (volume,) = json.loads(run("status", "--json")[1])["volumes"]
    assert (volume["device"], volume["state"], volume["backing"]["device"]) == ("/dev/bcache0", "failed", "/dev/vda")
    assert "FAILED\n  Warning      Its slow drive, /dev/vda, has vanished" in run("status")[1]
    assert run("status", "--check")[0] == 1
    code, told = run("mode", "writethrough")
    assert (code, "has lost its slow drive" in told) == (1, True)


@pytest.mark.parametrize(
    ("kind", "words"), [(None, "outside any mounted"), ("btrfs", "btrfs scrub"), ("vfat", "cannot tell")]
)
def test_lost_data_is_followed_through_a_partition_and_a_mapping(machine, monkeypatch, kind, words):
    for name, content in {"bcache0p7/partition": "7", "bcache0p7/start": "2048", "bcache0p7/size": "4096"}.items():
        machine.write(f"sys/devices/block/bcache0/{name}", content)
    machine.link("sys/class/block/bcache0p7", "sys/devices/block/bcache0/bcache0p7")
    machine.write("sys/devices/block/bcache0/bcache0p7/holders/dm-9", "")
    machine.link("sys/dev/block/250:7", "sys/devices/block/bcache0/bcache0p7")
    table = "0 100 linear 8:1 0\n100 1000 linear 250:7 64\n"
    monkeypatch.setattr(process, "which", lambda name, _: name)
    monkeypatch.setattr(process, "run", lambda _: type("Result", (), {"stdout": table}))
    mount = lost_files.mounts.Mount("/data", (Device("dm-9"),), kind, is_whole=True, is_read_only=False)
    monkeypatch.setattr(lost_files.mounts, "every", lambda: [mount] if kind else [])

    lost = [range((2048 + 70) * 512, (2048 + 71) * 512)]
    assert list(lost_files._topmost(Device("bcache0"), lost)) == [(Device("dm-9"), [range(106 * 512, 107 * 512)])]
    (sentence,) = lost_files.find(Device("bcache0"), lost)["elsewhere"]
    assert ("/dev/dm-9" in sentence, words in sentence) == (True, True)


def test_a_file_system_on_the_whole_volume_is_found(machine, monkeypatch):
    mount = lost_files.mounts.Mount("/data", (Device("bcache0"),), "btrfs", is_whole=True, is_read_only=False)
    monkeypatch.setattr(lost_files.mounts, "every", lambda: [mount])
    (sentence,) = lost_files.find(Volume("bcache0"), [range(512)])["elsewhere"]
    assert "btrfs scrub start -Br /data" in sentence


def test_other_users_are_not_told_the_names_of_files(machine, run, monkeypatch):
    machine.write(f"{KEPT}/alerts/{NAME}.unreadable", "Some cannot be read.")
    machine.write(f"{KEPT}/unreadable/{NAME}", "512 512\n")
    monkeypatch.setattr(lost_files, "find", lambda *_: {"files": ["/home/a\nb"], "elsewhere": []})
    assert "File         /home/a" in run("status")[1]
    assert "\nb" not in run("status")[1]
    assert [file.stat().st_mode & 0o077 for file in machine.root.glob("var/lib/tiercache/lost-files/*")] == [0]
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "/home" not in run("status")[1]
