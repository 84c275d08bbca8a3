"""Debian's own LVM, cryptsetup, mdadm and multipath, for a small guest that has no udev."""

import re
from pathlib import Path

from tiercache import process
from tiercache.dev import apt
from tiercache.dev.vm.initramfs import find_program

MODULES = ["dm_mod", "dm_crypt", "dm_snapshot", "dm_multipath", "dm_round_robin", "raid1", "xts", "ecb"]
_PACKAGES = ["lvm2", "libaio1", "libdevmapper-event1.02.1", "multipath-tools", "liburcu8", "cryptsetup-bin"]
_PACKAGES += ["libcryptsetup12", "libedit2"]
_LVM_SETTINGS = """
activation { udev_sync = 0 udev_rules = 0 monitoring = 0 }
devices { obtain_device_list_from_udev = 0 hints = "none" }
backup { backup = 0 archive = 0 }
"""


def files():
    """The programs and their libraries, by their path in the guest."""
    tree = apt.debian("bookworm").unpack(_PACKAGES)
    folders = ":".join(str(tree / folder) for folder in ("lib", "lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu"))
    programs = [*(tree / "sbin" / name for name in ("lvm", "cryptsetup", "multipath")), find_program("mdadm")]
    programs.append(find_program("dmsetup"))
    found = {f"/usr/bin/{program.name}": program for program in programs}
    for library in re.findall(r"=> (/\S+)", process.run(["ldd", *programs], env={"LD_LIBRARY_PATH": folders}).stdout):
        found[f"/lib/x86_64-linux-gnu/{Path(library).name}"] = Path(library)
    # Threads load this one when they end.
    found["/lib/x86_64-linux-gnu/libgcc_s.so.1"] = Path("/lib/x86_64-linux-gnu/libgcc_s.so.1")
    found |= {f"/lib/multipath/{file.name}": file for file in (tree / "lib/multipath").iterdir()}
    found |= {f"/usr/bin/{name}": f'#!/bin/sh\nexec lvm {name} "$@"\n' for name in ("lvchange", "vgchange")}
    return found | {"/etc/lvm/lvm.conf": _LVM_SETTINGS}
