"""Running volumes, as the kernel's bcache driver shows them. Only tiercache-disk and udev change their settings."""

import os
import re
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import devices, sysroot
from tiercache.system.devices import Device


def parse_amount(text: str) -> int:
    """A number as bcache prints it: "0", "4.0M"."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kMGTP]?)", text)
    return int(float(match[1]) * 1024 ** " kMGTP".index(match[2] or " ")) if match else 0


class Volume(Device):
    """A running bcache device."""

    def get(self, attribute: str) -> str:
        """One of its attributes; the cache's are below "cache/"."""
        return self.text(f"bcache/{attribute}")

    def amount(self, attribute: str) -> int:
        """A numeric attribute."""
        return parse_amount(self.get(attribute))

    @property
    def uuid(self) -> str:
        """The backing's device UUID."""
        return self.get("backing_dev_uuid")

    @property
    def lasting_name(self) -> str:
        """Names the service's records. The UUID's first six bytes change when the volume runs without its cache."""
        return self.uuid[len("00000000-0000-") :]

    @property
    def mode(self) -> str:
        """The kernel's name for it."""
        match = re.search(r"\[(\w+)\]", self.get("cache_mode"))
        return match[1] if match else "unknown"

    @property
    def writes_back(self) -> bool:
        """Whether the cache may hold the only copy of some data."""
        return self.mode == "writeback" or self.get("state") == "dirty"

    @property
    def has_cache(self) -> bool:
        return (self.folder / "bcache/cache/cache0").exists()

    @property
    def is_halted(self) -> bool:
        """Whether dirty data is left although the mode makes none, and is not being written back."""
        return self.get("state") == "dirty" and self.mode != "writeback" and self.get("writeback_running") == "0"

    @property
    def backing(self) -> Device:
        """The slow drive."""
        return Device((self.folder / "bcache").resolve().parent.name)

    @property
    def cache(self) -> Device | None:
        """The fast drive, while one is attached."""
        member = self.folder / "bcache/cache/cache0"
        return Device(member.resolve().parent.name) if member.exists() else None


def volumes() -> list[Volume]:
    """Every running volume that has a backing."""
    found = (Volume(device.name) for device in devices.named("bcache*"))
    return [volume for volume in found if volume.get("cache_mode")]


def without_slow_drive() -> dict[Volume, Device]:
    """Volumes that are still open although their slow drive has vanished, with the name that it had."""
    found = (Volume(device.name) for device in devices.named("bcache*") if not device.partition_number)
    links = (
        (volume, link) for volume in found if not volume.get("cache_mode") for link in volume.folder.glob("slaves/*")
    )
    return {volume: Device(link.name) for volume, link in links if not link.exists()}


def waiting_backings() -> list[Device]:
    """Slow drives that the kernel holds, and whose volume waits for its cache."""
    return [device for device in devices.named("*") if device.text("bcache/running") == "0"]


def waiting_caches() -> list[Device]:
    """Fast drives that udev has found, and that tiercache-disk keeps from the kernel until their slow drive comes."""
    records = sorted(sysroot.path("/run/tiercache/offered").glob("*"))
    offered = dict.fromkeys(Device(sysroot.text(f"/run/tiercache/offered/{record.name}")) for record in records)
    return [
        device
        for device in offered
        if not (device.folder / "bcache").exists()
        and "E:ID_FS_TYPE=bcache" in sysroot.text(f"/run/udev/data/b{device.text('dev')}").splitlines()
    ]


def choose(name: str | None) -> Volume:
    """The volume that the user named by device or label, or the only one."""
    running = volumes()
    for volume in without_slow_drive():
        if not running or (name is not None and Path(os.path.realpath(name)).name == volume.name):
            raise TierCacheError(
                f"/dev/{volume.name} has lost its slow drive, so nothing can be written back or changed."
            )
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
