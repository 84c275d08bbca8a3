"""Build the UEFI payload for coreboot boards. `make payload` runs this module."""

import sys
from pathlib import Path

from tiercache import paths, process
from tiercache.dev import cache
from tiercache.dev.firmware import edk2, workspace
from tiercache.errors import TierCacheError

NAME = "UEFIPAYLOAD.fd"

_FOLDERS = ("TierCachePkg", "Platform/UefiPayload")
# coreboot enters its payload in 32-bit mode. Upstream's DSC overrides any DEFINE of ours, but not the command line.
_ARGUMENTS = ("-a", "IA32", "-a", "X64", "-D", "BOOTLOADER=COREBOOT", "-D", "SHELL_TYPE=NONE")


def build() -> Path:
    """The payload, from the cache folder if its sources have not changed."""
    tree = edk2.find()

    def make(folder: Path) -> None:
        with workspace.shared("payload", tree, _FOLDERS) as space:
            process.progress("Building the coreboot payload; the first build takes a few minutes")
            fdf = workspace.with_our_drivers(tree.root / "UefiPayloadPkg/UefiPayloadPkg.fdf")
            workspace.write_if_changed(space.root / "Build/Generated/UefiPayload.fdf", fdf)
            log = space.build("Platform/UefiPayload/UefiPayload.dsc", "RELEASE", _ARGUMENTS)
            (image,) = space.root.glob(f"Build/UefiPayloadPkg*/RELEASE_{tree.toolchain}/FV/{NAME}")
            workspace.copy_out([image, log], folder)

    inputs: list[cache.Input] = [tree.identity, *_ARGUMENTS, *(paths.source_root() / name for name in _FOLDERS)]
    return cache.cached("payload", inputs, make) / NAME


if __name__ == "__main__":
    try:
        output = paths.build_dir() / "Release" / NAME
        workspace.write_if_changed(output, build().read_bytes())
    except TierCacheError as error:
        sys.exit(f"tiercache: {error}")
    print(output)
