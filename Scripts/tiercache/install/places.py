"""Where the driver goes: a partition of its own at the front of the cache drive, or a mounted ESP."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

from tiercache.errors import TierCacheError
from tiercache.install import esp
from tiercache.install.variables import Partition
from tiercache.system import disktool, host

_DRIVER_PARTITION = "TierCache driver"
_ESP_TYPE = UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b")


@dataclass(frozen=True)
class Place:
    files: esp.FileSystem
    partition: Partition


def _esps(drive: Path) -> list[tuple[dict[str, Any], Partition]]:
    """The drive's EFI system partitions. None if it has no valid GPT."""
    result = disktool.run(["partitions", drive], check=False)
    if result.returncode != 0:
        return []
    table = json.loads(result.stdout)
    block = table["block_size"]
    return [
        (entry, Partition(entry["number"], entry["offset"] // block, entry["size"] // block, UUID(entry["guid"])))
        for entry in table["partitions"]
        if UUID(entry["type"]) == _ESP_TYPE
    ]


def _sysfs(drive: Path) -> Path:
    return host.path(f"/sys/class/block/{drive.resolve().name}").resolve()


def on_cache_drive(drive: Path) -> Place | None:
    """The driver partition, if the drive has been carved."""
    for entry, partition in _esps(drive):
        if entry["name"] != _DRIVER_PARTITION:
            continue
        if drive.is_block_device():
            # Writing underneath a mounted file system would corrupt it.
            for point, device in host.mounts().items():
                if device and device.parent == _sysfs(drive) and _number(device) == partition.number:
                    return Place(esp.Mounted(host.path(point)), partition)
        return Place(esp.Unmounted(drive, entry["offset"]), partition)
    return None


def _number(device: Path) -> int | None:
    file = device / "partition"
    return int(file.read_text()) if file.exists() else None


def mounted(folder: Path) -> Place:
    """A mounted ESP that firmware can read without the driver."""
    device = host.mounts().get(str(folder.resolve()))
    if device is None:
        raise TierCacheError(f"No drive is mounted on {folder}. Give the mount point of an EFI system partition.")
    if host.is_cached(device):
        raise TierCacheError(
            f"{folder} is on a cached volume, which firmware cannot read until it has the driver. "
            "Use --cache, or an ESP on another drive."
        )
    for _, partition in _esps(host.path(f"/dev/{device.parent.name}")) if _number(device) else []:
        if partition.number == _number(device):
            return Place(esp.Mounted(host.path(str(folder.resolve()))), partition)
    raise TierCacheError(f"{folder} is not an EFI system partition on a GPT drive. Give one that is, or use --cache.")


def carve(drive: Path, files: Mapping[str, bytes], *options: str) -> None:
    """Give a drive a GPT whose first partition holds the files. `options` are those of `tiercache-disk carve`."""
    block_size = int((_sysfs(drive) / "queue/logical_block_size").read_text()) if _is_whole_drive(drive) else 512
    with tempfile.TemporaryDirectory() as scratch:
        image = Path(scratch, "esp.img")
        esp.make_image(image, files, block_size)
        disktool.run(["carve", "--device", drive, "--esp", image, *options])


def _is_whole_drive(drive: Path) -> bool:
    if not drive.is_block_device():
        return False
    if _number(_sysfs(drive)) or host.is_cached(_sysfs(drive)):
        raise TierCacheError(f"{drive} is a partition or a cached volume. Give the whole cache drive.")
    return True
