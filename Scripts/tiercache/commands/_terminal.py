"""Where our output goes, and what is safe to send there."""

import os
import re


def printable(text: str) -> str:
    """Labels, model names and file names come from disks and users, and must not control the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text).encode(errors="backslashreplace").decode()


def is_logged() -> bool:
    """Whether systemd sends our output to the journal, which users other than root may be allowed to read."""
    streams = map(os.fstat, (1, 2))
    return os.environ.get("JOURNAL_STREAM") in [f"{stream.st_dev}:{stream.st_ino}" for stream in streams]
