"""Plan and carry out `install-driver` and `uninstall-driver`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tiercache import signals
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
        if self.cache.exists() and not (self.cache.is_block_device() or self.cache.is_file()):
            raise TierCacheError(f"{self.cache} is neither a drive nor an image file. Check the name.")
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
    # False if firmware shows no BootOrder to add it to.
    adds_fallback_option: bool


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
    adds_fallback = this_machine and load_options.has_boot_order()
    if this_machine:
        partition = place.partition if place else load_options.NOWHERE
        efi_variables.require_writable(load_options.for_install(partition, files))
    if place:
        esp.require_writable(place.files, esp.for_install(place.files, files))
    if place is None and target.cache:
        with places.plan_partitioning(target.cache, files, wipe=wipe) as partitioning:
            yield InstallPlan(target, files, partitioning, this_machine, adds_fallback)
    else:
        yield InstallPlan(target, files, None, this_machine, adds_fallback)


@contextmanager
def _all_or_nothing() -> Iterator[ExitStack]:
    """Yields a stack for the steps that undo the work. They run if the block fails."""
    signals.ignore_until_exit()
    with ExitStack() as undo:
        yield undo
        undo.pop_all()


def install(plan: InstallPlan) -> InstallReport:
    """If this fails, the variables and the files are as they were. Only the partitioning cannot be undone."""
    with _all_or_nothing() as undo:
        if plan.partitioning and plan.adds_load_options:
            # Only trying shows whether firmware takes the options, and that must be known before the drive is erased.
            efi_variables.write(load_options.placeholders(plan.files), undo)
        warning = plan.partitioning.run() if plan.partitioning else None
        place = plan.target.find()
        if place is None:
            raise TierCacheError(f"The partition table of {plan.target.cache} did not read back. Check the drive.")
        esp.change(place.files, esp.for_install(place.files, plan.files), undo)
        if plan.adds_load_options:
            efi_variables.write(load_options.for_install(place.partition, plan.files), undo)
    return InstallReport(kept_other_default_loader=not esp.default_loader_is_free(place.files), warning=warning)


def plan_uninstall(target: Target) -> UninstallPlan:
    if this_machine := target.is_for_this_machine():
        host.require_uncached_root("the driver is removed")
        efi_variables.require_available()
    place = target.find()
    if target.cache and place is None:
        raise TierCacheError(f"{target.cache} has no driver partition. Check the drive's name.")
    options = load_options.for_uninstall() if this_machine else {}
    # Deleting needs no room.
    efi_variables.require_writable(dict.fromkeys(options, b""))
    if place:
        esp.require_writable(place.files, esp.for_uninstall(place.files))
    return UninstallPlan(place, removes_load_options=bool(options))


def uninstall(plan: UninstallPlan) -> None:
    with _all_or_nothing() as undo:
        if plan.removes_load_options:
            efi_variables.write(load_options.for_uninstall(), undo)
        if plan.place:
            esp.change(plan.place.files, esp.for_uninstall(plan.place.files), undo)
