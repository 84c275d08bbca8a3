"""Find the files that lie on ranges of a volume, through its partitions, LVM and LUKS."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import TypedDict, cast

from tiercache import files, process
from tiercache.errors import TierCacheError
from tiercache.system import devices, extents, mounts, sysroot
from tiercache.system.devices import Device
from tiercache.volume.sysfs import Volume

_SECTOR = 512
# These give each extent's place on the device. Btrfs gives an address of its own, and FAT gives nothing.
_TELLING = ("ext2", "ext3", "ext4", "xfs", "f2fs")
# Where a device-mapper target has its device, which its offset follows.
_DEVICE_FIELD = {"linear": 3, "crypt": 6}


class Affected(TypedDict):
    files: list[str]
    # One sentence for each place where no file could be named.
    elsewhere: list[str]


def _overlaps(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _moved(ranges: list[range], window: range, to: int) -> list[range]:
    """The parts inside a window, as seen by a device on which the window starts at `to`."""
    shift = to - window.start
    inside = (each for each in ranges if _overlaps(each, window))
    return [range(max(each.start, window.start) + shift, min(each.stop, window.stop) + shift) for each in inside]


def _windows(lower: Device) -> Iterator[tuple[Device, range, int]]:
    """Each device that lies directly on `lower`, the bytes of `lower` that it uses, and where it has them."""
    for number in sorted(lower.folder.glob(f"{lower.name}*/partition")):
        partition = Device(number.parent.name)
        start = int(partition.text("start") or 0) * _SECTOR
        yield partition, range(start, start + partition.size), 0
    for link in sorted(lower.folder.glob("holders/dm-*")):
        holder = Device(link.name)
        table = process.run([process.which("dmsetup", "dmsetup"), "table", holder.node]).stdout
        for fields in map(str.split, table.splitlines()):
            if (at := _DEVICE_FIELD.get(fields[2])) and devices.by_number(fields[at]) == lower:
                start = int(fields[at + 1]) * _SECTOR
                yield holder, range(start, start + int(fields[1]) * _SECTOR), int(fields[0]) * _SECTOR


def _topmost(device: Device, ranges: list[range]) -> Iterator[tuple[Device, list[range]]]:
    """Follows the ranges as far up as they can be followed."""
    left = ranges
    for upper, window, to in _windows(device):
        if inside := _moved(ranges, window, to):
            yield from _topmost(upper, inside)
            left = [each for each in left if each.start < window.start or each.stop > window.stop]
    if left:
        yield device, left


def _extents(path: str) -> Iterator[range]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOATIME)
    try:
        yield from extents.places(descriptor)
    finally:
        os.close(descriptor)


def _walk(top: str) -> Iterator[str]:
    """The files and folders of one file system. What cannot be read is passed over: it may be what was lost."""
    file_system, waiting = os.stat(top).st_dev, [top]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):
            status = os.lstat(path)
            if status.st_dev == file_system and (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                yield path
                if stat.S_ISDIR(status.st_mode):
                    waiting += (os.path.join(path, name) for name in os.listdir(path))


def _search(device: Device, ranges: list[range], found: Affected) -> None:
    table = mounts.every()
    here = (each for each in table if device in each.devices and not each.is_covered(table))
    mount = max(here, key=lambda each: each.is_whole, default=None)
    place = f"/dev/{device.name}"
    if mount is None:
        found["elsewhere"].append(f"Some is on {place}, outside any mounted file system.")
    elif mount.type == "btrfs":
        scrub = process.shell_command(["btrfs", "scrub", "start", "-Br", mount.point])
        found["elsewhere"].append(f"Some is on {place}. `{scrub}` names its files in the kernel's log.")
    elif mount.type not in _TELLING:
        found["elsewhere"].append(f"Some is on {place}, whose {mount.type} file system cannot tell in which file.")
    else:
        unexplained = set(ranges)
        for path in _walk(mount.point):
            with suppress(OSError):
                if hits := {each for extent in _extents(path) for each in ranges if _overlaps(each, extent)}:
                    found["files"].append(path)
                    unexplained -= hits
        if unexplained:
            found["elsewhere"].append(
                f"Some is on {place} but in no file, so in free space or the file system's records. Run fsck."
            )


def find(volume: Device, ranges: list[range]) -> Affected:
    found: Affected = {"files": [], "elsewhere": []}
    for device, its_ranges in _topmost(Device(volume.name), ranges):
        _search(device, its_ranges, found)
    found["files"].sort()
    return found


def remembered(volume: Volume, listing: str) -> Affected:
    """For lines of offset and length. The first answer is kept, because a file that is restored moves elsewhere."""
    key = hashlib.sha256(f"{volume.lasting_name} {listing}".encode()).hexdigest()[:32]
    record = f"/var/lib/tiercache/lost-files/{key}.json"
    with suppress(ValueError):
        return cast(Affected, json.loads(sysroot.text(record)))
    numbers = (map(int, line.split()) for line in listing.splitlines())
    try:
        found = find(volume, [range(offset, offset + length) for offset, length in numbers])
    except (TierCacheError, OSError) as error:
        return {"files": [], "elsewhere": [f"The files could not be looked for: {error}"]}
    # It may be found later in a file system that is not mounted now. The disk for the record may be the failing one.
    if found["files"]:
        with suppress(OSError):
            files.replace(sysroot.path(record), json.dumps(found).encode(), files.PRIVATE)
    return found
