"""What is mounted where, and what fstab would mount. findmnt reads both tables."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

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
    type: str
    # False for a bind mount of a folder inside the file system.
    is_whole: bool
    is_read_only: bool

    def lies_on(self, disk: Device) -> bool:
        return any(disk in device.stack() for device in self.devices)

    def is_covered(self, table: "list[Mount]") -> bool:
        """Whether a later mount of its table hides it. The root may be listed late, and hides nothing."""
        later = table[next(index for index, each in enumerate(table) if each is self) + 1 :]
        return any(each.point != "/" and Path(self.point).is_relative_to(each.point) for each in later)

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


def _unescaped(field: str) -> str:
    return os.fsdecode(re.sub(rb"\\x([0-9a-f]{2})", lambda code: bytes([int(code[1], 16)]), field.encode()))


def _read(table: str, *, check: bool) -> list[Mount]:
    if not sysroot.text(table):
        return []
    command = [str(process.which("findmnt", "util-linux")), "--tab-file", str(sysroot.path(table)), "--noheadings"]
    # Unlike JSON, raw output can spell any name.
    command += ["--raw", "--nofsroot", "--output", "TARGET,SOURCE,MAJ:MIN,FSTYPE,FSROOT,OPTIONS"]
    mounts = []
    for row in process.run(command, env={"LC_ALL": "C"}, check=check).stdout.splitlines():
        point, source, number, kind, root, options = map(_unescaped, row.split(" "))
        # Btrfs reports a made-up device number, and fstab has none.
        device = (devices.by_number(number.strip()) if number else None) or _by_source(source)
        members = _with_btrfs_members(device) if device else ()
        mounts.append(Mount(point, members, kind, is_whole=root in ("", "/"), is_read_only="ro" in options.split(",")))
    return mounts


def every() -> list[Mount]:
    """With those that others cover."""
    return _read("/proc/self/mountinfo", check=True)


def current() -> dict[str, Mount]:
    """By mount point. Where mounts cover each other, this is the one on top."""
    return {mount.point: mount for mount in every()}


def wake(*points: str) -> None:
    """systemd mounts an ESP only when something looks into it, and unmounts it when it has been idle."""
    for point in points:
        with suppress(OSError):
            os.scandir(sysroot.path(point)).close()


def in_fstab() -> list[Mount]:
    # findmnt fails on a table that has no valid line.
    return _read("/etc/fstab", check=False)
