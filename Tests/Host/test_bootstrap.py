"""Scripts/bootstrap.sh, on a machine whose package tools are stand-ins."""

import shutil
import subprocess

import pytest

from tiercache import paths

TOOLS = ["awk", "cat", "dirname", "env", "grep", "sed", "sort", "tr", "xargs", "echo"]


@pytest.fixture
def bootstrap(tmp_path):
    """Runs a copy of the script with two areas of its own, and returns its result and the calls to apt-get."""
    for folder in ("bin", "Scripts", "Conf/Packages", "Conf/Requirements"):
        (tmp_path / folder).mkdir(parents=True)
    script = shutil.copy(paths.source_root() / "Scripts/bootstrap.sh", tmp_path / "Scripts")
    (tmp_path / "Conf/Packages/one.txt").write_bytes(b"\xef\xbb\xbf# Note\r\n\r\n nasm  # why\r\nvirtual\r\nremoved")
    (tmp_path / "Conf/Packages/two.txt").write_text("clang\n")
    (tmp_path / "Conf/Requirements/two.txt").write_text("# None\n")
    for tool in TOOLS:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    calls = tmp_path / "calls"
    calls.touch()

    def run(*areas, user=0, sudo=False, apt_status=0, installed="installed real, virtual (= 1), more"):
        stand_ins = {
            "id": f"echo {user}",
            "python3": "true",
            "dpkg-query": f"echo 'config-files removed, '; echo '{installed}'",
            "apt-get": f'echo "$SUDO$*" >>{calls}; exit {apt_status}',
            **({"sudo": 'SUDO="sudo " exec "$@"'} if sudo else {}),
        }
        for name, body in stand_ins.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
        result = subprocess.run([script, *areas], env=environment, capture_output=True, text=True)
        return result, calls.read_text().splitlines()

    return run


def test_installs_only_what_the_area_lacks(bootstrap):
    result, calls = bootstrap("one")
    assert result.returncode == 0, result.stderr
    assert calls[-1].endswith(" install nasm removed")


def test_installs_every_area_by_default_through_sudo(bootstrap):
    _, calls = bootstrap(user=1000, sudo=True)
    assert calls[-1].startswith("sudo ")
    assert calls[-1].endswith(" install clang nasm removed")


def test_does_nothing_when_satisfied(bootstrap):
    result, calls = bootstrap("two", installed="installed clang, ")
    assert (result.returncode, result.stderr, calls) == (0, "", [])


@pytest.mark.parametrize("machine", [{"user": 1000}, {"apt_status": 100}])
def test_says_what_to_run_when_it_cannot(bootstrap, machine):
    result, _ = bootstrap("two", **machine)
    assert result.returncode == 1
    assert result.stderr.endswith("As root, run: apt-get update && apt-get install clang\n")


def test_unknown_area(bootstrap):
    result, calls = bootstrap("three")
    assert (result.returncode, calls) == (1, [])
    assert "no area named 'three'" in result.stderr
