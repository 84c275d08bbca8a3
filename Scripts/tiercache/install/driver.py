"""Plan and carry out `install-driver` and `uninstall-driver`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.install import esp, load_options, places, signing
from tiercache.system import efi_variables, host


@dataclass(frozen=True)
class Target:
    """The fast drive, or the mount point of an ESP. With neither, only the load options are meant."""

    cache: Path | None
    esp: Path | None

    def is_for_this_machine(self) -> bool:
        """An image file is not, so this machine's firmware variables are left alone."""
        if self.cache is None:
            return True
        # A drive that cannot be opened must not be taken for one without partitions.
        self.cache.open("rb").close()
        return self.cache.is_block_device()

    def find(self) -> places.Place | None:
        if self.esp:
            return places.mounted(self.esp)
        return places.on_cache_drive(self.cache) if self.cache else None


@dataclass(frozen=True)
class InstallPlan:
    target: Target
    files: Mapping[str, bytes]
    # None if the driver has a place already.
    partitioning: places.Partitioning | None
    adds_load_options: bool


@dataclass(frozen=True)
class InstallReport:
    kept_other_default_loader: bool
    warning: str | None


@dataclass(frozen=True)
class UninstallPlan:
    # Where our files are to be deleted, if anywhere.
    place: places.Place | None
    removes_load_options: bool


@contextmanager
def plan_install(
    target: Target, signer: signing.Signer | None, *, setup_page: bool, wipe: bool
) -> Iterator[InstallPlan]:
    """Make every check. The plan can be given to `install` inside the `with` block."""
    if this_machine := target.is_for_this_machine():
        signing.require_loadable(signer)
    place = target.find()
    files = esp.contents(signer, setup_page=setup_page)
    if place is None and target.cache:
        with places.plan_partitioning(target.cache, files, wipe=wipe) as partitioning:
            yield InstallPlan(target, files, partitioning, this_machine)
    else:
        yield InstallPlan(target, files, None, this_machine)


def install(plan: InstallPlan) -> InstallReport:
    warning = plan.partitioning.run() if plan.partitioning else None
    place = plan.target.find()
    if place is None:
        raise TierCacheError(f"The partition table of {plan.target.cache} did not read back. Check the drive.")
    is_default_loader = esp.install(place.files, plan.files)
    if plan.adds_load_options:
        load_options.install(place.partition, plan.files)
    return InstallReport(kept_other_default_loader=not is_default_loader, warning=warning)


def plan_uninstall(target: Target) -> UninstallPlan:
    if this_machine := target.is_for_this_machine():
        host.require_uncached_root("the driver is removed")
        efi_variables.require_available()
    place = target.find()
    if target.cache and place is None:
        raise TierCacheError(f"{target.cache} has no driver partition. Check the drive's name.")
    return UninstallPlan(place, removes_load_options=this_machine and load_options.installed())


def uninstall(plan: UninstallPlan) -> None:
    if plan.removes_load_options:
        load_options.uninstall()
    if plan.place:
        esp.uninstall(plan.place.files)
