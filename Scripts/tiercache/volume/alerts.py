"""What the service has to tell the owner. tiercache-disk raises and withdraws each alert, as a small file."""

from datetime import datetime
from typing import TypedDict

from tiercache.system import disktool, sysroot, users
from tiercache.volume import lost_files, sysfs

KEPT = "/var/lib/tiercache/service"
# The service brings the first folder's alerts into the second at its start. A failing disk can leave only the second.
_FOLDERS = (f"{KEPT}/alerts", "/run/tiercache/alerts")
_ABOUT_LOST_DATA = ("unreadable", "data-lost")


class Alert(TypedDict):
    topic: str
    message: str
    raised: str
    # None if the volume is not running.
    device: str | None
    # Only root is told, and only of data that cannot be read.
    affected: lost_files.Affected | None


def affected(volume: sysfs.Volume, topic: str) -> lost_files.Affected | None:
    """What lies on the ranges that the service could not read, if it has found any."""
    ranges = sysroot.text(f"{KEPT}/{topic}/{volume.lasting_name}")
    return lost_files.remembered(volume, ranges) if ranges and users.is_root() else None


def current(volumes: list[sysfs.Volume], *, name_files: bool) -> list[Alert]:
    """Oldest first. Naming the files takes a walk through their file system, the first time."""
    by_name = {volume.lasting_name: volume for volume in volumes}
    found: dict[str, Alert] = {}
    for folder in _FOLDERS:
        for file in sysroot.path(folder).glob("[!.]*"):
            name, _, topic = file.name.partition(".")
            message, volume = sysroot.text(f"{folder}/{file.name}"), by_name.get(name)
            if message and (file.name not in found or found[file.name]["message"] != message):
                found[file.name] = {
                    "topic": topic,
                    "message": message,
                    "raised": datetime.fromtimestamp(file.stat().st_mtime).astimezone().isoformat(timespec="seconds"),
                    "device": f"/dev/{volume.name}" if volume else None,
                    "affected": affected(volume, topic)
                    if volume and name_files and topic in _ABOUT_LOST_DATA
                    else None,
                }
    return sorted(found.values(), key=lambda alert: alert["raised"])


def dismiss() -> None:
    users.require_root("dismiss the alerts")
    disktool.run(["dismiss"])
