"""Which parts of the Python package load which."""

import shutil
import sys
from pathlib import Path

import pytest

from Support.fake_volume import running_volume
from tiercache import paths, process
from tiercache.system import disktool

ROOT = paths.source_root()


def packages_loaded_by(statement):
    program = f"import sys; from tiercache import cli; {statement}; print(*sys.modules, file=sys.stderr)"
    result = process.run([sys.executable, "-c", program], env={"PYTHONPATH": str(ROOT / "Scripts")})
    return {name.split(".")[1] for name in result.stderr.split() if name.startswith("tiercache.")}, result.stdout


def test_the_parser_loads_no_workflow():
    assert packages_loaded_by("cli.build_parser()")[0] == {"cli", "commands", "errors", "signals", "units"}


def test_status_loads_nothing_from_dev(tmp_path, monkeypatch):
    running_volume(tmp_path, monkeypatch)
    disktool.path()
    packages, output = packages_loaded_by("cli.main(['status'])")
    assert output.startswith("/dev/bcache0")
    assert packages == {
        "cli",
        "commands",
        "errors",
        "files",
        "paths",
        "process",
        "signals",
        "system",
        "units",
        "volume",
    }


@pytest.mark.parametrize(
    ("module", "imported"),
    [
        ("volume/status.py", "tiercache.dev.cache"),
        ("commands/status.py", "tiercache.dev.cache"),
        ("system/mounts.py", "tiercache.volume.sysfs"),
        ("convert/jobs.py", "tiercache.commands._confirm"),
    ],
)
def test_import_linter_finds_an_import_in_the_wrong_direction(tmp_path, module, imported):
    shutil.copytree(ROOT / "Scripts/tiercache", tmp_path / "tiercache", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "tiercache" / module).open("a") as file:
        file.write(f"def late():\n    import {imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", ROOT / "pyproject.toml"]
    result = process.run(command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path), "COLUMNS": "200"}, check=False)
    assert result.returncode == 1
    assert f"tiercache.{module.removesuffix('.py').replace('/', '.')} -> {imported}" in result.stdout
