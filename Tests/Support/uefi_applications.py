"""The applications that tests run inside OVMF."""

from pathlib import Path

from tiercache.dev import firmware
from tiercache.dev.firmware import edk2


def folder() -> Path:
    """A read-only folder with each .efi of Tests/Uefi/Tests.dsc.inc."""
    lists = ["Tests/Uefi/Tests.dsc.inc"]
    return firmware.build_modules("test-applications", "RELEASE", edk2.find(), lists, ["-D", "TIERCACHE_TESTS"])
