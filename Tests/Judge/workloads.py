"""What Workload.c writes to, and how a reading of the volume is checked against what it had flushed."""

import struct
import tempfile
from dataclasses import dataclass
from functools import cache as memoised
from pathlib import Path

from Support import programs
from Support.pairs import MIB
from tiercache import process
from tiercache.dev.vm import new_image

SECTOR = 512
_STAMP = struct.Struct("<QQ")
_REPEATS = SECTOR // _STAMP.size
_FILES = 3


@memoised
def program():
    objects = programs.compile_objects([Path(__file__).with_name("Workload.c")], ["-O2"], [programs.GENERATOR])
    # Static, because an emulated CPU takes long to link a program at each start.
    return programs.link("workload", objects + programs.compile_objects([programs.GENERATOR], ["-O2"]), ["-static"])


def _stamp(place, version):
    return _STAMP.pack(place, version) * _REPEATS


@dataclass(frozen=True)
class Sectors:
    """Three processes, each in its own part of the raw volume."""

    size: int = 6 * MIB
    name = "sectors"

    def contents(self):
        """The volume at first, and what counts as flushed in it."""
        count = self.size // SECTOR
        return b"".join(_stamp(place, 1) for place in range(count)), [1] * count

    def jobs(self, kind="mixed", size=None):
        """Workload.c's kind, first and count for each process."""
        share = (size or self.size) // 3 // 4096 * 8
        return [(kind, index * share, share) for index in range(3)]

    def problems(self, reading, flushed):
        """How many sectors have each fault."""
        older = foreign = 0
        for place, oldest in enumerate(flushed):
            sector = reading[place * SECTOR : (place + 1) * SECTOR]
            version = _STAMP.unpack_from(sector)[1]
            if version == 0 or sector != _stamp(place, version):
                foreign += 1
            elif version < oldest:
                older += 1
        return {"older than flushed": older, "wrong data": foreign}


@dataclass(frozen=True)
class Files:
    """One process that replaces files on ext4."""

    size: int = 8 * MIB
    largest: int = MIB // 4
    name = "ext4"

    def contents(self):
        with tempfile.NamedTemporaryFile() as file:
            image = new_image(Path(file.name), self.size)
            process.run(["mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-E", "lazy_itable_init=0", image])
            return image.read_bytes(), [0] * _FILES

    def jobs(self, kind="files"):
        return [(kind, 0, self.largest // SECTOR)]

    def problems(self, reading, flushed):
        """Whether the file system needs repair once its journal is replayed, and how many files have each fault."""
        with tempfile.TemporaryDirectory() as folder:
            image = Path(folder) / "image"
            image.write_bytes(reading)
            replay = process.run(["e2fsck", "-p", "-E", "journal_only", image], check=False)
            if replay.returncode > 1 or process.run(["e2fsck", "-fn", image], check=False).returncode != 0:
                return {"damaged file system": 1}
            process.run(["debugfs", "-R", f"rdump / {folder}", image])
            versions = [self._version(Path(folder) / str(number), number) for number in range(_FILES)]
        older = sum(found is not None and found < oldest for found, oldest in zip(versions, flushed, strict=True))
        return {"older than flushed": older, "broken file": versions.count(None)}

    @staticmethod
    def _version(file, number):
        """0 for a file that does not exist, and None for one that is not whole."""
        if not file.exists():
            return 0
        data = file.read_bytes()
        count = len(data) // SECTOR
        version = _STAMP.unpack_from(data)[1] if count else None
        whole = b"".join(_stamp(number << 48 | count << 24 | index, version) for index in range(count))
        return version if data == whole else None
