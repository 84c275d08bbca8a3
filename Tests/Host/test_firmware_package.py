"""TierCachePkg as an integrator meets it, and the order among the driver's files."""

import re
import shutil
from graphlib import CycleError, TopologicalSorter

import pytest

from Support import layered, setup_page, uefi_shell
from Support.stock_firmware import STOCK
from Support.volume_shell import drives
from tiercache import paths, process
from tiercache.dev.firmware import edk2, modules, workspace
from tiercache.dev.vm import Machine

ROOT = paths.source_root()
PACKAGE = ROOT / "TierCachePkg"
DSC = "TierCachePkg/TierCachePkg.dsc"

INF = """
[Defines]
  INF_VERSION = 1.27
  BASE_NAME   = {name}
  FILE_GUID   = 00000000-0000-4000-8000-00000000000{number}
  MODULE_TYPE = UEFI_APPLICATION
  {definition}
[Sources]
  Empty.c
[Packages]
  MdePkg/MdePkg.dec
[LibraryClasses]
  {libraries}
"""


@pytest.mark.soak
def test_builds_with_clangpdb_and_runs(tmp_path):
    with workspace.shared("package-clangpdb", edk2.find(), ["TierCachePkg"]) as space:
        space.build(DSC, "RELEASE", ["-t", "CLANGPDB"])
        built = space.root / "Build/TierCachePkg/RELEASE_CLANGPDB/X64"
        files = [tmp_path / f"TierCache{name}.efi" for name in ("", "Dxe", "SetupDxe", "Fallback")]
        for file in files:
            file.write_bytes(modules.marked_nx_compatible(file.name, (built / file.name).read_bytes()))
    with uefi_shell.start(Machine(drives(layered.copy("dirty", tmp_path)), firmware=STOCK), files) as shell:
        shell.run("load TierCacheDxe.efi")
        assert "Verified." in setup_page.tool(shell, "verify dirty")


def test_a_platform_keeps_its_own_libraries(tmp_path):
    """The platform is our own DSC, with two classes and an application of its own in place of ours."""
    classes = ["TextLib", "Crc64Lib"]
    own = tmp_path / "Own"
    own.mkdir()
    (own / "Empty.c").touch()
    for number, name in enumerate(classes):
        text = INF.format(name=name, number=number, definition=f"LIBRARY_CLASS = {name}", libraries="")
        (own / f"{name}.inf").write_text(text)
    text = INF.format(name="App", number=9, definition="ENTRY_POINT = Main", libraries="\n".join(classes))
    (own / "App.inf").write_text(text)
    platform = (ROOT / DSC).read_text()
    platform = re.sub(r"!include .*TierCacheLibs.*", "\n".join(f"{name}|Own/{name}.inf" for name in classes), platform)
    (own / "Own.dsc").write_text(re.sub(r"(.*/Application/.*\n)+", "Own/App.inf\n", platform))
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name)

    with workspace.shared("own-platform", edk2.find(), ["Own", PACKAGE.name], tmp_path) as space:
        space.build("Own/Own.dsc", "RELEASE", ["genmake"])
        for module, folder in (("Own/App", "Own"), ("TierCachePkg/TierCacheDxe/TierCacheDxe", "TierCachePkg")):
            (listing,) = space.root.glob(f"Build/TierCachePkg/*/X64/{module}/**/static_library_files.lst")
            linked = re.findall(r"/X64/(\w+)/\S*/(TextLib|Crc64Lib)\.lib", listing.read_text())
            assert set(linked) == {(folder, name) for name in classes}


def test_edksetup_keeps_packages_path(tmp_path):
    for name in ("Conf", "Scripts", "TierCachePkg", "edksetup.sh", "pyproject.toml"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    (tmp_path / "BaseTools").mkdir()
    script = "for _ in 1 2; do . ./edksetup.sh >&2 && printenv PACKAGES_PATH; done"
    result = process.run(["bash", "-c", script], cwd=tmp_path, env={"PACKAGES_PATH": "/one:/two"})
    first, second = result.stdout.splitlines()
    assert first.startswith(f"{tmp_path}:")
    assert first.endswith(":/one:/two")
    assert second == first


def driver_sources():
    return {file.name: file.read_text() for file in (PACKAGE / "TierCacheDxe").glob("*.c")}


def circle(sources):
    """Files that use each other's functions or variables. In our style, a definition starts in the first column."""
    code = {name: re.sub(r'(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"', "", text) for name, text in sources.items()}
    homes = {}
    for name, text in code.items():
        for start, symbol in re.findall(r"^(?:(\w.*)\n)?(\w+) \(", text, re.M):
            if "STATIC" not in start + symbol:
                homes[symbol] = name
        homes |= dict.fromkeys(re.findall(r"^(?!STATIC|extern)\w+ \*?(g[A-Z]\w*)", text, re.M), name)
    uses = {name: {homes[word] for word in re.findall(r"\w+", text) if word in homes} for name, text in code.items()}
    try:
        TopologicalSorter({name: used - {name} for name, used in uses.items()}).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def test_the_drivers_files_depend_one_way():
    assert circle(driver_sources()) == set()


@pytest.mark.parametrize(
    ("name", "use", "other"),
    [
        ("Discovery.c", "gDriverBinding.Supported", "Binding.c"),
        ("Volumes.c", "PublishHandOff ()", "HandOff.c"),
        ("Volumes.c", "ExplainNewDisks ()", "Findings.c"),
    ],
)
def test_a_circle_is_noticed(name, use, other):
    sources = driver_sources()
    sources[name] += f"  {use};\n"
    assert {name, other} <= circle(sources)
