"""The board files, their parser, and the page that lists them."""

import re

import pytest

from tiercache import paths
from tiercache.doctor import boards
from tiercache.errors import TierCacheError

FOLDER = paths.source_root() / "Platform/Boards"
EXAMPLE = FOLDER / "hp-spectre-x360-13.ini"


def test_the_page_lists_exactly_the_files():
    page = (paths.source_root() / "Docs/Boards.md").read_text()
    rows = set(re.findall(r"^\| (.+) \| (.+) \| (.+) \| `(.+\.ini)` \|$", page, re.MULTILINE))
    files = {file.name: boards.load(file) for file in FOLDER.iterdir()}
    assert rows == {(board.name, board.tier, board.route, name) for name, board in files.items()}
    confirmed = any(board.tier == "confirmed on hardware" for board in files.values())
    assert ("No board is confirmed on hardware" in page) != confirmed


def test_survives_other_editors(tmp_path):
    text = EXAMPLE.read_text().replace("[board]", "[Board] ").replace("tier = candidate", "TIER=Candidate  # so far")
    (tmp_path / "board.ini").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert boards.load(tmp_path / "board.ini") == boards.load(EXAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("tier = candidate", "tier = emulator-tested", "no QEMU board"),
        ("tier = candidate", "tier = works", "needs a tier"),
        ("route = install-driver", "route = solder", "needs a route"),
        ("slot =", "slott =", "unknown key, slott"),
        ("recovery = The rescue stick", "recovery =", "has no recovery"),
        ("[board]", "[other]", "one section"),
        ("[board]", "", "cannot be read"),
    ],
)
def test_names_the_fault(tmp_path, old, new, fault):
    (tmp_path / "board.ini").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(TierCacheError, match=fault):
        boards.load(tmp_path / "board.ini")
