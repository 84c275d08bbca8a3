"""Plan and carry out create, enable, disable, attach, detach and mend."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tiercache import process
from tiercache.convert import boot_checks, initramfs
from tiercache.convert.problems import refuse_if_any
from tiercache.install import places
from tiercache.system import devices, disktool, disktool_json, mounts, sysroot
from tiercache.system.devices import Device

Kind = Literal["create", "enable", "disable", "attach", "detach", "mend"]

_MIGHT_NOT_BOOT = "The machine might not boot afterwards, so nothing was changed:"
_WOULD_NOT_MOUNT = "A file system would no longer be found, so nothing was changed:"


@dataclass(frozen=True)
class Request:
    kind: Kind
    backing: Path
    cache: Path | None
    # The tool's flags that permit a loss, such as --wipe-cache.
    consents: Sequence[str] = ()
    skip_boot_checks: bool = False
    # The caller installs the driver before the next boot, which then checks that it ran.
    driver_comes: bool = False


@dataclass(frozen=True)
class Plan:
    """A job that has passed every check. It has no steps if the drives are already as the user wants them."""

    arguments: Sequence[str]
    job: disktool_json.Job
    # The system runs from the disk, so the job is only stored now, and the initramfs does it.
    at_next_boot: bool
    # The disk can be booted from, and afterwards only with the driver.
    will_need_driver: bool


def _runs_system(disk: Device) -> bool:
    return any(mount.lies_on(disk) for point, mount in mounts.current().items() if point in mounts.SYSTEM_POINTS)


def _needs_a_stop(request: Request) -> bool:
    """Whether the job can be left to the next boot, because it cannot be done while the volume is in use."""
    if request.kind == "attach":
        # That boot also shows whether the driver on a new fast drive runs.
        return request.driver_comes or not {"--discard-dirty", "--trust-cache"}.isdisjoint(request.consents)
    return request.kind in ("enable", "disable")


def check_enable(device: Device, *, skip_boot_checks: bool, driver_comes: bool = False) -> boot_checks.Disk:
    """Refuse unless this machine will still start once the disk is a volume."""
    disk = boot_checks.examine(device)
    found = boot_checks.problems(disk, driver_comes=driver_comes)
    problems = [problem for problem in found if not (problem.unchecked and skip_boot_checks)]
    refuse_if_any(problems, _MIGHT_NOT_BOOT if disk.starts_system else _WOULD_NOT_MOUNT)
    return disk


def plan(request: Request) -> Plan:
    """Make every check, and change nothing."""
    device = devices.by_node(request.backing)
    later = _needs_a_stop(request) and device is not None and _runs_system(device)
    arguments = [request.kind, f"--backing={request.backing}", *request.consents]
    arguments += [f"--cache={request.cache}"] if request.cache else []
    arguments += ["--at-next-boot"] if later else []
    job = disktool.plan_job(arguments)

    if job["steps"] and request.kind == "disable" and device:
        refuse_if_any(
            boot_checks.problems_without_volume(device, runs_system=later),
            _MIGHT_NOT_BOOT if later else _WOULD_NOT_MOUNT,
        )
    needs_driver = False
    if job["steps"] and request.kind == "enable" and device:
        disk = check_enable(device, skip_boot_checks=request.skip_boot_checks, driver_comes=request.driver_comes)
        needs_driver = disk.starts_system or bool(places.esps(request.backing))
    elif job["steps"] and later:
        # If the next initramfs ignored the request, a later one would run it when nobody expects that.
        refuse_if_any(initramfs.problems(), "The next boot could not do this, so nothing was changed:")
    return Plan(arguments, job, later, needs_driver)


def run(planned: Plan) -> disktool_json.Job:
    """Carry out the plan, or store it for the next boot. Steps and progress go to standard error."""
    forbid_hibernation = sysroot.path("/usr/lib/tiercache/forbid-hibernation")
    # A kernel that resumed after the conversion would write to disks that are no longer as it left them.
    if planned.at_next_boot and planned.job["steps"] and forbid_hibernation.exists():
        process.run([forbid_hibernation])
    return disktool.run_job(planned.arguments, planned.job)
