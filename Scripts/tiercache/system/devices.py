"""Block devices as sysfs shows them, and how they are stacked."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tiercache.system import sysroot

_SECTOR = 512


@dataclass(frozen=True)
class Device:
    """A block device, by its kernel name."""

    name: str

    @property
    def folder(self) -> Path:
        """Its place in sysfs."""
        return sysroot.path(f"/sys/class/block/{self.name}")

    @property
    def node(self) -> Path:
        """Its place in /dev."""
        return sysroot.path(f"/dev/{self.name.replace('!', '/')}")

    def text(self, file: str) -> str:
        """A file in its folder, or nothing if there is no such file."""
        return sysroot.text(f"/sys/class/block/{self.name}/{file}")

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self.text("size") or 0) * _SECTOR

    @property
    def block_size(self) -> int:
        return int(self.disk.text("queue/logical_block_size") or _SECTOR)

    @property
    def partition_number(self) -> int | None:
        return int(number) if (number := self.text("partition")) else None

    @property
    def disk(self) -> "Device":
        """The whole disk of a partition, or the device itself."""
        return Device(self.folder.resolve().parent.name) if self.partition_number else self

    def identity(self, name: str) -> str:
        """The drive's "model" or "serial", if its driver gives one."""
        return self.disk.text(f"device/{name}")

    def bytes_read(self) -> int:
        """By all programs, since boot."""
        return int((self.folder / "stat").read_text().split()[2]) * _SECTOR

    def bytes_written(self) -> int:
        """By all programs, since boot."""
        return int((self.folder / "stat").read_text().split()[6]) * _SECTOR

    def stack(self) -> Iterator["Device"]:
        """This device and then all that it lies on: a partition's disk, or what is under LVM, LUKS, md or bcache."""
        yield self
        slaves = [Device(link.name) for link in sorted(self.folder.glob("slaves/*"))]
        for lower in [self.disk] if self.partition_number else slaves:
            yield from lower.stack()

    def volume(self) -> "Device | None":
        """The bcache device that this one is, or lies on."""
        return next((each for each in self.stack() if each.name.startswith("bcache") and each.disk == each), None)

    def is_partition_of(self, disk: "Device") -> bool:
        """Partitions that kpartx maps count too."""
        return bool(self.partition_number or self.text("dm/uuid").startswith("part")) and disk in self.stack()


def named(pattern: str) -> list[Device]:
    """The devices whose names match a shell pattern."""
    return [Device(folder.name) for folder in sorted(sysroot.path("/sys/class/block").glob(pattern))]


def by_number(number: str) -> Device | None:
    """The device with this MAJOR:MINOR."""
    folder = sysroot.path(f"/sys/dev/block/{number}")
    return Device(folder.resolve().name) if folder.exists() else None


def by_node(path: Path) -> Device | None:
    """The device that a node, or a link to one, stands for. None for an image file."""
    real = Path(os.path.realpath(path))
    if real.parent == sysroot.path("/dev").resolve() and (device := Device(real.name)).folder.exists():
        return device
    if not os.access(real, os.F_OK) or not real.is_block_device():
        return None
    number = real.stat().st_rdev
    return by_number(f"{os.major(number)}:{os.minor(number)}")


def partition_guids() -> dict[Device, str]:
    """Each partition that udev has linked by its GUID."""
    links = sysroot.path("/dev/disk/by-partuuid").glob("*")
    return {device: link.name for link in links if (device := by_node(link))}
