"""What the running system has on a disk."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tiercache import process

ESP_MOUNT_POINTS = ("/boot/efi", "/efi", "/boot")
_SYSTEM_MOUNT_POINTS = frozenset({"/", "/usr", *ESP_MOUNT_POINTS})


@dataclass(frozen=True)
class DiskUse:
    """The device nodes of a disk's partitions, and the mount points of everything that is stacked on the disk."""

    partitions: frozenset[str] = frozenset()
    mount_points: frozenset[str] = frozenset()

    @property
    def holds_system(self) -> bool:
        """Whether the disk cannot be let go of while the system runs."""
        return not self.mount_points.isdisjoint(_SYSTEM_MOUNT_POINTS)


def _walk(devices: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for device in devices:
        yield device
        yield from _walk(device.get("children", []))


def use_of(disk: Path) -> DiskUse:
    """Look a disk up. Nothing uses an image file."""
    if not disk.is_block_device():
        return DiskUse()
    listing = process.run(["lsblk", "--json", "--paths", "--output", "NAME,TYPE,MOUNTPOINTS", disk.resolve()])
    devices = list(_walk(json.loads(listing.stdout)["blockdevices"]))
    return DiskUse(
        frozenset(device["name"] for device in devices if device["type"] == "part"),
        frozenset(point for device in devices for point in device["mountpoints"] if point),
    )
