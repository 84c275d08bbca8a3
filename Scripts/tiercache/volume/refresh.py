"""Bring the pinned files, and what the boot loader had to read from the slow drive, into the cache."""

import fcntl
import os
import stat
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tiercache import files
from tiercache.errors import TierCacheError
from tiercache.system import disktool, extents, sysroot, users
from tiercache.system.devices import Device
from tiercache.volume import pin_files, pin_list, pin_record, safe_paths, steering, stripes, sysfs, warm
from tiercache.volume.gauges import Gauges, NoCacheError
from tiercache.volume.pin_record import Result
from tiercache.volume.sysfs import Volume
from tiercache.volume.warm import Source, Warmer

# Pins beyond this share of a cache would only push each other out.
_PINNED_SHARE = 0.75
# Caching one file can evict an earlier one, so a pass that fetched anything is followed by another.
# A cache that keeps nothing must not keep a refresh going, hence the limit.
_MOST_RECHECKS = 2


@dataclass(frozen=True)
class Report:
    """`pin_record` has the results of the pins."""

    # Why the boot loader's data was not cached, if it was not.
    loader_problem: str | None


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two refreshes at once would count each other's reads. Users must not be able to hold the lock."""
    file = sysroot.path("/run/tiercache/refresh.lock")
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(file, os.O_WRONLY | os.O_CREAT, files.PRIVATE), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class _Refresh:
    """One refresh of the volumes that have a cache."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._caches = {each: cache for each in sysfs.volumes() if (cache := each.cache) and each.mode != "none"}
        self._counted = {cache: (cache.bytes_read(), cache.bytes_written()) for cache in self._caches.values()}
        self._cleanup = cleanup
        self._warmers: dict[Volume, Warmer] = {}
        self._stripe_widths: dict[Volume, int | None] = {}
        # What the pins of this pass take of each cache.
        self._taken: Counter[Device] = Counter()

    @property
    def fetched(self) -> int:
        return sum(warmer.fetched for warmer in self._warmers.values())

    def warm_loader_ranges(self) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            table = disktool.hand_off()
            for entry in table["volumes"] if table else []:
                for volume in self._caches:
                    if entry["backing"] and entry["backing"]["current_uuid"] == volume.uuid and entry["slow_ranges"]:
                        ranges = (f"{offset}+{length}" for offset, length in entry["slow_ranges"])
                        with steering.admitting(volume):
                            disktool.run(["fetch", volume.name, *ranges])
        except (TierCacheError, OSError) as error:
            return str(error)
        return None

    def warm_pins(self, pins: list[Path]) -> list[Result]:
        self._taken.clear()
        return list(map(self._warm_pin, pins))

    def tell_the_service(self) -> None:
        """It starts the next refresh by what other programs read and write from the start of this one."""
        for cache, (read, written) in self._counted.items():
            warmers = [warmer for volume, warmer in self._warmers.items() if self._caches[volume] == cache]
            hit, fetched = sum(each.hit for each in warmers), sum(each.fetched for each in warmers)
            figures = f"{self._taken[cache]} {read + hit} {written + fetched}\n"
            files.replace(sysroot.path(f"/run/tiercache/refreshed/{cache.name}"), figures.encode(), files.PRIVATE)

    def _take_up(self, volume: Volume) -> Warmer:
        if volume not in self._warmers:
            gauges = self._cleanup.enter_context(closing(Gauges(volume, self._caches[volume])))
            self._warmers[volume] = Warmer(volume, gauges)
        return self._warmers[volume]

    def _parts(self, file: Path, size: int, volume: Volume) -> list[range]:
        # A program is read at random, however large it is.
        if size < stripes.SMALLEST_FILE or pin_files.is_program(file):
            return [range(size)]
        if volume not in self._stripe_widths:
            self._stripe_widths[volume] = stripes.width(volume)
        width = self._stripe_widths[volume]
        # Such a file cannot fit, and the list of its stripes could fill the memory.
        return stripes.parts(size, width) if width and size < 4 * self._caches[volume].size else [range(size)]

    def _warm_file(self, file: Path, volume: Volume, result: Result) -> None:
        with safe_paths.opened(file, warm.OPEN_FLAGS) as descriptor:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return
            result.files += 1
            result.bytes += status.st_size
            source = Source(descriptor, buffered=extents.is_encoded(descriptor))
            parts = [range(status.st_size)] if source.buffered else self._parts(file, status.st_size, volume)
            cache, wanted = self._caches[volume], sum(map(len, parts))
            if self._taken[cache] + wanted > cache.size * _PINNED_SHARE:
                result.problem = f"the pins would fill more than {_PINNED_SHARE:.0%} of the cache"
                return
            warmer = self._take_up(volume)
            outcome = warmer.warm(source, parts)
            self._taken[cache] += wanted
            # Random reads fill gaps, and a file that was cached before it was pinned has none.
            gaps = status.st_size - wanted
            filled = round(gaps * warmer.cached_share(source, stripes.gap_samples(parts))) if gaps else 0
        result.fast_bytes += wanted - outcome.missing + filled
        result.striped_files += filled < gaps
        result.gap_bytes += gaps - filled
        if outcome.problem:
            result.problem = f"{file}: {outcome.problem}"

    def _warm_pin(self, pin: Path) -> Result:
        result = Result(str(pin), refreshed=datetime.now().astimezone().isoformat(timespec="seconds"))
        mounted = pin_files.MountedVolumes()
        try:
            pinned = pin_files.expand(pin, mounted)
        except OSError as error:
            result.problem = error.strerror
            return result
        # In their order on disk, small files would look like one sequential read. The order is always the same, so
        # that the same files are left out of a pin that is too large.
        pinned.sort(key=lambda file: zlib.crc32(os.fsencode(file)))
        for file in pinned:
            volume = mounted.volume_of(file)
            if volume is None or volume not in self._caches:
                result.problem = f"{file} is not on a volume that has a cache"
                continue
            try:
                self._warm_file(file, volume, result)
            except NoCacheError:
                result.problem = f"{file}: the volume has lost its cache"
            except OSError as error:
                result.problem = f"{file}: {error.strerror}"
        return result


def refresh() -> Report:
    """Read everything until it stays in the cache, and record how much was there already."""
    users.require_root("refresh the pins")
    pin_record.make_private()
    with _one_at_a_time(), ExitStack() as cleanup:
        run, pins = _Refresh(cleanup), pin_list.load()
        results = run.warm_pins(pins)
        checked = 0
        for _ in range(_MOST_RECHECKS):
            if run.fetched == checked:
                break
            checked = run.fetched
            for result, again in zip(results, run.warm_pins(pins), strict=True):
                result.problem = result.problem or again.problem
        pin_record.save(results)
        run.tell_the_service()
        # Last, so that the pins' fetches cannot evict them.
        return Report(loader_problem=run.warm_loader_ranges())
