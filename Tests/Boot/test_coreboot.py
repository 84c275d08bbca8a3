"""Debian's coreboot for QEMU's q35, with our payload, boots a power-cut volume."""

import shutil

import pytest

from Support import demo_pairs
from tiercache import process
from tiercache.dev import apt, cache, coreboot, demo
from tiercache.dev.vm import Machine, Vm

pytestmark = pytest.mark.soak

CONFIGURATION = """\
CONFIG_VENDOR_EMULATION=y
CONFIG_BOARD_EMULATION_QEMU_X86_Q35=y
CONFIG_COREBOOT_ROMSIZE_KB_8192=y
CONFIG_ANY_TOOLCHAIN=y
CONFIG_PAYLOAD_NONE=y
"""


def build_coreboot(folder):
    source = folder / "source"
    apt.debian().extract_source("coreboot", source)
    (source / ".config").write_text(CONFIGURATION)
    # This release is older than the compiler.
    makefile = source / "Makefile.inc"
    makefile.write_text(makefile.read_text().replace("-Werror", "-Wno-error"))
    for target in ("olddefconfig", "all"):
        process.run(["make", "-C", source, "UPDATED_SUBMODULES=1", target], env={"MAKEFLAGS": ""})
    for name in ("coreboot.rom", "cbfstool"):
        shutil.copy(source / "build" / name, folder)
    shutil.rmtree(source)


def test_boots_a_power_cut_volume(tmp_path):
    built = cache.cached("coreboot", [apt.debian().name, CONFIGURATION], build_coreboot)
    rom = shutil.copy(built / "coreboot.rom", tmp_path)
    process.run(
        [built / "cbfstool", rom, "add-payload", "-n", "fallback/payload", "-c", "lzma", "-f", coreboot.build()]
    )
    pair = demo_pairs.shared()
    with Vm(Machine(pair.drives(boot=False), extra_args=["-bios", rom])) as vm:
        demo.expect_recovery(vm, pair)
    assert "coreboot-" in vm.output
    assert "TierCache: demo: replayed" in vm.output
