"""What the initramfs makes of each way in which `tiercache-disk start` can end."""

import pytest

from tiercache import paths, process

RELEASE = "mkdir -p $state/blocked; touch $state/released"
BLOCK = f"{RELEASE}; touch $state/blocked/volume"


def start_volumes(tmp_path, tool, command_line="ro"):
    (tmp_path / "cmdline").write_text(f"{command_line}\n")
    programs = {"udevadm": 'echo "udevadm $1"', "tiercache-disk": tool}
    for name, text in programs.items():
        if text is not None:
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / name).chmod(0o755)
    for name in ("mkdir", "touch", "sleep"):
        (tmp_path / name).symlink_to(process.which(name, "coreutils"))
    functions = paths.source_root() / "Platform/Linux/Initramfs/functions"
    script = 'PATH=$2; . "$1"; export state=$2/state; command_line=$2/cmdline patience_seconds=2; start_volumes'
    return process.run(["sh", "-c", script, "sh", functions, tmp_path], check=False, cwd=tmp_path)


@pytest.mark.parametrize(
    ("tool", "stops", "takes_over"),
    [
        (RELEASE, False, False),
        (BLOCK, False, False),
        (f"{BLOCK}; exit 1", True, False),
        (f"{RELEASE}; exit 1", False, False),
        ("exit 1", False, True),
        ("kill -SEGV $$", False, True),
        ("", False, True),
        (None, False, True),
        ("exec sleep 600", False, True),
        (f"{RELEASE}; exec sleep 600", False, False),
        (f"mkdir $state; touch $state/needed; sleep 4; {BLOCK}; exit 1", True, False),
    ],
    ids=[
        *("no-volume", "data-blocked", "root-blocked", "late-error", "early-error", "crash", "empty", "missing"),
        *("hangs", "hangs-late", "long-job"),
    ],
)
def test_only_a_blocked_root_stops_the_boot(tmp_path, tool, stops, takes_over):
    result = start_volumes(tmp_path, tool)
    assert (result.returncode != 0, "udevadm trigger" in result.stdout) == (stops, takes_over)
    assert (tmp_path / "state/released").exists()


@pytest.mark.parametrize(
    ("words", "off"), [("tiercache.off", True), ("ro tiercache.off quiet", True), ("no.tiercache.off=0", False)]
)
def test_the_way_out_does_not_run_the_tool(tmp_path, words, off):
    result = start_volumes(tmp_path, "echo the tool ran", words)
    assert (result.returncode, "udevadm trigger" in result.stdout) == (0, True)
    assert ("the tool ran" not in result.stdout, (tmp_path / "state/off").exists()) == (off, off)
