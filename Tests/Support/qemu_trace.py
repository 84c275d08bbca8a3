"""QEMU's own record of what a guest asked of its devices, and when."""

import re
from typing import NamedTuple


class Event(NamedTuple):
    time: float  # As time.time() counts.
    name: str
    text: str


def arguments(file, *names):
    """For a Machine's extra_args."""
    return ["-msg", "timestamp=on", "-D", str(file), *(word for name in names for word in ("-trace", name))]


def read(file):
    found = re.findall(r"^\d+@([\d.]+):(\w+) (.*)", file.read_text(), re.MULTILINE)
    assert found, "this QEMU wrote no trace"
    return [Event(float(time), name, text) for time, name, text in found]
