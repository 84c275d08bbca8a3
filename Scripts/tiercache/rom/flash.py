"""Change a flash chip in three steps, `read`, `plan` and `write`, keeping a backup that can undo it."""

from dataclasses import dataclass
from pathlib import Path

from tiercache import process, signals
from tiercache.errors import TierCacheError
from tiercache.rom import backups, dump
from tiercache.rom.flashrom import Chip
from tiercache.rom.inject import inject
from tiercache.system import boot_guard, host, release

EXIT_NOT_RESTORED = 3

_RESTORE_ATTEMPTS = 2


@dataclass(frozen=True)
class Reading:
    """What a chip holds now. `to_restore` is the earlier backup to write, if the driver is not what is wanted."""

    chip: Chip
    contents: bytes
    to_restore: backups.Backup | None


@dataclass(frozen=True)
class Plan:
    """Replace one span of the chip's `old` contents with that of `new`."""

    chip: Chip
    old: bytes
    new: bytes
    span: range

    @property
    def changes_chip(self) -> bool:
        return self.new[self.span.start : self.span.stop] != self.old[self.span.start : self.span.stop]


def _read_twice(chip: Chip) -> bytes:
    """The chip's contents, if two reads agree."""
    process.progress("Reading the chip twice")
    contents = chip.read()
    if chip.read() != contents:
        raise TierCacheError(
            "Two reads of the chip differ, so neither can serve as a backup. Check the clip, the cables and the "
            "power, or lower the programmer's speed. Nothing was written."
        )
    return contents


def _require_writable(chip: Chip) -> None:
    """flashrom finds a locked block only on reaching it, with the blocks before it already changed."""
    if reason := chip.write_protection():
        raise TierCacheError(
            f"{reason}, so a write could stop halfway. Nothing was written. Lift the protection, or use "
            "`tiercache install-driver`, which needs no flashing."
        )


def read(chip: Chip, backup: Path, restore: Path | None, *, dry_run: bool) -> Reading:
    """Check that this machine may be changed, read the chip, and unless it is a dry run, save the backup."""
    backups.require_new(backup)
    if restore:
        host.require_uncached_root("old firmware without the driver is restored")
    elif chip.is_this_machines:
        boot_guard.require_not_enforced()
    to_restore = backups.load(restore) if restore else None
    contents = _read_twice(chip)
    if not dry_run:
        backups.save(backup, contents)
    return Reading(chip, contents, to_restore)


def plan(reading: Reading, *, setup_page: bool) -> Plan:
    """Work out what to write, or refuse."""
    _require_writable(reading.chip)
    if backup := reading.to_restore:
        backups.require_restorable(backup, reading.contents)
        if reading.chip.is_this_machines and backups.holds_driver(backup):
            boot_guard.require_not_enforced()
        return Plan(reading.chip, reading.contents, backup.data, dump.bios_region(backup.data))
    original = dump.parse(reading.contents)
    new = inject(original, release.drivers(".ffs", setup_page=setup_page))
    # Not the whole BIOS region: running firmware may have changed its variables since the read.
    return Plan(reading.chip, reading.contents, new, original.outer.span)


def _holds(chip: Chip, image: bytes, watched: range) -> bool:
    return chip.read()[watched.start : watched.stop] == image[watched.start : watched.stop]


def _write_and_verify(chip: Chip, image: bytes, span: range, watched: range) -> str | None:
    """None once everything watched reads back right, and otherwise what went wrong."""
    try:
        said = chip.write(image, span)
        return None if _holds(chip, image, watched) else said
    except (TierCacheError, OSError) as error:
        return str(error)


def write(planned: Plan, backup: Path) -> None:
    """Carry out a plan. If the chip does not read back right, write its old contents again."""
    chip, old, new, span = planned.chip, planned.old, planned.new, planned.span
    # When an erase fails, flashrom tries larger ones, up to the whole chip: damage is not confined to the span.
    # A running Management Engine writes to its own region, though.
    watched = dump.bios_region(old) if chip.is_this_machines else range(len(old))
    if not _holds(chip, old, watched):
        raise TierCacheError("The chip has changed since its backup was read. Nothing was written. Start again.")
    wanted = old[: span.start] + new[span.start : span.stop] + old[span.stop :]

    signals.ignore_until_exit()
    process.progress("Writing and verifying. Do not turn anything off")
    # Nothing prints from here on: a terminal that has gone must not stop the restore.
    failure = _write_and_verify(chip, wanted, span, watched)
    if failure is None:
        return
    restored = any(_write_and_verify(chip, old, watched, watched) is None for _ in range(_RESTORE_ATTEMPTS))
    if restored:
        raise TierCacheError(f"The write failed. The old contents were restored and verified.\n{failure}")
    # Not `flash --restore`, which refuses on a system that runs from a volume. The chipset guards the other regions.
    region = ["--ifd", "--image", "bios"] if chip.is_this_machines and dump.descriptor(old) else []
    raise TierCacheError(
        f"The write failed, and so did restoring the old contents.\n{failure}\n"
        f"DO NOT RESTART THE BOARD. Copy {backup} to another machine, fix the cause, and run:\n"
        f"  {process.shell_command(['flashrom', *chip.selection, *region, '--write', str(backup)])}",
        exit_code=EXIT_NOT_RESTORED,
    )
