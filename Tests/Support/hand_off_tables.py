"""Builds hand-off tables from the layout in Docs/HandOff.md, independently of the C header."""

import struct
import uuid
from dataclasses import dataclass

from tiercache import __version__

VERSION = tuple(int(part) for part in __version__.split("."))
ROUTES = [None, "other", "load-option", "stage", "fallback", "rescue-stick", "flash"]
IDENTIFIER = uuid.UUID("7c1e5b3a-9d42-4f68-b0a7-3e6d21c48f95").bytes_le
VERDICTS = [
    "not-claimed",
    "unsupported",
    "cache-only",
    "uncached",
    "read-only",
    "cached",
    "dirty-without-cache",
    "needs-consent",
    "degraded",
    "salvage",
]


def member(device_uuid, serial):
    if device_uuid is None:
        return bytes(104)
    return struct.pack("<16sQII48s24s", device_uuid, 1 << 30, 1, 0, b"Test drive", serial)


@dataclass(frozen=True)
class Entry:
    backing: bytes | None = bytes(range(16))
    cache: bytes | None = bytes(range(16, 32))
    set_uuid: bytes = bytes(range(32, 48))
    verdict: str | int = "cached"
    state: int = 1
    mode: int = 0
    flags: int = 0
    name: bytes = b"system"
    message: bytes = b"system: what firmware said"
    ranges: tuple[tuple[int, int], ...] = ()
    dirty_bytes: int = 44 << 20

    def pack(self, padding, capacity):
        verdict = VERDICTS.index(self.verdict) if isinstance(self.verdict, str) else self.verdict
        fixed = struct.pack("<4B2H", verdict, self.state, self.mode, self.flags, 800 + padding, len(self.ranges))
        fixed += self.set_uuid + member(self.backing, b"SLOW-1") + member(self.cache, b"FAST-2")
        fixed += struct.pack("<7Q", 41, 42, 43, self.dirty_bytes, 45, 99 << 20, 1 << 20)
        fixed += struct.pack("40s24s448s", self.name, b"ok", self.message)
        ranges = b"".join(struct.pack("<2Q", *each) for each in self.ranges)
        return fixed + b"\xee" * padding + ranges.ljust(16 * capacity, b"\0")


def seal(data):
    """Set the length and the checksum."""
    data = bytearray(data)
    data[4:8] = struct.pack("<I", len(data))
    data[9] = (data[9] - sum(data)) % 256
    return bytes(data)


def table(*entries, version=(1, 0), padding=0, capacity=256, identifier=IDENTIFIER, driver=None):
    """`driver` is its (version, route). `padding` stands for what a later release appends to the header and volumes."""
    appended = (struct.pack("<3HBx", *driver[0], ROUTES.index(driver[1])) if driver else b"") + b"\xee" * padding
    version = max(version, (1, 1)) if driver else version
    header = b"UEFI".ljust(36, b"\0") + identifier
    header += struct.pack("<H2B4H", 54, *version, 64 + len(appended), 800 + padding + 16 * capacity, len(entries), 0)
    return seal(header + appended + b"".join(entry.pack(padding, capacity) for entry in entries))
