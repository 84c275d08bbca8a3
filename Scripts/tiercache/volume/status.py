"""Gather what `tiercache status` shows. The report is its JSON."""

import re
from collections.abc import Iterator
from typing import TypedDict

from tiercache.errors import TierCacheError
from tiercache.system import devices, disktool, host, sysroot, users
from tiercache.system.devices import Device
from tiercache.system.disktool_json import TEMPERATURE_WARNING, HandOff, Health, PendingRequest
from tiercache.volume import alerts, sysfs, traffic

_WORN_PERCENT = 90


class DriveReport(Health):
    device: str
    model: str
    serial: str
    size: int


class VolumeReport(TypedDict):
    device: str
    label: str
    uuid: str
    size: int
    mode: str
    state: str
    starts_system: bool
    dirty_bytes: int
    hit_percent: float | None
    recent_hit_percent: float | None
    traffic: traffic.Traffic
    cache_used_percent: int | None
    cache: DriveReport | None
    backing: DriveReport
    warnings: list[str]


class Report(TypedDict):
    volumes: list[VolumeReport]
    firmware: HandOff | None
    firmware_problem: str | None
    messages: list[str]
    request: PendingRequest | None
    hibernation_blocked: bool
    alerts: list[alerts.Alert]
    # All that needs the owner's attention.
    problems: list[str]


def _drive(device: Device) -> DriveReport:
    return {
        "device": f"/dev/{device.name}",
        "model": device.identity("model"),
        "serial": device.identity("serial"),
        "size": device.size,
        **disktool.health(device.name),
    }


def _hit_percent(volume: sysfs.Volume, period: str) -> float | None:
    """Unlike bcache's own ratio, this counts the reads that bypassed the cache."""
    hits, misses = (
        sum(volume.amount(f"stats_{period}/cache_{kind}{outcome}") for kind in ("", "bypass_"))
        for outcome in ("hits", "misses")
    )
    return round(100 * hits / (hits + misses), 1) if hits + misses else None


def _used_percent(volume: sysfs.Volume) -> int | None:
    unused = re.search(r"Unused:\s*(\d+)%", volume.get("cache/cache0/priority_stats"))
    return 100 - int(unused[1]) if unused else None


def _no_cache(volume: sysfs.Volume, *, starts_system: bool) -> Iterator[str]:
    """Only a volume with partitions can become a plain disk."""
    yield "No cache is attached."
    if any(device.is_partition_of(Device(volume.name)) for device in devices.named(f"{volume.name}p*")):
        disable = users.command("disable", "--backing", str(volume.backing.node))
        yield f"If the fast drive is dead, {'' if starts_system else 'unmount the volume, and '}run `{disable}`."
    yield f"To go on with a fast drive, run `{users.command('scan')}`."
    if starts_system:
        stick = users.command("rescue-image", "-o", "rescue.img")
        yield f"If the firmware driver was on the dead drive, the next boot needs a stick from `{stick}`."


def _warnings(volume: sysfs.Volume, fast: DriveReport | None, slow: DriveReport, *, system: bool) -> Iterator[str]:
    if volume.get("io_disable") == "1":
        yield "Linux has cut the volume off, because a drive has failed. Keep both drives as they are, and restart."
    if volume.is_halted:
        yield "Write-back is halted, and some data is only on the fast drive."
    if fast is None:
        yield " ".join(_no_cache(volume, starts_system=system))
    elif volume.writes_back:
        if slow["write_cache"]:
            yield "The slow drive's write cache is on, so a power cut can lose data that is being written back."
        if fast["write_cache"]:
            yield "The fast drive's write cache is on, so a power cut can lose data that is not yet written back."
    for drive in filter(None, (fast, slow)):
        warnings = drive["critical_warning_bits"] or 0
        if warnings & TEMPERATURE_WARNING:
            yield f"{drive['device']} is too hot or too cold. Check its cooling: this warning then clears by itself."
        if warnings & ~TEMPERATURE_WARNING:
            yield f"{drive['device']} reports a critical warning. Back up now, and replace it."
        elif (drive["wear_percent"] or 0) >= 100:
            yield f"{drive['device']} has used up its rated writes. Plan to replace it."
        elif (drive["wear_percent"] or 0) >= _WORN_PERCENT:
            yield f"{drive['device']} has nearly used up its rated writes. Plan to replace it."


def _volume(volume: sysfs.Volume, *, system: bool) -> VolumeReport:
    fast, slow = _drive(cache) if (cache := volume.cache) else None, _drive(volume.backing)
    return {
        "device": f"/dev/{volume.name}",
        "label": volume.get("label"),
        "uuid": volume.uuid,
        "size": volume.size,
        "mode": volume.mode,
        "state": volume.get("state"),
        "starts_system": system,
        "dirty_bytes": volume.amount("dirty_data"),
        "hit_percent": _hit_percent(volume, "total"),
        "recent_hit_percent": _hit_percent(volume, "five_minute"),
        "traffic": traffic.of(volume),
        "cache_used_percent": _used_percent(volume),
        "cache": fast,
        "backing": slow,
        "warnings": list(_warnings(volume, fast, slow, system=system)),
    }


def _failed_volume(volume: sysfs.Volume, slow: Device, *, system: bool) -> VolumeReport:
    report = _volume(volume, system=system)
    report["state"] = "failed"
    report["warnings"] = [
        f"Its slow drive, /dev/{slow.name}, has vanished, so every request fails. Reconnect it and restart. "
        "In writeback mode the newest data may be only on the fast drive: keep that as it is."
    ]
    return report


def _other_problems(running: list[sysfs.Volume]) -> Iterator[str]:
    """What concerns no one running volume."""
    for device in sysfs.waiting_backings():
        yield f"The volume on /dev/{device.name} is not running: it waits for its fast drive."
    # The old cache of an uncached volume waits too, but for nothing.
    for device in sysfs.waiting_caches() if all(volume.has_cache for volume in running) else []:
        yield f"/dev/{device.name} is the fast drive of a volume whose slow drive has not appeared."
    if running and sysroot.path("/run/systemd/system").exists() and not sysroot.path("/run/tiercache/serving").exists():
        is_off = "tiercache.off" in sysroot.text("/proc/cmdline").split()
        remedy = "Restart without tiercache.off" if is_off else f"Run `{users.sudo()}systemctl start tiercache.service`"
        yield f"Nothing watches the drives. {remedy}."


def is_repeated(alert: alerts.Alert, volumes: list[VolumeReport]) -> bool:
    """Whether it is about a drive's health, which has just been asked for anew. Only root can ask."""
    for volume in volumes:
        drive = {"cache-health": volume["cache"], "backing-health": volume["backing"]}.get(alert["topic"])
        if volume["device"] == alert["device"] and drive and drive["critical_warning"] is not None:
            return True
    return False


def gather(*, name_files: bool = True) -> Report:
    """The running volumes, the firmware's table, and the messages that tiercache-disk has left since boot."""
    try:
        firmware = disktool.hand_off()
        problem = None if firmware else "No table was published, so the TierCache driver did not run at this boot."
    except TierCacheError as error:
        firmware, problem = None, str(error)
    unstarted = [
        line
        for file in sorted(sysroot.path("/run/tiercache/problems").glob("*"))
        for line in sysroot.text(f"/run/tiercache/problems/{file.name}").splitlines()
    ]
    system = host.system_volumes()
    running = sysfs.volumes()
    volumes = [_volume(volume, system=volume.name in system) for volume in running]
    volumes += (
        _failed_volume(each, slow, system=each.name in system) for each, slow in sysfs.without_slow_drive().items()
    )
    raised = alerts.current(running, name_files=name_files)
    others = [*unstarted, *_other_problems(running)]
    problems = [f"{volume['device']}: {warning}" for volume in volumes for warning in volume["warnings"]]
    problems += (alert["message"] for alert in raised if not is_repeated(alert, volumes))
    return {
        "volumes": volumes,
        "firmware": firmware,
        "firmware_problem": problem,
        "messages": list(dict.fromkeys([*sysroot.text("/run/tiercache/notes").splitlines(), *others])),
        "request": disktool.pending_request(),
        "hibernation_blocked": sysroot.path("/run/systemd/sleep.conf.d/zz-tiercache.conf").exists(),
        "alerts": raised,
        "problems": list(dict.fromkeys([*problems, *others])),
    }
