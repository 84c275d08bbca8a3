"""The firmware builds on both releases of EDK II, by either route, and again quickly."""

import re
import shutil
import struct

import pytest

from Support import demo_pairs
from tiercache import paths, process
from tiercache.dev import demo, firmware
from tiercache.dev.firmware import edk2, modules, workspace
from tiercache.dev.vm import Machine, Vm
from tiercache.errors import TierCacheError

FOLDERS = ["TierCachePkg", "Platform/Ovmf"]
BUILD_DRIVER = "build -p TierCachePkg/TierCachePkg.dsc -m TierCachePkg/TierCacheDxe/TierCacheDxe.inf"


def copy_sources(folder, *names):
    for name in names:
        source = paths.source_root() / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    return folder


def build_by_hand(folder, command):
    copy_sources(folder, *FOLDERS, "Conf", "Scripts", "edksetup.sh", "pyproject.toml")
    (folder / "BaseTools").mkdir()
    result = process.run(["bash", "-c", f". ./edksetup.sh && {command}"], cwd=folder, env={"MAKEFLAGS": ""})
    assert (folder / "BaseTools/Upstream/Conf").is_dir()
    return result.stdout + result.stderr


def test_release_folder():
    folder = firmware.build()
    assert (folder / "OVMF_CODE.fd").stat().st_size + (folder / "OVMF_VARS.fd").stat().st_size == 4 << 20
    assert (folder / "TierCacheDxe.efi").read_bytes() in (folder / "TierCacheDxe.ffs").read_bytes()
    assert not (folder / "VolumeTest.efi").exists()
    assert (folder / "TierCacheDxe.efi").stat().st_size <= 128 << 10


@pytest.mark.parametrize(("suite", "toolchain"), [("bookworm", "GCC5"), ("trixie", "GCC")])
def test_package_builds_without_warnings(suite, toolchain):
    tree = edk2.find(suite)
    assert tree.toolchain == toolchain
    folder = firmware.drivers(tree=tree)
    log = (folder / "build.log").read_text()
    assert "- Done -" in log
    assert re.findall(r"(?i).*\bwarning\b.*", log) == []
    assert (folder / "TierCacheDxe.efi").exists()


@pytest.mark.soak
def test_changing_one_file_compiles_only_that(tmp_path):
    tree = edk2.find()
    changed = copy_sources(tmp_path, *FOLDERS) / "TierCachePkg/Library/VolumeLib/Decision.c"
    with workspace.shared("ovmf-release", tree, FOLDERS) as space:
        space.build("Platform/Ovmf/OvmfX64.dsc", "RELEASE")
        changed.write_text(changed.read_text() + "// A change.\n")
        space.mirror(FOLDERS, tmp_path)
        log = space.build("Platform/Ovmf/OvmfX64.dsc", "RELEASE").read_text()
    assert re.findall(r'^"gcc" .* -c .*/(\w+\.c)$', log, re.MULTILINE) == ["Decision.c"]


def test_compiler_error_is_shown_with_its_place(tmp_path):
    broken = copy_sources(tmp_path, "TierCachePkg") / "TierCachePkg/Library/VolumeLib/Decision.c"
    broken.write_text("STATIC INT32 mUnused;\nSTATIC VOID Unused (VOID) { return mUnused; }\n")
    with (
        workspace.shared("package-release", edk2.find(), ["TierCachePkg"], tmp_path) as space,
        pytest.raises(TierCacheError, match=r"\nTierCachePkg/Library/VolumeLib/Decision.c:2:\d+: error"),
    ):
        space.build("TierCachePkg/TierCachePkg.dsc", "RELEASE")


@pytest.mark.soak
def test_edksetup_builds_the_same_driver_elsewhere(tmp_path):
    # GenFw blanks the build path but keeps room for it after the data, where a long one can add a page.
    folder = tmp_path / ("long" * 40)
    folder.mkdir()
    build_by_hand(folder, "build genc && build -p TierCachePkg/TierCachePkg.dsc")
    assert list(folder.glob("Build/OvmfX64/RELEASE_*/X64/TierCachePkg/TierCacheDxe")), "plain `build` is not OVMF"
    (built,) = folder.glob("Build/TierCachePkg/RELEASE_*/X64/TierCacheDxe.efi")
    assert modules.marked_nx_compatible("", built.read_bytes()) == (firmware.drivers() / built.name).read_bytes()


def test_writable_code_is_not_marked_nx_compatible():
    image = bytearray((firmware.drivers() / "TierCacheDxe.efi").read_bytes())
    struct.pack_into("<I", image, image.index(b".text\0") + 36, 0xE0000020)
    with pytest.raises(TierCacheError, match="not NX-compatible"):
        modules.marked_nx_compatible("driver", bytes(image))


def test_edk2_path(tmp_path, monkeypatch):
    root = edk2.find().root
    monkeypatch.setenv("EDK2_PATH", str(tmp_path))
    with pytest.raises(TierCacheError, match=r"EDK2_PATH=.* is not EDK II"):
        edk2.find()
    (tmp_path / "checkout").symlink_to(root)
    monkeypatch.setenv("EDK2_PATH", str(tmp_path / "checkout"))
    assert edk2.find().root == root.resolve()


@pytest.mark.soak
def test_edk2_path_is_only_read(tmp_path, monkeypatch):
    root = edk2.find("trixie").root
    before = {file: file.stat().st_mtime_ns for file in root.rglob("*") if file.is_file()}
    monkeypatch.setenv("EDK2_PATH", str(root))
    build_by_hand(tmp_path, BUILD_DRIVER)
    assert (tmp_path / "Build/TierCachePkg/RELEASE_GCC/X64/TierCacheDxe.efi").exists()
    assert {file: file.stat().st_mtime_ns for file in root.rglob("*") if file.is_file()} == before


@pytest.mark.soak
def test_ovmf_2025_02_boots_linux():
    with Vm(Machine(demo_pairs.shared().drives(), firmware=firmware.ovmf(tree=edk2.find("trixie")))) as vm:
        demo.expect_recovery(vm, demo_pairs.shared())
