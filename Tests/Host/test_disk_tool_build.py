"""How tiercache-disk is built, and that its folders depend on each other in one direction."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePath

import pytest

from Support.programs import DISK_TOOL
from tiercache import process

# A folder may include its own headers and those of a lower layer.
LAYERS = {"Common": 0, "Convert": 1, "Rescue": 1, "System": 1, "Runtime": 2, "Boot": 3, "Service": 4, "Commands": 5}


def sources():
    return {f"{file.parent.name}/{file.name}": file.read_text() for file in DISK_TOOL.glob("*/*.[ch]")}


def faults(files):
    """Includes that go up or sideways, and circles among the modules, each a header with its source."""
    found, uses = [], {}
    for name, text in files.items():
        folder, module = PurePath(name).parent.name, name[:-2]
        for header in re.findall(r'^#include (?:"|<(?=(?:%s)/))(.*)[">]' % "|".join(LAYERS), text, re.M):  # noqa: UP031
            other = PurePath(header).parent.name
            if header not in files or (other != folder and LAYERS[other] >= LAYERS[folder]):
                found.append(f"{name} includes {header}")
            elif header[:-2] != module:
                uses.setdefault(module, set()).add(header[:-2])
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        found.append("circle: " + " ".join(sorted(set(error.args[1]))))
    return found


def test_the_layers_depend_one_way():
    assert {name.partition("/")[0] for name in sources()} == {*LAYERS, "Include"}
    assert faults(sources()) == []


@pytest.mark.parametrize(
    ("name", "include", "fault"),
    [
        ("Common/Json.c", '"Commands/Commands.h"', "Common/Json.c includes Commands/Commands.h"),
        ("System/Target.c", "<Convert/Job.h>", "System/Target.c includes Convert/Job.h"),
        ("Rescue/Pair.c", '"../Convert/Job.h"', "Rescue/Pair.c includes ../Convert/Job.h"),
        ("Common/Refusal.c", '"Common/Lock.h"', "circle: Common/Lock Common/Refusal"),
    ],
)
def test_a_wrong_include_is_noticed(name, include, fault):
    files = sources()
    files[name] += f"#include {include}\n"
    assert faults(files) == [fault]


def test_a_distributions_flags_reach_every_command(tmp_path):
    flags = {"CFLAGS": "-fits-own", "CPPFLAGS": "-DITS_OWN", "LDFLAGS": "-Wl,its-own"}
    make = ["make", "--dry-run", "-C", DISK_TOOL, f"OUT={tmp_path}", "CC=cc"]
    for command, env in ((make, flags), (make + [f"{name}={value}" for name, value in flags.items()], {})):
        *compiles, link = [
            line
            for line in process.run(command, env=env).stdout.splitlines()
            if str(tmp_path) in line and line.startswith("cc ")
        ]
        assert len(compiles) > 30
        assert all({"-fits-own", "-DITS_OWN", "-D_GNU_SOURCE"} <= set(line.split()) for line in compiles)
        assert {"-fits-own", "-Wl,its-own", "-lblkid"} <= set(link.split())


def test_missing_headers_are_named(tmp_path):
    result = process.run(["make", "-C", DISK_TOOL, f"OUT={tmp_path}", "CPPFLAGS=-nostdinc"], check=False)
    assert result.returncode != 0
    assert "Install the libblkid-dev package" in result.stderr
