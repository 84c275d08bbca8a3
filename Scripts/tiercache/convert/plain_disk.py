"""Find the volumes that `disable` could turn into plain disks, each with its fast drive."""

from dataclasses import dataclass
from pathlib import Path

from tiercache.convert import jobs, scan
from tiercache.errors import TierCacheError
from tiercache.system.disktool_json import Drive, Scan


@dataclass(frozen=True)
class Volume:
    slow: Drive
    # The drives that hold the cache that it names, and the other slow drives that name the same one.
    fast: list[Drive]
    sharers: list[Drive]

    def request(self) -> jobs.Request:
        """Refuse rather than guess: one drive's cache, written back to a copy of that drive, is wrong data."""
        fast = scan.only_cache(self.slow, self.fast)
        if fast and self.sharers:
            raise TierCacheError(
                f"{_names([self.slow, *self.sharers])} all use the cache on {fast['path']}, so nothing was "
                "changed. If one is a copy, unplug it and try again. If they share that cache, run "
                "`tiercache disable` with --cache and --backing."
            )
        return jobs.Request("disable", Path(self.slow["path"]), Path(fast["path"]) if fast else None)


def _names(drives: list[Drive]) -> str:
    return " and ".join(drive["path"] for drive in drives)


def volumes(found: Scan) -> list[Volume]:
    """A volume in a partition is left out: firmware would not boot the partition table that it leaves there."""
    return [
        Volume(
            drive,
            scan.caches_of(drive, found),
            [
                each
                for each in found["drives"]
                if each is not drive and drive["set_uuid"] in scan.set_uuids(each, "backing")
            ],
        )
        for drive in found["drives"]
        if any((member["role"], member["partition"]) == ("backing", 0) for member in drive["members"])
    ]
