"""Which mode `scan` and `setup` advise, and what `mode writeback` says of its cost."""

import argparse

import pytest

from Support.fake_volume import running_volume
from tiercache import cli
from tiercache.commands import mode, setup
from tiercache.convert import mode_advice, scan
from tiercache.setup.pair import Pair
from tiercache.setup.plan import Plan
from tiercache.system import disktool


def drive(machine, name, rotational=0, role=None):
    machine.write(f"sys/devices/block/{name}/queue/rotational", f"{rotational}\n")
    facts = {"model": "m", "serial": "s", "size": 1 << 30, "holds": "blank", "members": [], "has_driver": False}
    return {"path": str(machine.write(f"dev/{name}", "")), "role": role, "wear_percent": None, **facts}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return running_volume(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("fast", "slow", "words"),
    [
        ({"role": "optane"}, {"role": "nand"}, "suits this module"),
        ({"role": "optane"}, {"rotational": 1}, "speeds up writes too"),
        ({}, {}, "suits this pair"),
        ({"rotational": 1}, {"rotational": 1}, "suits this pair"),
    ],
)
def test_scan_and_setup_name_the_mode_for_the_pair(machine, monkeypatch, capsys, fast, slow, words):
    fast, slow = drive(machine, "vdb", **fast), drive(machine, "vda", **slow)
    proposal = {"command": "create", "cache": fast["path"], "backing": slow["path"]}
    report = {"drives": [fast, slow], "modules": [], "findings": [], "proposal": proposal}
    monkeypatch.setattr(scan, "scan", lambda _: report)
    monkeypatch.setattr("tiercache.doctor.next_steps.find", lambda *_, **__: [])
    assert cli.main(["scan"]) == 0
    assert words in " ".join(capsys.readouterr().out.split())
    for undo in (False, True):
        setup._print_plan(Plan(Pair(cache=fast, backing=slow), None), ["A step."], undo=undo)
        assert (words in " ".join(capsys.readouterr().out.split())) != undo


def test_image_files_get_no_advice(machine):
    image = {"path": str(machine.write("disk.img", "")), "role": None}
    assert mode_advice.for_pair(image, image) is None


@pytest.mark.parametrize(
    ("nand", "wanted", "status", "said"),
    [
        ("vda", "writeback", 0, True),
        ("sda", "writeback", 0, False),
        ("vda", "writeback", 1, False),
        ("vda", "writearound", 0, False),
    ],
)
def test_writeback_on_a_module_says_what_it_costs(machine, monkeypatch, capsys, nand, wanted, status, said):
    monkeypatch.setattr(disktool, "scan", lambda _: {"drives": [drive(machine, nand, role="nand")]})
    monkeypatch.setattr(disktool, "set_mode", lambda *_: status)
    monkeypatch.setattr("tiercache.system.users.require_root", lambda _: None)
    assert mode._run(argparse.Namespace(volume=None, mode=wanted)) == status
    assert ("costs speed" in capsys.readouterr().out) == said
