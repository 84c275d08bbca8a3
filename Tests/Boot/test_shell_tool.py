"""TierCache.efi in the UEFI shell: its commands, its exit codes and its output for scripts."""

import re

import pytest

from Support import demo_pairs, layered, setup_page
from Support.layered import DATA_OFFSET, DIRTY
from Support.setup_page import inspect, records, tool, writes
from Support.volume_shell import both_builds, drives, failing
from tiercache import process
from tiercache.dev import firmware
from tiercache.dev.demo import installation
from tiercache.dev.vm import Drive

WRONG_ARGUMENTS, NOT_OFFERED, CANNOT_BOOT, FAILED, NO_VOLUME, NOT_CONFIRMED = 0x2, 0x3, 0x6, 0x7, 0xE, 0xF


def answer(shell, arguments, keys):
    """Run a command that asks, and return its exit code."""
    shell.vm.send(f"TierCache {arguments}\r")
    shell.vm.expect(r"to confirm: ")
    shell.vm.send(keys)
    shell.vm.expect(r"FS0:\\> ")
    return shell.status()


def alone(pair):
    return Drive(pair.backing.name.split(".")[0], pair.backing, "virtio")


@both_builds
def test_a_dirty_volume_from_list_to_detach(tmp_path, target):
    pair = layered.copy("dirty", tmp_path)
    found = inspect(pair.cache, pair.backing)
    uuid = found["members"][1]["device_uuid"]

    # Nothing has connected the drives yet, so the tool must.
    with setup_page.shell(drives(pair), ovmf=firmware.ovmf(target), connect=False) as shell:
        assert "Volume 1 dirty: ready, cached Module 1 Emulated module TIERCACHE0001-1" in tool(shell, "list")
        details = tool(shell, "info")
        assert "Only in the cache 2048 KiB" in details
        assert "Commands verify detach" in details
        assert records(shell) == {
            "ShellCommand": [["TierCache"]],
            "VolumeInfo": [["1", "dirty", uuid, "cached", "dirty", "writeback", str(6 << 20), str(2 << 20)]],
            "DriveInfo": [
                f"1|Emulated module|{role}|QEMU NVMe Ctrl|TIERCACHE0001-{bus}|{image.stat().st_size}"
                f"|0000:0{bus}:00.0|0000:00:{port}|1|1|0|0".split("|")
                for role, bus, image, port in (("nand", 1, pair.backing, "1C.0"), ("optane", 2, pair.cache, "1C.2"))
            ],
        }
        shell.run("TierCache list -sfo > list.txt")
        assert shell.run("parse list.txt VolumeInfo 5").strip() == "cached"
        assert "Verified." in tool(shell, f"verify {uuid.upper()}")

        for arguments, status in [
            ("format", WRONG_ARGUMENTS),
            ("list -x", WRONG_ARGUMENTS),
            ("list 1", WRONG_ARGUMENTS),
            ("info -y", WRONG_ARGUMENTS),
            ("detach -y", WRONG_ARGUMENTS),
            ("detach 1 2 -y", WRONG_ARGUMENTS),
            ("detach 1 -y -sfo", WRONG_ARGUMENTS),
            ("detach 2 -y", NO_VOLUME),
            ("detach dirt -y", NO_VOLUME),
            ("run-uncached 1 -y", NOT_OFFERED),
            ("salvage 1 -y", NOT_OFFERED),
        ]:
            tool(shell, arguments, status)
        assert answer(shell, "detach 1", "y\r") == NOT_CONFIRMED
        assert answer(shell, "detach 1", "DETACH\x1b") == NOT_CONFIRMED
        shell.run("echo no > no.txt")
        tool(shell, "detach 1 < no.txt", NOT_CONFIRMED)
        for arguments in ("help", "-?"):
            assert "run-uncached Opens a clean volume" in tool(shell, arguments)
        assert writes(shell.vm) == 0

        assert answer(shell, "detach dirty", "detacx\bh\r") == 0
        assert "Write back and detach: 100%" in shell.vm.output
        assert records(shell)["VolumeInfo"][0][3:5] == ["uncached", "none"]
        tool(shell, "detach 1 -y", NOT_OFFERED)
        shell.run("reconnect -r")
        assert sorted(row[3] for row in records(shell)["VolumeInfo"]) == ["cache-only", "uncached"]

    assert pair.backing.read_bytes()[DATA_OFFSET:] == pair.reading.read_bytes()


@both_builds
def test_backings_without_their_caches(tmp_path, target):
    pairs = {name: layered.copy(name, tmp_path) for name in ("dirty", "other", "writeback", "writethrough")}
    layered.edit_superblock(pairs["other"].backing, {72: b'1"^%s\x1b\xff\0'})
    images = {name: pair.backing.read_bytes() for name, pair in pairs.items()}

    def verdicts():
        return {row[1]: row[3] for row in records(shell)["VolumeInfo"]}

    with setup_page.shell([alone(pair) for pair in pairs.values()], ovmf=firmware.ovmf(target)) as shell:
        assert verdicts() == {
            "dirty": "dirty-without-cache",
            '1"^%s??': "dirty-without-cache",
            "writeback": "needs-consent",
            "writethrough": "degraded",
        }
        tool(shell, "info writethrough")
        tool(shell, "info writeback", CANNOT_BOOT)
        tool(shell, "verify", NOT_OFFERED)
        tool(shell, "detach dirty -y", NOT_OFFERED)
        assert "never for a dirty one" in tool(shell, "run-uncached dirty -y", NOT_OFFERED)
        assert "may be MISSING" in tool(shell, "salvage dirty -y")
        tool(shell, "run-uncached dirty -y", NOT_OFFERED)
        tool(shell, "detach dirty -y", NOT_OFFERED)
        tool(shell, "info dirty", CANNOT_BOOT)

        # A look at what is left must not bar the way to running it.
        tool(shell, "salvage writeback -y")
        assert "LOST FOR GOOD" in tool(shell, "run-uncached writeback -y")
        tool(shell, "info writeback")
        assert verdicts().items() >= {"dirty": "salvage", "writeback": "degraded"}.items()

    assert {name: pair.backing.read_bytes() for name, pair in pairs.items()} == images


def test_unreadable_dirty_data_fails_verify_and_detach(tmp_path):
    pair = layered.copy("dirty", tmp_path)
    rules = failing(tmp_path / "rules", "read", layered.cache_sector(pair, DIRTY + 1000))

    with setup_page.shell(drives(pair, cache={"blkdebug": rules})) as shell:
        assert "Failed: " in tool(shell, "verify", FAILED)
        assert writes(shell.vm) == 0
        assert "Keep both drives" in tool(shell, "detach 1 -y", FAILED)
        assert records(shell)["VolumeInfo"][0][3:5] == ["cached", "dirty"]

    assert layered.superblock(pair.backing)[0] == "dirty"


def test_verify_reads_the_disks_again(tmp_path):
    pair = layered.copy("dirty", tmp_path)

    with setup_page.shell(drives(pair)) as shell:
        tool(shell, "verify")
        with pair.cache.open("r+b") as image:
            image.seek(8192)
            image.write(bytes(pair.cache.stat().st_size - 8192))
        assert "journal" in tool(shell, "verify", FAILED)
        assert records(shell)["VolumeInfo"][0][3] == "dirty-without-cache"
        tool(shell, "detach 1 -y", NOT_OFFERED)
        assert writes(shell.vm) == 0


@pytest.mark.soak
def test_the_tool_runs_from_the_volume_that_it_detaches(tmp_path):
    installed = demo_pairs.shared().copy_to(tmp_path)

    with setup_page.shell(installed.drives(snapshot=False, boot=False)) as shell:
        shell.run("map -r")
        (esp,) = re.findall(r"(FS\d+): .*\n.*/VenHw\([^)]*\)/HD\(1,", shell.run("map"))
        (tools,) = re.findall(r"(FS\d+): .*\n *PciRoot\(0x0\)/Pci\(0x2,0x0\)", shell.run("map"))
        shell.run(f"{esp}:")
        assert "grub.cfg" in shell.run(r"ls EFI\debian")
        shell.run(rf"cp {tools}:\TierCache.efi .")
        shell.run(rf"rm {tools}:\TierCache.efi")
        tool(shell, "verify")
        tool(shell, "detach demo -y")
        assert "demo: ready, no cache" in tool(shell, "info demo")
        assert "a cache without its slow drive" in tool(shell, "info", CANNOT_BOOT)

    esp = f"{installed.backing}@@{installation.DATA_OFFSET + installation.MIB}"
    process.run(["mcopy", "-i", esp, "::TierCache.efi", tmp_path])
    assert (tmp_path / "TierCache.efi").read_bytes() == (firmware.drivers() / "TierCache.efi").read_bytes()


@pytest.mark.soak
def test_a_name_that_fits_two_volumes_is_refused(tmp_path):
    pairs = [layered.copy(name, tmp_path) for name in ("dirty", "other")]
    for pair in pairs:
        layered.edit_superblock(pair.backing, {72: b"1\0"})

    with setup_page.shell([alone(pair) for pair in pairs]) as shell:
        assert "more than one volume" in tool(shell, "salvage 1 -y", WRONG_ARGUMENTS)
        tool(shell, "salvage 2 -y")
        assert [row[3] for row in records(shell)["VolumeInfo"]] == ["dirty-without-cache", "salvage"]
