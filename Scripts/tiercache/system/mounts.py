"""What is mounted where, and what fstab would mount. findmnt reads both tables."""

import json
from dataclasses import dataclass

from tiercache import process
from tiercache.system import devices, sysroot
from tiercache.system.devices import Device

ESP_POINTS = ("/boot/efi", "/efi", "/boot")
# The system cannot start without what is mounted here.
SYSTEM_POINTS = frozenset({"/", "/usr", *ESP_POINTS})


@dataclass(frozen=True)
class Mount:
    """A file system. It has no device if it is virtual or remote, and may have several if it is Btrfs."""

    point: str
    devices: tuple[Device, ...]

    def lies_on(self, disk: Device) -> bool:
        return any(disk in device.stack() for device in self.devices)

    @property
    def is_cached(self) -> bool:
        return any(device.volume() for device in self.devices)


def _by_source(source: str) -> Device | None:
    tag, _, value = source.partition("=")
    if tag in ("UUID", "LABEL", "PARTUUID", "PARTLABEL"):
        source = f"/dev/disk/by-{tag.lower()}/" + value.strip("\"'").replace(" ", r"\x20")
    return devices.by_node(sysroot.path(source)) if source.startswith("/dev/") else None


def _with_btrfs_members(device: Device) -> tuple[Device, ...]:
    members = sysroot.path("/sys/fs/btrfs").glob(f"*/devices/{device.name}")
    others = [Device(link.name) for member in members for link in sorted(member.parent.iterdir())]
    return tuple(dict.fromkeys([device, *others]))


def _read(table: str, *, check: bool) -> list[Mount]:
    if not sysroot.text(table):
        return []
    command = [str(process.which("findmnt", "util-linux")), "--tab-file", str(sysroot.path(table)), "--json"]
    listing = process.run([*command, "--list", "--nofsroot", "--output", "TARGET,SOURCE,MAJ:MIN"], check=check)
    mounts = []
    for row in json.loads(listing.stdout)["filesystems"] if listing.stdout.strip() else []:
        # Btrfs reports a made-up device number, and fstab has none.
        device = devices.by_number(row["maj:min"].strip()) if row["maj:min"] else None
        device = device or _by_source(row["source"] or "")
        mounts.append(Mount(row["target"], _with_btrfs_members(device) if device else ()))
    return mounts


def current() -> dict[str, Mount]:
    """By mount point. Where mounts cover each other, this is the one on top."""
    return {mount.point: mount for mount in _read("/proc/self/mountinfo", check=True)}


def in_fstab() -> list[Mount]:
    # findmnt fails on a table that has no valid line.
    return _read("/etc/fstab", check=False)
