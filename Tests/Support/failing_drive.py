"""An NVMe drive that gets bad sectors, or stops taking writes, when a test says so."""

import mmap
import re
from dataclasses import replace

from Judge.drives import Server

SECTOR = 512


def numbered(name, sectors):
    """Shell that prints a file in which each sector has its own text."""
    return f"""awk 'BEGIN {{ for (n = 0; n < {sectors}; n++) printf "%-511s\\n", "<{name} " n ">" }}'"""


class FailingDrive(Server):
    """Its bad sectors stay bad when they are written, which is worse than most real ones."""

    def __init__(self, name, folder, size=None):
        self.heal()
        super().__init__(name, folder, size)

    def heal(self):
        self.unreadable = []
        self.refuses_writes = False
        self.dead = False
        self.failures = 0

    def nvme(self, **options):
        return replace(self.drive, bus="nvme", **options)

    def places(self, pattern):
        """The offset of each match in the image."""
        with self.image.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return [match.start() for match in re.finditer(pattern.encode(), content)]

    def spoil(self, name, sector):
        """Make every copy of one sector of a `numbered` file unreadable."""
        places = self.places(f"<{name} {sector}>")
        assert places, f"{self.name} does not have sector {sector} of {name}"
        self.unreadable += places

    def fails(self, offset, length, *, write):
        bad = self.refuses_writes if write else any(offset <= place < offset + length for place in self.unreadable)
        self.failures += bad or self.dead
        return bad or self.dead
