"""Where our output goes, and what is safe to send there."""

import io
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO, cast

# Control characters, and those that change the direction of the text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Python's stand-ins for the bytes of a name that is not in the locale's encoding.
_RAW_BYTES = re.compile("[\udc80-\udcff]")
_WIDTH = 80
_CLEAR_SCREEN = b"\x1b[H\x1b[J"


def printable(text: str) -> str:
    """One line. Labels, model names and file names come from disks and users, and must not control the terminal."""
    return _RAW_BYTES.sub(lambda byte: f"\\x{ord(byte[0]) & 0xFF:x}", _CONTROLS.sub("?", text))


def wrapped(text: str, label: str = "") -> str:
    """Lines that start below the end of the label. A `command` stays in one line, so that it can be pasted."""
    # printable() lets no NUL through.
    joined = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), printable(text))
    indent = " " * len(label)
    lines = textwrap.fill(
        joined, _WIDTH, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
    return lines.replace("\0", " ")


class _PlainText(io.TextIOBase):
    """Lets only printable lines through. A stream that fails is given up, and only a vital one reports that."""

    def __init__(self, stream: TextIO, *, vital: bool) -> None:
        self._stream = stream
        self._vital = vital

    @contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes again at exit, and a failure there would replace the exit status.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._vital:
                error.filename = "standard output"
                raise

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        lines = "\n".join(map(printable, text.replace("\t", " ").split("\n")))
        with self._giving_up_on_failure():
            self._stream.write(lines.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._giving_up_on_failure():
            self._stream.flush()

    def close(self) -> None:
        """The stream is not ours to close."""


@contextmanager
def plain_text() -> Iterator[None]:
    """Filter all that the block prints."""
    output, errors = _PlainText(sys.stdout, vital=True), _PlainText(sys.stderr, vital=False)
    with redirect_stdout(cast(TextIO, output)), redirect_stderr(cast(TextIO, errors)):
        yield


def open_closed_streams() -> None:
    """Otherwise the next file that we or a program open, perhaps a disk, would take a stream's place and its text."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
        stream = os.fdopen(descriptor, "w" if descriptor else "r", closefd=False)
        setattr(sys, ("stdin", "stdout", "stderr")[descriptor], stream)
    os.close(descriptor)


def clear_screen() -> bool:
    """Returns False if standard output is no terminal."""
    return os.isatty(1) and os.write(1, _CLEAR_SCREEN) > 0


def is_logged(descriptor: int) -> bool:
    """Whether systemd sends a stream to the journal, which users other than root may be allowed to read."""
    stream = os.fstat(descriptor)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
