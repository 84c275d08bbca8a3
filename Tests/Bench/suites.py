"""Find suites, and record their reports."""

import importlib
import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from types import ModuleType

from Bench.report import Report
from tiercache import process
from tiercache.dev.vm import accelerator
from tiercache.errors import TierCacheError


def find() -> dict[str, ModuleType]:
    """Every suite by its name, such as "linux.workloads"."""
    names = sorted(f"{file.parent.name}.{file.stem}" for file in Path(__file__).parent.glob("*/[!_]*.py"))
    modules = {name: importlib.import_module(f"Bench.{name}") for name in names}
    return {name: module for name, module in modules.items() if hasattr(module, "run")}


def choose(suites: Mapping[str, ModuleType], wanted: Sequence[str]) -> list[str]:
    """The suites that were named, alone or by their folder. No name means all."""
    chosen = []
    for word in wanted:
        matches = [name for name in suites if word in (name, name.partition(".")[0])]
        if not matches:
            raise TierCacheError(f"There is no suite {word!r}. Choose from: {', '.join(suites)}.")
        chosen += matches
    return list(dict.fromkeys(chosen or suites))


def describe_machine() -> dict[str, object]:
    """What the figures depend on."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    qemu = process.run([process.which("qemu-system-x86_64", "qemu-system-x86"), "--version"])
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[1], 1),
        "qemu": qemu.stdout.splitlines()[0],
        "accelerator": accelerator.choose(),
    }


def record(name: str, report: Report, folder: Path) -> Path:
    """Write NAME.json."""
    head = {"suite": name, "finished": datetime.now(timezone.utc).isoformat(timespec="seconds")}
    file = folder / f"{name}.json"
    file.write_text(json.dumps(head | {"machine": describe_machine()} | report.as_json(), indent=2) + "\n")
    return file
