"""What an integrator reads from a DEBUG build of the driver, on firmware that was built without it."""

import re

from Support import layered, setup_page, uefi_applications, uefi_shell
from Support.stock_firmware import STOCK
from Support.volume_shell import drives, failing, failing_flushes
from tiercache.dev import firmware
from tiercache.dev.vm import Drive, Machine, new_image

PREFIX = "TierCacheDxe: "
FAILED = 0x7

EXPECTED = [
    "installed the hand-off table",
    "connecting all storage controllers",
    r".*/NVMe\(.*\): has no bcache superblock",
    r"probe: read of 4096 bytes at 4096: Device Error",
    r".*/Sata\(.*\): claimed as a backing",
    r".*/NVMe\(.*\): claimed as a cache",
    r".*-1\): superblock ok, flush method ATA Pass Thru",
    "members found: 3",
    r".*-1\): verdict cached, cause ok, writable",
    r".*\(alone\): verdict dirty-without-cache, cause cache-absent, not writable",
    r"journal at \d+.*, \d+ leaf keys, \d+ stale pointers, [1-9]\d* reads, [1-9]\d* bytes of memory",
    r".*/Sata\(.*\)/VenHw\(.*\): published",
    r".*-1\): flush failed",
    "action 2: Device Error",
]


def test_discovery_verdicts_and_failed_requests_are_logged(tmp_path):
    disks = [
        *drives(layered.copy("dirty", tmp_path), backing={"bus": "sata", "blkdebug": failing_flushes(tmp_path / "a")}),
        Drive("alone", layered.copy("other", tmp_path).backing),
        Drive("blank", new_image(tmp_path / "blank.img", 1 << 20)),
        Drive("bad", new_image(tmp_path / "bad.img", 1 << 20), blkdebug=failing(tmp_path / "b", "read", 8)),
    ]
    files = [firmware.drivers("DEBUG") / "TierCacheDxe.efi", firmware.drivers() / "TierCache.efi"]
    with uefi_shell.start(Machine(disks, firmware=STOCK), files, connect=False) as shell:
        shell.run("load -nc TierCacheDxe.efi")
        setup_page.tool(shell, "detach dirty -y", FAILED)
        log = re.findall(f"{PREFIX}(.*)", shell.vm.output)
    assert [each for each in EXPECTED if not any(re.fullmatch(each, line) for line in log)] == [], "\n".join(log)


def test_failed_calls_are_named(tmp_path):
    files = [firmware.drivers("DEBUG") / "TierCacheDxe.efi", uefi_applications.folder() / "VolumeTest.efi"]
    with uefi_shell.start(Machine(drives(layered.copy("dirty", tmp_path)), firmware=STOCK), files) as shell:
        shell.run("load TierCacheDxe.efi")
        output = shell.run("VolumeTest starve 0")
    assert "status: Success" in output
    for call in ("ClaimMember: AllocateZeroPool", "Allocate: AllocatePool"):
        assert f"{PREFIX}{call}: Out of Resources" in output


def test_the_release_driver_has_no_log():
    assert PREFIX.encode() in (firmware.drivers("DEBUG") / "TierCacheDxe.efi").read_bytes()
    assert PREFIX.encode() not in (firmware.drivers() / "TierCacheDxe.efi").read_bytes()
