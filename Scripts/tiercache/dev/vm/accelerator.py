"""Choose between KVM and emulation."""

import os
import re
import subprocess
from functools import cache as memoised
from pathlib import Path

from tiercache import process
from tiercache.errors import TierCacheError

_TRIAL_SECONDS = 5


def _kvm_works() -> bool:
    """/dev/kvm can open and still hang its guest, so boot one. The BIOS finds no disk and resets."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK) or not re.search(
        r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()
    ):
        return False
    command = [str(process.which("qemu-system-x86_64", "qemu-system-x86")), "-accel", "kvm", "-machine", "q35"]
    command += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-boot", "reboot-timeout=0"]
    try:
        return subprocess.run(command, capture_output=True, timeout=_TRIAL_SECONDS, check=False).returncode == 0
    except subprocess.TimeoutExpired:
        return False


@memoised
def choose() -> str:
    """TIERCACHE_ACCEL if it is set, else "kvm" where that works, else "tcg"."""
    wanted = os.environ.get("TIERCACHE_ACCEL", "").strip().lower()
    if wanted not in ("", "kvm", "tcg"):
        raise TierCacheError(f"TIERCACHE_ACCEL must be kvm or tcg, not {wanted!r}.")
    return wanted or ("kvm" if _kvm_works() else "tcg")
