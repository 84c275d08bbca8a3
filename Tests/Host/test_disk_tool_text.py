"""Paths pass through tiercache-disk whole, and what a drive says stays text."""

import json
import os
import random
import re

import pytest

from Support.gpt_disks import MIB, make_disk
from Support.layered import edit_superblock
from Support.rescue import generate
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

CONTROL = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udc9f]")


def said(*arguments):
    result = disktool.run(arguments, check=False)
    return result.stdout + result.stderr


def test_long_names_in_any_encoding_are_shown_whole(tmp_path):
    folder = tmp_path.joinpath(*["é快😀" * 25] * 16)
    folder.mkdir(parents=True)
    fast = new_image(folder / os.fsdecode(b"caf\xe9"), 32 * MIB)
    slow = make_disk(folder / "disque")
    drives = ["--cache", fast, "--backing", slow]
    for command in (["enable", *drives], ["inspect", fast, slow], ["disable", *drives, "--dry-run"]):
        text = said(*command)
        assert str(fast) in text and str(slow) in text, command[0]
    assert f"Wrote {folder}/out," in said("export", fast, slow, folder / "out")
    assert f"cannot open {folder}/none: No such file" in said("inspect", folder / "none")


def test_any_name_comes_back_from_json_and_none_controls_the_terminal(tmp_path):
    chance = random.Random(14)
    pieces = [bytes([byte]) for byte in range(1, 256) if byte != ord("/")]
    pieces += [letter.encode() for letter in "é快😀\x9b\u202e\u2066"] * 10
    # Overlong, a surrogate, past the last code point, and a lead byte that UTF-8 does not have.
    pieces += [b"\xc0\x9b", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xf8\x90\x80\x80"] * 10
    image = generate(tmp_path)[0].backing
    for _ in range(30):
        image = image.rename(tmp_path / os.fsdecode(b"".join(chance.choices(pieces, k=30))))
        assert json.loads(said("inspect", "--json", image))["members"][0]["path"] == str(image)
        assert disktool.scan([image])["drives"][0]["path"] == str(image)
        assert not CONTROL.search(
            said("inspect", image) + said("export", image, image) + said("disable", "--backing", image)
        )


def test_a_label_does_not_control_the_terminal(tmp_path):
    pair, _, _ = generate(tmp_path)
    edit_superblock(pair.backing, {72: b"\x1b]0;title\x07\xc2\x9b2J\r".ljust(32, b"!")})
    for command in (["inspect", pair.backing], ["export", pair.cache, pair.backing, pair.reading]):
        text = said(*command)
        assert "title" in text and not CONTROL.search(text)


@pytest.mark.parametrize(
    "line",
    [
        "inspect fifo",
        "export fifo out",
        "scan fifo",
        "partitions fifo",
        "disable --backing fifo",
        "health fifo",
        "hand-off fifo",
    ],
)
def test_a_fifo_is_refused(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("fifo")
    result = process.run([disktool.path(), *line.split()], check=False, timeout=20)
    assert result.returncode in (1, 2)
    assert "fifo" in result.stderr


def test_help_is_no_error():
    assert "usage: tiercache-disk inspect" in disktool.run(["--help"]).stdout
    assert disktool.run(["export", "-h"]).stdout == "usage: tiercache-disk export [--salvage] DEVICE... OUT\n"
    assert disktool.run(["no-such-command"], check=False).returncode == 2
