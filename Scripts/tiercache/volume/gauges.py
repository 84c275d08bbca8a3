"""The counters by which a refresh sees what became of each of its reads."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tiercache.system.devices import Device
from tiercache.volume.sysfs import Volume

_SECTOR = 512
# Columns of a block device's "stat".
_SECTORS_READ, _IN_FLIGHT = 2, 8
_SHORTEST_PAUSE = 0.0005


class NoCacheError(Exception):
    """The volume has lost its cache."""


@dataclass(frozen=True)
class Counts:
    """Bytes and errors, of all programs."""

    fast_read: int
    slow_read: int
    cache_errors: int


def _wait(is_over: Callable[[], bool], seconds: float) -> bool:
    started = time.monotonic()
    while not is_over():
        if (waited := time.monotonic() - started) >= seconds:
            return False
        time.sleep(max(_SHORTEST_PAUSE, waited / 4))
    return True


class Gauges:
    """Its files stay open, since opening one takes about as long as reading from the fast drive."""

    def __init__(self, volume: Volume, cache: Device) -> None:
        self._volume = volume
        self._files = {
            "fast": cache.folder / "stat",
            "slow": volume.backing.folder / "stat",
            "errors": cache.folder / "bcache/io_errors",
        }
        self._descriptors: dict[Path, int] = {}

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def _number(self, file: Path, column: int) -> int:
        try:
            if file not in self._descriptors:
                self._descriptors[file] = os.open(file, os.O_RDONLY)
            return int(os.pread(self._descriptors[file], 512, 0).split()[column])
        except OSError:
            raise NoCacheError from None

    def require_cache(self) -> None:
        if not self._volume.has_cache:
            raise NoCacheError

    def now(self) -> Counts:
        return Counts(
            fast_read=self._number(self._files["fast"], _SECTORS_READ) * _SECTOR,
            slow_read=self._number(self._files["slow"], _SECTORS_READ) * _SECTOR,
            cache_errors=self._number(self._files["errors"], 0),
        )

    def await_promotions(self, seconds: float) -> None:
        """Wait, for so long at most, until the fast drive has nothing to do."""
        _wait(lambda: self._number(self._files["fast"], _IN_FLIGHT) == 0, seconds)
