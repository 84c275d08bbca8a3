"""`flash`, on flashrom's emulated chips."""

import io
import os
import shlex
import signal
import subprocess
import sys
import time
from uuid import UUID

import pytest

from Support import rom_images as images
from Support.fake_host import FakeHost
from tiercache import paths, process
from tiercache.cli import main
from tiercache.rom import backups, dump, flashrom
from tiercache.rom.flashrom import Chip
from tiercache.system import release

# The top 256 KiB, which is the second half of the DXE volume below and the boot block.
PARTLY_LOCKED = ",hwwp=yes,spi_status=0x84"


@pytest.fixture(scope="module")
def original():
    files = [images.driver(UUID(int=20), 40 * images.KIB, seed=20)]
    outer = images.volume([images.compressed(images.dxe_volume(*files))], 272 * images.KIB)
    return images.intel_chip(outer + images.boot_block())


def flipped(image, offset):
    changed = bytearray(image)
    changed[offset] ^= 1
    return bytes(changed)


class Bench:
    """A dummy W25Q128FV, and a record of what flashrom was asked to do with it."""

    def __init__(self, folder, contents, monkeypatch):
        self.chip, self.backup = folder / "chip.bin", folder / "backup.bin"
        self.chip.write_bytes(contents)
        self.host = FakeHost(folder / "host", monkeypatch)
        self.operations = []
        self.faults = {}
        real = Chip._flashrom

        def recorded(chip, *arguments):
            self.operations.append(next(word for word in ("--read", "--write", "--wp-status") if word in arguments))
            fault = self.faults.get((self.operations[-1], self.operations.count(self.operations[-1])), lambda: "")
            return real(Chip(chip.programmer + (fault() or ""), chip.name), *arguments)

        monkeypatch.setattr(Chip, "_flashrom", recorded)

    def flash(self, *arguments, parameters="", backup=None):
        programmer = f"dummy:emulate=W25Q128FV,image={self.chip}{parameters}"
        return main(["flash", "--programmer", programmer, "--backup", str(backup or self.backup), *map(str, arguments)])


@pytest.fixture
def bench(tmp_path, monkeypatch, original):
    (tmp_path / "ours.ffs").write_bytes(images.driver(images.OURS, 20 * images.KIB))
    monkeypatch.setattr(release, "drivers", lambda suffix, setup_page: [tmp_path / "ours.ffs"])
    return Bench(tmp_path, original, monkeypatch)


def test_flashes_once_and_restores(bench, original, tmp_path):
    assert bench.flash("--yes") == 0
    assert bench.operations == ["--read", "--read", "--wp-status", "--read", "--write", "--read"]
    assert bench.backup.read_bytes() == original
    flashed = dump.parse(bench.chip.read_bytes())
    assert images.OURS in [file.guid for file in flashed.dxe.files]
    assert flashed.data[: flashed.bios.start] == original[: flashed.bios.start]

    assert bench.flash("--yes", backup=tmp_path / "second.bin") == 0
    assert bench.operations.count("--write") == 1

    # The Management Engine writes to its own region, and a restore must not undo that.
    bench.chip.write_bytes(flashed.data[:8192] + b"ME" + flashed.data[8194:])
    assert bench.flash("--yes", "--restore", bench.backup, backup=tmp_path / "third.bin") == 0
    assert bench.chip.read_bytes() == original[:8192] + b"ME" + original[8194:]


def test_flashrom_agrees_on_where_the_bios_region_is(bench, original, tmp_path):
    programmer = f"dummy:emulate=W25Q128FV,image={bench.chip}"
    process.run(["flashrom", "-p", programmer, "--ifd", "-i", f"bios:{tmp_path}/bios.bin", "-r", tmp_path / "all.bin"])
    assert (tmp_path / "bios.bin").read_bytes() == original[dump.bios_region(original).start :]


def test_a_partly_locked_chip_is_refused_before_any_write(bench, original, capsys):
    assert bench.flash("--yes", parameters=PARTLY_LOCKED) == 1
    assert "write-protected from 0xfc0000 to 0xffffff" in capsys.readouterr().err
    assert "--write" not in bench.operations
    assert bench.chip.read_bytes() == original


def test_a_failed_write_is_restored_despite_ctrl_c(bench, original, capsys):
    half_done = []

    def before_the_restore():
        half_done.append(bench.chip.read_bytes())
        os.kill(os.getpid(), signal.SIGINT)

    bench.faults = {("--write", 1): lambda: PARTLY_LOCKED, ("--write", 2): before_the_restore}
    assert bench.flash("--yes") == 1
    assert "restored and verified" in capsys.readouterr().err
    assert half_done[0] != original
    assert bench.chip.read_bytes() == original


@pytest.mark.soak
@pytest.mark.parametrize("own_chip", [False, True])
def test_a_failed_restore_gives_the_command_that_mends_it(bench, original, monkeypatch, capsys, own_chip):
    monkeypatch.setattr(Chip, "is_this_machines", own_chip)
    bench.host.boot_guard_register(0)
    bench.host.cache_the_root()
    # The chip erases, and then ignores every page program.
    bench.faults = {("--write", attempt): lambda: ",spi_ignorelist=02" for attempt in (1, 2, 3)}
    assert bench.flash("--yes") == 3
    message = capsys.readouterr().err
    assert "DO NOT RESTART" in message
    assert bench.chip.read_bytes() != original
    process.run(shlex.split(message.splitlines()[-1]))
    assert bench.chip.read_bytes() == original


def test_damage_outside_the_written_span_is_noticed_and_restored(bench, original, capsys):
    def damage_the_descriptor():
        bench.chip.write_bytes(b"\xff" * 4096 + bench.chip.read_bytes()[4096:])

    bench.faults = {("--read", 4): damage_the_descriptor}
    assert bench.flash("--yes") == 1
    assert "restored and verified" in capsys.readouterr().err
    assert bench.chip.read_bytes() == original


@pytest.mark.parametrize(("read", "refusal"), [(2, "Two reads of the chip differ"), (3, "changed since its backup")])
def test_reads_that_differ_stop_it(bench, original, capsys, read, refusal):
    def flip_a_bit():
        bench.chip.write_bytes(original[:-1] + b"\xfe")

    bench.faults = {("--read", read): flip_a_bit}
    assert bench.flash("--yes") == 1
    assert refusal in capsys.readouterr().err
    assert "--write" not in bench.operations


def test_a_dry_run_and_a_missing_answer_write_nothing(bench, monkeypatch, capsys):
    assert bench.flash("--dry-run") == 0
    assert "Plan: write" in capsys.readouterr().out
    assert not bench.backup.exists()
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert bench.flash() != 0
    assert "--write" not in bench.operations


def test_boot_guard_in_the_dump_stops_it(bench, original, capsys):
    bench.chip.write_bytes(images.with_fit(original, (0xFFFFE000, 0, 0x0C)))
    assert bench.flash("--yes") == 1
    assert "Boot Guard" in capsys.readouterr().err
    assert "--write" not in bench.operations


def test_the_cpu_is_asked_when_the_chip_is_this_machines(bench, monkeypatch, capsys):
    monkeypatch.setattr(Chip, "is_this_machines", True)
    bench.host.boot_guard_register(1 << 6)
    assert bench.flash("--yes") == 1
    assert "enforces Boot Guard" in capsys.readouterr().err
    assert bench.operations == []


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda image: image[: 8 << 20], "and the chip 16777216"),
        (lambda image: image[:0x100] + b"x" + image[0x101:], "descriptor is not the chip's"),
        (lambda image: image[:4096].ljust(len(image), b"\xff"), "no UEFI firmware"),
        (lambda image: flipped(image, -288 * images.KIB + 80), "header checksum"),
        (lambda image: flipped(image, -288 * images.KIB + 150), "damaged"),
        (lambda image: image[: -16 * images.KIB].ljust(len(image), b"\0"), "does not end with a boot block"),
        (lambda image: image[:-4096].ljust(len(image), b"\xff"), "boot block is erased"),
    ],
)
def test_restore_refuses_a_file_that_is_not_this_boards(bench, original, tmp_path, capsys, change, refusal):
    (tmp_path / "other.bin").write_bytes(change(original))
    assert bench.flash("--yes", "--restore", tmp_path / "other.bin") == 1
    assert refusal in capsys.readouterr().err
    assert "--write" not in bench.operations


def test_restore_checks_every_byte_against_the_saved_checksum(bench, original, tmp_path, capsys):
    saved, copy = tmp_path / "saved.bin", tmp_path / "copy.bin"
    backups.save(saved, original)
    process.run(["sha256sum", "--check", "saved.bin.sha256"], cwd=tmp_path)
    # No checksum in the image covers this byte.
    saved.write_bytes(flipped(original, -100))
    assert bench.flash("--yes", "--restore", saved) == 1
    assert "does not match its checksum" in capsys.readouterr().err
    assert bench.operations == []

    copy.write_bytes(original)
    bench.chip.write_bytes(flipped(original, -100))
    assert bench.flash("--yes", "--restore", copy) == 0
    assert "not every byte could be checked" in capsys.readouterr().out
    assert bench.chip.read_bytes() == original


def test_restore_does_not_get_the_driver_past_boot_guard(bench, monkeypatch, tmp_path, capsys):
    ours = images.raw_file(images.OURS, "TierCacheDxe".encode("utf-16-le"))
    outer = images.volume([images.compressed(images.dxe_volume(ours))], 272 * images.KIB)
    (tmp_path / "injected.bin").write_bytes(images.intel_chip(outer + images.boot_block()))
    monkeypatch.setattr(Chip, "is_this_machines", True)
    bench.host.boot_guard_register(1 << 6)
    assert bench.flash("--yes", "--restore", tmp_path / "injected.bin") == 1
    assert "enforces Boot Guard" in capsys.readouterr().err
    assert "--write" not in bench.operations


def test_the_status_tells_what_the_chip_holds_after_the_terminal_has_closed(bench, original, tmp_path):
    (tmp_path / "good.bin").write_bytes(original)
    bench.chip.write_bytes(flipped(original, -100))
    command = [sys.executable, "-m", "tiercache", "flash", f"--programmer=dummy:emulate=W25Q128FV,image={bench.chip}"]
    command += [f"--backup={bench.backup}", f"--restore={tmp_path}/good.bin", "--yes"]
    terminal, line = os.openpty()
    environment = {**os.environ, "PYTHONPATH": str(paths.source_root() / "Scripts")}
    with subprocess.Popen(command, stdin=line, stdout=line, stderr=line, env=environment) as flash:
        os.close(line)
        with open(terminal, "rb") as screen:
            next(text for text in screen if b"Writing and verifying" in text)
        while flash.poll() is None:
            flash.send_signal(signal.SIGHUP)
            time.sleep(0.002)
    assert (flash.returncode, bench.chip.read_bytes() == original) == (0, True)


def test_restore_refuses_while_the_root_is_cached(bench, capsys):
    bench.host.cache_the_root()
    assert bench.flash("--yes", "--restore", bench.chip) == 1
    assert "runs from a cached volume" in capsys.readouterr().err
    assert bench.operations == []


def test_an_earlier_backup_is_never_overwritten(bench, capsys):
    bench.backup.write_bytes(b"the only good copy")
    assert bench.flash("--yes") == 1
    assert bench.backup.read_bytes() == b"the only good copy"


def test_there_is_no_default_programmer(capsys):
    with pytest.raises(SystemExit):
        main(["flash", "--dry-run"])
    assert "--programmer" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "locked"), [("0x00", False), ("0x1c", True)])
def test_a_chip_without_range_support_is_judged_by_its_status_register(status, locked):
    chip = Chip(f"dummy:emulate=MX25L6436,spi_status={status}", "MX25L6405D")
    assert chip.write_protection() == (f"The chip is write-protected (status register {status})" if locked else None)


@pytest.mark.parametrize(
    "line",
    [
        "Warning: BIOS region SMM protection is enabled!",
        "Warning: Setting BIOS Control at 0xdc from 0xaa to 0x89 failed.",
        "FREG1: BIOS region (0x00200000-0x00ffffff) is read-only.",
        "PR0: Warning: 0x00f00000-0x00ffffff is read-only.",
    ],
)
def test_chipset_locks_count_though_the_chip_is_open(line):
    assert line in flashrom.write_protection(f"{line}\nProtection range: start=0x00000000 length=0x00000000 (none)")


def test_protection_that_cannot_be_read_counts_as_locked():
    assert "cannot tell" in Chip("dummy:emulate=VARIABLE_SIZE,size=65536").write_protection()


@pytest.mark.parametrize("reason", ["can't operate on current WP configuration", "failed to read the current WP", ""])
def test_a_clear_status_register_does_not_excuse_a_failed_query(reason):
    assert "cannot tell" in flashrom.write_protection(
        f"Chip status register is 0x00.\nFailed to get WP status: {reason}"
    )
