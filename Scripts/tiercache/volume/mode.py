"""Change a running volume's mode."""

import sys
import time

from tiercache import process
from tiercache.errors import TierCacheError
from tiercache.system import disktool
from tiercache.units import format_size
from tiercache.volume.sysfs import Volume

MODES = ("writethrough", "writeback", "writearound")


def _tool(*arguments: str) -> None:
    result = process.run([disktool.path(), *arguments], check=False)
    if result.returncode != 0:
        raise TierCacheError(result.stderr.strip().removeprefix("tiercache: "))


def _write_back(volume: Volume) -> None:
    print("Writing dirty data back. After Ctrl-C this goes on slowly in the background.", file=sys.stderr)
    shown = None
    # Setting writeback_running also wakes the kernel's thread.
    with volume.tuned({"writeback_percent": 0, "writeback_delay": 0, "writeback_running": 1}):
        while volume.get("state") == "dirty":
            if volume.cache is None or volume.get("io_disable") == "1":
                raise TierCacheError("A drive failed while data was being written back. `dmesg` has the details.")
            if (left := format_size(volume.amount("dirty_data"))) != shown:
                print(f"  {left} left", file=sys.stderr)
                shown = left
            time.sleep(1)


def change(volume: Volume, mode: str) -> None:
    """Set the mode, which lasts across boots. On leaving writeback, wait until the slow drive has everything."""
    _tool("set-mode", volume.name, mode)
    if mode != "writeback" and volume.get("state") == "dirty":
        _write_back(volume)
        _tool("guard")
