"""Running volumes, as the kernel's bcache driver shows them."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import host

_SECTOR = 512


def parse_amount(text: str) -> int:
    """A number as bcache prints it: "0", "4.0M"."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kMGTP]?)", text)
    return int(float(match[1]) * 1024 ** " kMGTP".index(match[2] or " ")) if match else 0


@dataclass(frozen=True)
class Device:
    """A block device, by its kernel name."""

    name: str

    @property
    def folder(self) -> Path:
        """Its place in sysfs."""
        return host.path(f"/sys/class/block/{self.name}")

    @property
    def node(self) -> Path:
        """Its place in /dev."""
        return host.path(f"/dev/{self.name}")

    @property
    def size(self) -> int:
        """In bytes."""
        return parse_amount(self.text("size")) * _SECTOR

    @property
    def disk(self) -> "Device":
        """The whole disk of a partition, or the device itself."""
        return Device(self.folder.resolve().parent.name) if (self.folder / "partition").exists() else self

    def text(self, file: str) -> str:
        """A file in its folder, or nothing where that has gone."""
        return host.text(f"/sys/class/block/{self.name}/{file}")

    def identity(self, name: str) -> str:
        """The drive's "model" or "serial", where its driver gives one."""
        return self.disk.text(f"device/{name}")

    def bytes_read(self) -> int:
        """By all programs, since boot."""
        return int((self.folder / "stat").read_text().split()[2]) * _SECTOR


class Volume(Device):
    """A running bcache device."""

    def get(self, attribute: str) -> str:
        """One of its attributes; the cache's are below "cache/"."""
        return self.text(f"bcache/{attribute}")

    def amount(self, attribute: str) -> int:
        """A numeric attribute."""
        return parse_amount(self.get(attribute))

    def set(self, attribute: str, value: int) -> None:
        """Change an attribute."""
        (self.folder / "bcache" / attribute).write_text(f"{value}\n")

    @contextmanager
    def tuned(self, values: Mapping[str, int]) -> Iterator[None]:
        """Change attributes for a while."""
        before = {attribute: self.amount(attribute) for attribute in values}
        try:
            for attribute, value in values.items():
                self.set(attribute, value)
            yield
        finally:
            for attribute, value in before.items():
                # The cache may have gone meanwhile.
                with suppress(FileNotFoundError):
                    self.set(attribute, value)

    @property
    def uuid(self) -> str:
        """The backing's device UUID."""
        return self.get("backing_dev_uuid")

    @property
    def mode(self) -> str:
        """writethrough, writeback, writearound or none."""
        match = re.search(r"\[(\w+)\]", self.get("cache_mode"))
        return match[1] if match else "unknown"

    @property
    def backing(self) -> Device:
        """The slow member."""
        return Device((self.folder / "bcache").resolve().parent.name)

    @property
    def cache(self) -> Device | None:
        """The fast member, while one is attached."""
        member = self.folder / "bcache/cache/cache0"
        return Device(member.resolve().parent.name) if member.exists() else None


def volumes() -> list[Volume]:
    """Every running volume that has a backing."""
    found = (Volume(folder.name) for folder in sorted(host.path("/sys/class/block").glob("bcache*")))
    return [volume for volume in found if volume.get("cache_mode")]


def volume_under(device: Device) -> Volume | None:
    """The volume below a partition, or below a stack such as LVM on LUKS."""
    disk = device.disk
    if disk.name.startswith("bcache"):
        return Volume(disk.name)
    below = (volume_under(Device(lower.name)) for lower in sorted(disk.folder.glob("slaves/*")))
    return next(filter(None, below), None)


def choose(name: str | None) -> Volume:
    """The volume that the user named by device or label, or the only one."""
    running = volumes()
    if not running:
        raise TierCacheError("No cached volume is running. `tiercache status` shows what firmware found.")
    matches = running
    if name is not None:
        device = Path(os.path.realpath(name)).name
        matches = [volume for volume in running if device == volume.name or name == volume.get("label")]
    if len(matches) != 1:
        problem = f"{name} is not a running volume" if not matches else "There are several volumes"
        choices = ", ".join(f"/dev/{volume.name}" for volume in running)
        raise TierCacheError(f"{problem}. Name one with --volume: {choices}.")
    return matches[0]
