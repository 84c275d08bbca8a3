"""`install-driver`, `uninstall-driver` and `rescue-image`, on image files and a fake machine."""

import ssl
import struct

import pytest

from Support import secure_boot
from Support.fake_host import FakeHost
from tiercache import process
from tiercache.cli import main
from tiercache.dev.vm import new_image
from tiercache.install import esp, places
from tiercache.system import efi_variables, release

MIB = 1 << 20
ESP_GUID = "11111111-2222-4333-8444-555555555555"


@pytest.fixture
def tiercache(capsys):
    def run(*arguments, fails=None):
        status = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert status == (1 if fails else 0), output.err
        assert (fails or "") in output.err
        return output.out

    return run


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """With an ESP on /efi, and other people's load options."""
    fake = FakeHost(tmp_path / "host", monkeypatch)
    disk = new_image(fake.write("dev/sda", b""), 8 * MIB)
    process.run(["sfdisk", disk], input=f"label: gpt\nstart=1MiB, size=2MiB, type=uefi, uuid={ESP_GUID}\ntype=linux\n")
    fake.mount("/efi", fake.block("sda/sda1"))
    (fake.root / "efi").mkdir()
    for kind in ("Boot", "Driver"):
        fake.variable(f"{kind}0000", struct.pack("<IH", 1, 0) + "other\0".encode("utf-16-le"))
        # Number 1 is named but does not exist.
        fake.variable(f"{kind}Order", struct.pack("<2H", 0, 1))
    return fake


def files_on(machine):
    return sorted(file.name for file in (machine.root / "efi").rglob("*") if file.is_file())


def test_installs_upgrades_and_uninstalls_on_a_mounted_esp(machine, tiercache):
    before = machine.variables()
    tiercache("install-driver", "--esp", "/efi", "--dry-run")
    assert (machine.variables(), files_on(machine)) == (before, [])

    tiercache("install-driver", "--esp", "/efi", "--yes")
    installed = machine.variables()
    assert installed["DriverOrder"] == struct.pack("<4H", 0, 1, 2, 3)
    assert installed["BootOrder"] == struct.pack("<3H", 0, 1, 2)
    assert struct.pack("<IQQ", 1, 2048, 4096) + bytes.fromhex("11111111222233438444") in installed["Driver0002"]
    assert files_on(machine) == ["BOOTX64.EFI", "TierCacheDxe.efi", "TierCacheFallback.efi", "TierCacheSetupDxe.efi"]

    machine.variable("BootOrder", struct.pack("<3H", 2, 0, 1))
    machine.write(f"efi/{esp.DRIVER}", "an earlier release")
    tiercache("install-driver", "--esp", "/efi", "--yes", "--no-setup-page")
    assert (machine.root / "efi" / esp.DRIVER).read_bytes() == release.module("TierCacheDxe.efi").read_bytes()
    assert machine.variables()["BootOrder"] == struct.pack("<3H", 2, 0, 1)
    assert machine.variables()["DriverOrder"] == struct.pack("<3H", 0, 1, 2)
    assert "Driver0003" not in machine.variables()
    assert "TierCacheSetupDxe.efi" not in files_on(machine)

    tiercache("uninstall-driver", "--esp", "/efi", "--yes")
    assert (machine.variables(), files_on(machine)) == (before, [])
    assert "Nothing was changed" in tiercache("uninstall-driver", "--yes")


def test_another_systems_default_loader_is_kept(machine, tiercache):
    loader = machine.write(f"efi/{esp.DEFAULT_LOADER}", "shim")
    assert "was kept" in tiercache("install-driver", "--esp", "/efi", "--yes")
    tiercache("uninstall-driver", "--esp", "/efi", "--yes")
    assert loader.read_text() == "shim"


def test_uninstall_refuses_while_the_root_is_cached(machine, tiercache):
    tiercache("install-driver", "--esp", "/efi", "--yes")
    installed = machine.variables(), files_on(machine)
    machine.cache_the_root()
    tiercache("uninstall-driver", "--esp", "/efi", "--yes", fails="runs from a cached volume")
    assert (machine.variables(), files_on(machine)) == installed


def test_refuses_a_place_that_firmware_cannot_read(machine, tiercache):
    before = machine.variables()
    tiercache("install-driver", "--esp", "/efi/EFI", "--yes", fails="No drive is mounted")
    tiercache("install-driver", "--esp", "/", "--yes", fails="not an EFI system partition")
    machine.cache_the_root()
    machine.mount("/efi", machine.block("bcache0/bcache0p1"))
    tiercache("install-driver", "--esp", "/efi", "--yes", fails="is on a cached volume")
    assert (machine.variables(), files_on(machine)) == (before, [])


def test_secure_boot_needs_a_key_in_db(machine, tiercache, tmp_path):
    key, certificate = secure_boot.make_key(tmp_path)
    other_key, _ = secure_boot.make_key(tmp_path, "other")
    install = ("install-driver", "--esp", "/efi", "--yes")
    machine.variable("SecureBoot", b"\1")
    tiercache(*install, fails="Secure Boot is on")
    tiercache(*install, "--key", key, fails="both --key and --cert")
    tiercache(*install, "--key", key, "--cert", key, fails="not a certificate")
    tiercache(*install, "--key", key, "--cert", certificate, fails="not in Secure Boot's db")
    machine.variable("db", b"list" + ssl.PEM_cert_to_DER_cert(certificate.read_text()), efi_variables.IMAGE_SECURITY)
    tiercache(*install, "--key", other_key, "--cert", certificate, fails="matching pair")
    assert files_on(machine) == []

    tiercache(*install, "--key", key, "--cert", certificate)
    for name in (esp.DRIVER, esp.SETUP_PAGE, esp.FALLBACK, esp.DEFAULT_LOADER):
        process.run(["sbverify", "--cert", certificate, machine.root / "efi" / name])


def tail_of(image):
    with image.open("rb") as file:
        file.seek((1 + esp.SIZE_MIB) * MIB)
        return file.read()


def test_carves_once_and_the_cache_survives_upgrades(machine, tiercache, tmp_path):
    before = machine.variables()
    drive, backing = new_image(tmp_path / "cache.img", 128 * MIB), new_image(tmp_path / "backing.img", 128 * MIB)
    assert "ERASE" in tiercache("install-driver", "--cache", drive, "--dry-run")
    assert places.on_cache_drive(drive) is None
    tiercache("install-driver", "--cache", drive, "--yes")
    files = places.on_cache_drive(drive).files
    driver = files.read(esp.DRIVER)
    assert driver == release.module("TierCacheDxe.efi").read_bytes()

    tiercache("create", "--cache", drive, "--backing", backing, "--wipe-cache", "--yes")
    assert files.read(esp.DRIVER) == driver
    cache = tail_of(drive)
    assert cache.strip(b"\0")

    files.write(esp.DRIVER, b"an earlier release")
    assert "ERASE" not in tiercache("install-driver", "--cache", drive, "--wipe-cache", "--yes")
    assert files.read(esp.DRIVER) == driver
    tiercache("uninstall-driver", "--cache", drive, "--yes")
    assert [files.read(name) for name in (esp.DRIVER, esp.DEFAULT_LOADER)] == [None, None]
    assert tail_of(drive) == cache
    assert machine.variables() == before

    (tmp_path / "esp.img").write_bytes(drive.read_bytes()[MIB : (1 + esp.SIZE_MIB) * MIB])
    process.run(["fsck.fat", "-n", tmp_path / "esp.img"])


def test_a_drive_that_holds_data_is_not_carved(tiercache, tmp_path):
    drive = new_image(tmp_path / "cache.img", 128 * MIB)
    process.run(["mkfs.fat", drive])
    before = drive.read_bytes()
    tiercache("install-driver", "--cache", drive, "--yes", fails="--wipe-cache")
    tiercache("uninstall-driver", "--cache", drive, "--yes", fails="no driver partition")
    assert drive.read_bytes() == before
    tiercache("install-driver", "--cache", drive, "--yes", "--wipe-cache")
    tiercache("install-driver", "--cache", tmp_path / "missing", "--yes", fails="No such file")


def test_rescue_image_overwrites_nothing_and_leaves_nothing_when_it_fails(tiercache, tmp_path):
    (tmp_path / "old").write_text("mine")
    tiercache("rescue-image", "-o", tmp_path / "old", fails="already exists")
    tiercache("rescue-image", "-o", tmp_path / "new", "--key", "none", "--cert", "none", fails="Signing failed")
    assert [file.name for file in tmp_path.iterdir()] == ["old"]
