"""Root reads pinned files that other users own. They must not steer it elsewhere, or learn names from it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from Support.fake_volume import running_volume
from tiercache import cli, paths, process
from tiercache.volume import pin_files

USER = 1234
SECRET = "layoffs"
PINS, RECORD = "etc/tiercache/pins", "var/lib/tiercache/pins.json"


@pytest.fixture
def top():
    """A folder that every user can enter, which pytest's are not, with a user's home and a folder of root's."""
    assert os.geteuid() == 0, "These tests act as root and as another user."
    with tempfile.TemporaryDirectory(prefix="tiercache-pins-", dir="/var/tmp") as name:
        top = Path(name)
        top.chmod(0o755)
        for file in ("home/app/data", "opt/data", f"private/app/{SECRET}", "private/app/data"):
            (top / file).parent.mkdir(parents=True, exist_ok=True)
            (top / file).write_text("x" * 100)
        (top / "private").chmod(0o700)
        for path in (top / "home", *(top / "home").rglob("*")):
            os.chown(path, USER, USER)
        yield top


@pytest.fixture
def machine(top, monkeypatch):
    return running_volume(top / "machine", monkeypatch)


@pytest.fixture
def tiercache(machine, capfd, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words, code=0):
        assert cli.main(list(map(str, words))) == code
        out, err = capfd.readouterr()
        return json.loads(out)["pins"] if "--json" in words else err + out

    return run


@pytest.fixture
def read_files(monkeypatch):
    """The files that a refresh has read."""
    files = set()
    monkeypatch.setattr(os, "preadv", lambda descriptor, *_: files.add(Path(f"/proc/self/fd/{descriptor}").resolve()))
    return files


@contextmanager
def as_user():
    os.setegid(USER)
    os.seteuid(USER)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


def swap_for_link(path, target):
    path.rename(path.with_name(f"{path.name}.old"))
    path.symlink_to(target)
    os.lchown(path, USER, USER)


def readable_by_users(machine):
    files = [file for folder in ("etc", "var", "run") for file in (machine.root / folder).rglob("*") if file.is_file()]
    return "".join(file.read_text() for file in files if file.stat().st_mode & 0o044)


@pytest.mark.parametrize("pin", ["home/app", "home/app/data"], ids=["the pin", "its parent"])
def test_a_users_link_is_not_followed(top, tiercache, read_files, pin):
    tiercache("pin", top / pin)
    read_files.clear()
    swap_for_link(top / "home/app", top / "private/app")
    (result,) = tiercache("pin", "--refresh", "--json")
    assert (read_files, result["files"]) == (set(), 0)
    assert f"{top}/home/app is a link" in result["problem"]
    assert "Pin what it points to" in tiercache("pin", top / pin, code=1)


@pytest.mark.parametrize(
    ("owner", "mode", "below", "followed"),
    [
        (0, 0o755, "", True),
        (0, 0o1777, "roots", True),
        (0, 0o1777, "", False),
        (0, 0o775, "", False),
        (0, 0o777, "roots", False),
        (USER, 0o755, "", False),
        (USER, 0o1755, "roots", False),
    ],
)
def test_roots_link_is_followed_only_where_no_user_can_move_it(
    top, machine, tiercache, read_files, owner, mode, below, followed
):
    link = top / "folder" / below / "link"
    link.parent.mkdir(parents=True)
    link.symlink_to(os.path.relpath(top / "opt", link.parent))
    os.chown(top / "folder", owner, owner)
    (top / "folder").chmod(mode)
    machine.write(PINS, f"{link}\n")
    tiercache("pin", "--refresh")
    assert read_files == ({top / "opt/data"} if followed else set())


@pytest.mark.parametrize("swapped", ["app", "app/data"])
def test_a_link_made_during_the_refresh_is_not_followed(top, tiercache, read_files, monkeypatch, swapped):
    expand = pin_files.expand

    def list_and_swap(*arguments):
        listed = expand(*arguments)
        swap_for_link(top / "home" / swapped, top / "private" / swapped)
        return listed

    monkeypatch.setattr(pin_files, "expand", list_and_swap)
    tiercache("pin", top / "home")
    assert read_files == set()


def test_a_link_made_during_the_listing_is_not_followed(top, monkeypatch):
    real = os.scandir

    def swap_before_listing_app(folder):
        name = Path(f"/proc/self/fd/{folder}").resolve() if isinstance(folder, int) else Path(folder)
        if name == top / "home/app" and not name.is_symlink():
            swap_for_link(name, top / "private/app")
        return real(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", swap_before_listing_app)
        seen = pin_files.expand(top / "home", pin_files.MountedVolumes())
    assert [file.name for file in seen] == ["data"]


def test_letter_case_is_not_corrected_through_a_users_link(top, machine, tiercache):
    swap_for_link(top / "home/app", top / "private/app")
    machine.write(PINS, f"{top}/home/app/{SECRET.upper()}\n")
    assert SECRET not in tiercache("pin", "--refresh")


def program_that_needs(top, library):
    """A user's program, whose library is named as the user likes."""
    stub, program = top / "stub.so", top / "home/program"
    process.run(["cc", "-shared", "-o", stub, "-Xlinker", f"-soname={library}", "-xc", "-"], input="int f;")
    process.run(["cc", "-o", program, "-Wl,--no-as-needed", stub, "-xc", "-"], input="int main(){}")
    os.chown(program, USER, USER)
    return program


@pytest.mark.parametrize("way", ["in ldd's words", "by a link", "openly"])
def test_a_users_program_cannot_name_roots_files_as_libraries(top, tiercache, read_files, way):
    library = top / "home/library.so"
    program = program_that_needs(top, f"{top}/private/app/{SECRET} (0x0)" if way == "in ldd's words" else library)
    shutil.copy(top / "stub.so", library)
    if way == "by a link":
        swap_for_link(library, top / "stub.so")
    tiercache("pin", program)
    assert {file for file in read_files if top in file.parents} == {program, *([library] if way == "openly" else [])}
    assert any(file.name.startswith("libc.so") for file in read_files)


def test_a_library_that_never_opens_does_not_hold_up_the_refresh(top, tiercache, monkeypatch):
    monkeypatch.setattr("tiercache.volume.pin_files._LDD_SECONDS", 0.2)
    os.mkfifo(top / "home/pipe")
    (result,) = tiercache("pin", program_that_needs(top, top / "home/pipe"), "--json")
    assert result["files"] == 1


@pytest.fixture
def private_pins(top, machine):
    """A public pin with a problem below a private folder, a private pin, and a bad line."""
    (top / "opt/closed").mkdir(mode=0o700)
    (top / "opt/closed" / SECRET).write_text("x")
    machine.mount(top / "opt/closed", "sda2")
    machine.write(PINS, f"{top}/opt\n{top}/private/app/{SECRET}\nprivate/{SECRET}\n")


def test_a_user_sees_only_public_pins(top, machine, tiercache, private_pins):
    assert tiercache("pin", "--refresh").count(SECRET) == 3
    assert SECRET not in readable_by_users(machine)
    with as_user():
        text, (pin,) = tiercache("pin"), tiercache("pin", "--json")
    assert (pin["path"], pin["files"], bool(pin["problem"])) == (f"{top}/opt", 1, True)
    assert SECRET not in text + str(pin)
    assert "Pins not shown: 1" in text

    tiercache("unpin", top / "opt")
    assert f"{top}/opt" not in readable_by_users(machine)


def as_a_unit(*words, piped=False):
    """Returns what the journal got, and what a pipe on standard output did."""
    with tempfile.TemporaryFile("w+") as journal:
        stream = os.fstat(journal.fileno())
        settings = {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}", "PYTHONPATH": paths.source_root() / "Scripts"}
        command = [sys.executable, "-m", "tiercache", *words]
        output = subprocess.PIPE if piped else journal
        result = subprocess.run(command, env=os.environ | settings, stdout=output, stderr=journal, check=True)
        journal.seek(0)
        return journal.read(), result.stdout


def test_the_journal_gets_only_public_pins(top, private_pins):
    text, _ = as_a_unit("pin", "--refresh")
    assert f"{top}/opt" in text
    assert "line 3: skipping" in text
    assert SECRET not in text


def test_a_unit_of_roots_gets_every_pin_through_a_pipe(top, private_pins):
    text, output = as_a_unit("pin", "--json", piped=True)
    assert [pin["path"] for pin in json.loads(output)["pins"]] == [f"{top}/opt", f"{top}/private/app/{SECRET}"]
    assert "line 3: skipping" in text
    assert SECRET not in text


@pytest.fixture
def released_files(top, machine):
    """As the last release wrote them, readable by everyone."""
    figures = {"refreshed": "2026-01-02T03:04:05+00:00", "files": 7, "bytes": 9, "fast_bytes": 8}
    record = [{"path": f"{top}/opt", **figures, "problem": f"{top}/opt/closed/{SECRET}: Input/output error"}]
    machine.write(PINS, f"# Files and folders that `tiercache pin` keeps warm, one a line.\n{top}/opt\n")
    machine.write(RECORD, json.dumps(record))
    return record


@pytest.mark.parametrize("still_pinned", [True, False])
def test_released_files_open_and_stop_leaking(machine, tiercache, released_files, still_pinned):
    assert tiercache("pin", "--json") == [released_files[0] | {"striped_files": 0, "gap_bytes": 0}]
    with as_user():
        (pin,) = tiercache("pin", "--json")
    assert pin["files"] == 7
    assert SECRET not in str(pin)
    if not still_pinned:
        machine.write(PINS, "")
    tiercache("pin", "--refresh")
    assert SECRET not in readable_by_users(machine)


def test_an_upgrade_closes_the_released_files_at_once(machine, released_files):
    process.run(["sh", paths.source_root() / "debian/preinst", "upgrade"], env={"DPKG_ROOT": str(machine.root)})
    assert readable_by_users(machine) == ""
    assert json.loads((machine.root / RECORD).read_text()) == released_files


def test_a_file_name_cannot_control_roots_terminal(top, machine, tiercache):
    (top / "home/app/data").rename(top / "home/app/\x1b[2J")
    machine.mount(top / "home/app", "sda2")
    assert "app/?[2J is not on a volume" in tiercache("pin", top / "home")
