"""Lay out `tiercache status` for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tiercache.commands import _modes
from tiercache.commands._terminal import printable, wrapped
from tiercache.units import format_size

if TYPE_CHECKING:
    from tiercache.system.disktool_json import FirmwareVolume
    from tiercache.volume.alerts import Alert
    from tiercache.volume.lost_files import Affected
    from tiercache.volume.status import DriveReport, Report, VolumeReport
    from tiercache.volume.traffic import Traffic

_LABEL_WIDTH = 15
_BAR_WIDTH = 20
_POLICIES = {
    "admitting": "admitting: the fast drive has room to spare",
    "passing": "passing: the fast drive is too busy to take new data",
    "fetching": "fetching: admitting while pins are fetched",
    "measuring": "measuring: a program has asked for new data to pass by",
    "fixed": "fixed: a volume that may hold dirty data is not steered",
    "off": "off: /etc/tiercache/no-steering exists",
    None: "none: tiercache.service is not running",
}


def _row(label: str, text: str) -> str:
    return wrapped(text, f"  {label}".ljust(_LABEL_WIDTH))


def _bar(percent: float) -> str:
    return f"[{('#' * int(percent * _BAR_WIDTH / 100)).ljust(_BAR_WIDTH, '.')}] {int(percent):3}%"


def _drive(drive: DriveReport) -> str:
    wear = "unknown" if drive["wear_percent"] is None else f"{drive['wear_percent']}%"
    return "  ".join(filter(None, (drive["device"], drive["model"], format_size(drive["size"]), f"wear {wear}")))


def _mode(name: str) -> str:
    if name in _modes.DESCRIPTIONS:
        return f"{name}: {_modes.DESCRIPTIONS[name][0]}"
    return f"{name}: {'nothing new is cached' if name == 'none' else 'not one that TierCache knows'}"


def _traffic(traffic: Traffic) -> Iterator[str]:
    fast, slow = traffic["fast_read_bytes"], traffic["slow_read_bytes"]
    if fast + slow:
        yield _row("Read", f"{_bar(100 * fast / (fast + slow))} from the fast drive")
        yield _row("", f"{format_size(fast)} from the fast drive, {format_size(slow)} from the slow one")
    if passed := traffic["passed_by_bytes"]:
        yield _row("Passed by", f"{format_size(passed)} was read or written without entering the cache")
    hits, recent = traffic["admitted_hit_percent"], traffic["recent_admitted_hit_percent"]
    if hits is not None:
        lately = "" if recent is None else f"; {int(recent)}% lately"
        yield _row("Hit rate", f"{int(hits)}% of the reads that did not pass by{lately}")
    yield _row("Policy", _POLICIES.get(traffic["policy"], str(traffic["policy"])))
    if traffic["refetching"]:
        yield _row("", "fetching again what the cache held, while the volume is idle")


def _firmware(entry: FirmwareVolume) -> Iterator[str]:
    yield _row("Firmware", entry["message"].removeprefix(f"{entry['name']}: "))
    if total := entry["cache_bytes_read"] + entry["backing_bytes_read"]:
        share = 100 * entry["cache_bytes_read"] // total
        wrote = "wrote to the volume" if entry["written"] else "wrote nothing"
        yield _row("Boot loader", f"read {format_size(total)}, {share}% from the fast drive; {wrote}")


def affected_rows(affected: Affected) -> Iterator[str]:
    """Names are not wrapped, so that they can be copied."""
    for path in affected["files"]:
        yield "  File".ljust(_LABEL_WIDTH) + printable(path)
    for sentence in affected["elsewhere"]:
        yield _row("", sentence)


def _alerts(alerts: list[Alert]) -> Iterator[str]:
    for alert in alerts:
        yield _row("Alert", f"{alert['raised'][:16].replace('T', ' ')}: {alert['message']}")
        if alert["affected"]:
            yield from affected_rows(alert["affected"])


def _volume(volume: VolumeReport, alerts: list[Alert]) -> Iterator[str]:
    failed = volume["state"] == "failed"
    health = "FAILED" if failed else "NEEDS ATTENTION" if volume["warnings"] or alerts else "healthy"
    name = " ".join(filter(None, (volume["device"], printable(volume["label"]))))
    yield f"{name} ({format_size(volume['size'])}): {health}"
    for warning in volume["warnings"]:
        yield _row("Warning", warning)
    yield from _alerts(alerts)
    if failed:
        return
    yield _row("Fast drive", _drive(volume["cache"]) if volume["cache"] else "none")
    yield _row("Slow drive", _drive(volume["backing"]))
    is_leaving = volume["state"] == "dirty" and volume["mode"] != "writeback"
    yield _row("Mode", f"{volume['mode']}, but not all is written back yet" if is_leaving else _mode(volume["mode"]))
    for name, drive in (("fast", volume["cache"]), ("slow", volume["backing"])):
        if drive and drive["write_cache"] is False:
            yield _row("", f"the {name} drive's own write cache is off")
    if volume["cache"]:
        yield from _traffic(volume["traffic"])
        if volume["cache_used_percent"] is not None:
            yield _row("Cache used", _bar(volume["cache_used_percent"]))
        yield _row("Dirty data", format_size(volume["dirty_bytes"]) if volume["dirty_bytes"] else "none")


def render(report: Report) -> str:
    """One block for each volume, running or only seen by firmware, then what concerns them all."""
    from tiercache.system import users
    from tiercache.volume import pending, status

    alerts = [alert for alert in report["alerts"] if not status.is_repeated(alert, report["volumes"])]
    firmware = report["firmware"]
    entries = list(firmware["volumes"]) if firmware else []
    blocks = []
    for volume in report["volumes"]:
        block = list(_volume(volume, [alert for alert in alerts if alert["device"] == volume["device"]]))
        seen = (each for each in entries if each["backing"] and each["backing"]["current_uuid"] == volume["uuid"])
        entry = next(seen, None)
        if entry:
            entries.remove(entry)
        if firmware and volume["starts_system"]:
            block += _firmware(entry) if entry else [_row("Firmware", "did not see this volume at this boot")]
        blocks.append(block)
    blocks += [[f"{printable(entry['name'])}: NOT RUNNING", *_firmware(entry)] for entry in entries]
    if not blocks:
        blocks.append(
            ["No cached volume is running." + ("" if report["request"] else " `tiercache scan` gives the next step.")]
        )

    general = [_row("Pending", pending.describe(report["request"]))] if report["request"] else []
    general += _alerts([alert for alert in alerts if alert["device"] is None])
    if alerts:
        general.append(
            _row("Alerts", f"stay until their cause is gone, or you run `{users.command('status', '--dismiss')}`")
        )
    general += [_row("Note", message) for message in report["messages"]]
    if report["firmware_problem"] and any(volume["starts_system"] for volume in report["volumes"]):
        general.append(_row("Firmware", report["firmware_problem"]))
    if firmware and firmware["omitted_volumes"]:
        general.append(_row("Firmware", f"had no room to report {firmware['omitted_volumes']} more volumes"))
    if report["hibernation_blocked"]:
        general.append(_row("Hibernation", "off, because resuming can corrupt a cached volume"))
    return "\n\n".join("\n".join(block) for block in (*blocks, general) if block)
