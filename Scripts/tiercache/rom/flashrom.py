"""A flash chip, through flashrom."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tiercache import process
from tiercache.errors import TierCacheError

_PROTECTED_RANGE = re.compile(r"Protection range: start=(0x[0-9a-f]+) length=(0x[0-9a-f]+)")
_STATUS_REGISTER = re.compile(r"Chip status register is (0x[0-9a-f]+)")
_NO_RANGE_SUPPORT = "WP operations are not implemented for this chip"
_BLOCK_PROTECT_BITS = 0x3C
# What flashrom says about locks in an Intel chipset, which the chip itself knows nothing of.
_CHIPSET_LOCK = re.compile(
    r"^.*(SMM protection is enabled|Setting BIOS Control .* failed|BIOS region .* is (read-only|locked)"
    r"|PR\d: .* is (read-only|locked)).*$",
    re.MULTILINE | re.IGNORECASE,
)


def write_protection(log: str) -> str | None:
    """Why a write might stop halfway, from the output of `flashrom --verbose --wp-status`; None if nothing would."""
    if lock := _CHIPSET_LOCK.search(log):
        return f"The chipset locks the flash ({lock[0].strip()})"
    if protected := _PROTECTED_RANGE.search(log):
        start, length = (int(number, 16) for number in protected.groups())
        return f"The chip is write-protected from {start:#x} to {start + length - 1:#x}" if length else None
    # After any other failure the register proves nothing: a chip may be locking its blocks one by one.
    if _NO_RANGE_SUPPORT in log and (status := _STATUS_REGISTER.search(log)):
        locked = int(status[1], 16) & _BLOCK_PROTECT_BITS
        return f"The chip is write-protected (status register {status[1]})" if locked else None
    return "flashrom cannot tell whether this chip is write-protected"


@dataclass(frozen=True)
class Chip:
    """`programmer` and `name` are flashrom's -p and -c."""

    programmer: str
    name: str | None = None

    @property
    def is_this_machines(self) -> bool:
        return re.split("[:,]", self.programmer)[0] in ("internal", "linux_mtd")

    @property
    def selection(self) -> list[str]:
        return ["--programmer", self.programmer, *(["--chip", self.name] if self.name else [])]

    def _flashrom(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return process.run([process.which("flashrom", "flashrom"), *self.selection, *arguments], check=False)

    def read(self) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            image = Path(scratch, "image")
            result = self._flashrom("--read", image)
            if result.returncode == 0:
                return image.read_bytes()
        ambiguous = "Multiple flash chip definitions" in result.stdout + result.stderr
        advice = "Name it with --chip." if ambiguous else "If the chipset hides part of it, use an external programmer."
        said = process.tail(result.stdout + result.stderr, 6)
        raise TierCacheError(f"flashrom could not read the whole chip. {advice}\n{said}")

    def write_protection(self) -> str | None:
        result = self._flashrom("--verbose", "--wp-status")
        return write_protection(f"{result.stdout}\n{result.stderr}")

    def write(self, image: bytes, span: range) -> str:
        """Try to write one span of a whole-chip image, and return what flashrom said. Only reading back tells."""
        with tempfile.TemporaryDirectory() as scratch:
            file, layout = Path(scratch, "image"), Path(scratch, "layout")
            file.write_bytes(image)
            layout.write_text(f"{span.start:08x}:{span.stop - 1:08x} bios\n")
            result = self._flashrom("--layout", layout, "--image", "bios", "--write", file)
        return process.tail(result.stdout + result.stderr, 8)
