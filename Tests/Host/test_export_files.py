"""The files that export makes: whole or absent, and never in another's place."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from Support.pairs import GENERATIONS, LEAF_SET, MIB, Pair
from Support.rescue import generate, tiercache
from tiercache import process
from tiercache.dev.vm import new_image
from tiercache.system import disktool

# Without /proc, a nameless file cannot be given a name. The tool then does as on FAT or NFS.
NO_NAMELESS_FILES = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "-"]
either_kind_of_draft = pytest.mark.parametrize("wrapper", [[], NO_NAMELESS_FILES], ids=["nameless", "named"])


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/image"


@contextmanager
def export_under_way(folder, out, wrapper=()):
    """A salvage that has begun to copy, and then waits, because its list of ranges has filled the pipe."""
    pair = Pair.at(folder)
    # Damaged generations make each dirty extent uncertain.
    pair.generate(
        cache_size=256 * MIB, backing_size=256 * MIB, journal_buckets=8, extents=4000, corrupt_kind=GENERATIONS
    )
    command = [*wrapper, disktool.path(), "export", "--salvage", pair.cache, pair.backing, out]

    def usual_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096, "bufsize": 0}
    with subprocess.Popen(command, preexec_fn=usual_signals, **pipes) as export:
        assert export.stdout.read(10) == b"uncertain "
        yield pair, export


@either_kind_of_draft
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_export_leaves_no_image(tmp_path, out, wrapper, ending):
    with export_under_way(tmp_path, out, wrapper) as (_, export):
        export.send_signal(ending)
        assert export.wait() == -ending
    left = [file.name[:-6] for file in out.parent.iterdir()]
    assert left == (["unfinished-export-"] * 2 if wrapper and ending == signal.SIGKILL else [])


@either_kind_of_draft
@pytest.mark.parametrize("name", ["image", "image.uncertain"])
def test_a_name_that_is_taken_meanwhile_is_not_overwritten(tmp_path, out, wrapper, name):
    with export_under_way(tmp_path, out, wrapper) as (_, export):
        out.with_name(name).write_text("another's")
        assert b"File exists" in export.communicate()[1]
    assert export.returncode == 1
    assert {file.name: file.read_text() for file in out.parent.iterdir()} == {name: "another's"}


def test_no_job_runs_on_a_pair_during_its_export(tmp_path, out):
    with export_under_way(tmp_path, out) as (pair, export):
        for flags in ([], ["--dry-run"]):
            job = disktool.run(["disable", "--cache", pair.cache, "--backing", pair.backing, *flags], check=False)
            assert (job.returncode, "is busy" in job.stderr) == (1, True)
        assert disktool.run(["inspect", pair.cache, pair.backing], check=False).stderr == ""
        export.communicate()
    assert export.returncode == 3


@either_kind_of_draft
def test_the_image_is_synced_before_it_is_named_and_the_list_is_named_first(tmp_path, out, wrapper):
    pair, _, _ = generate(tmp_path, corrupt_kind=LEAF_SET, corrupt_index=3)
    trace = ["strace", "-o", tmp_path / "calls", "-e", "trace=pwrite64,fsync,linkat,renameat2"]
    command = [*wrapper, *trace, disktool.path(), "export", "--salvage", pair.cache, pair.backing, out]
    assert process.run(command, check=False).returncode == 3
    calls = (tmp_path / "calls").read_text()
    image = re.search(r"pwrite64\((\d+)", calls)[1]
    ending = rf'pwrite64.*\nfsync\({image}\).*\nfsync.*\n.*\.uncertain".* = 0\n(fsync.*\n)+.*/image".* = 0\nfsync.*\n\+'
    assert re.search(ending, calls)
    assert sorted(os.listdir(out.parent)) == ["image", "image.uncertain"]
    assert out.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("streams", [">/dev/full", "<&- >&- 2>&-", "> >(:)"])
def test_the_list_is_saved_whatever_becomes_of_standard_output(tmp_path, out, streams):
    pair, volume, _ = generate(tmp_path)
    line = f'"$0" export --salvage "$1" "$2" {streams}'
    assert process.run(["bash", "-c", line, disktool.path(), pair.backing, out], check=False).returncode == 3
    assert out.with_suffix(".uncertain").read_text() == f"uncertain 0 {len(volume)}\n"
    assert out.read_bytes() == pair.backing.read_bytes()[8192:]


def test_an_exact_copy_has_no_list_and_an_old_list_is_not_left_beside_it(tmp_path, out):
    pair, _, _ = generate(tmp_path)
    out.with_suffix(".uncertain").touch()
    assert tiercache("export", pair.cache, pair.backing, out).returncode == 2
    out.with_suffix(".uncertain").unlink()
    assert tiercache("export", "--salvage", pair.cache, pair.backing, out).returncode == 0
    assert os.listdir(out.parent) == ["image"]


def test_the_tool_keeps_its_text_out_of_a_disk_when_its_streams_are_closed(tmp_path):
    fast, slow = (new_image(tmp_path / name, 32 * MIB) for name in ("fast", "slow"))
    process.run(["bash", "-c", '"$0" create --cache "$1" --backing "$2" <&- >&- 2>&-', disktool.path(), fast, slow])
    assert fast.read_bytes()[:4096] == slow.read_bytes()[:4096] == bytes(4096)
    assert disktool.run(["inspect", fast, slow]).returncode == 0
