"""Run other programs, and turn their failures into messages."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tiercache.errors import TierCacheError

Command = Sequence[str | os.PathLike[str]]

# Debian leaves these off an ordinary user's PATH, though their tools work on image files.
_ADMIN_PATH = "/usr/local/sbin:/usr/sbin:/sbin"


def progress(message: str) -> None:
    """Tell the user about a step that takes a while."""
    print(f"==> {message}", file=sys.stderr, flush=True)


def tail(text: str, lines: int = 30) -> str:
    """The last lines of a program's output."""
    return "\n".join(text.rstrip().splitlines()[-lines:])


def shell_command(words: Sequence[str]) -> str:
    """A command to paste into a shell. A name that cannot be shown as it is gets spelled as $'\\xe9'."""

    def spelled(word: str) -> str:
        parts = (
            chr(byte) if re.fullmatch(rb"[\w./-]", bytes([byte])) else f"\\x{byte:02x}" for byte in os.fsencode(word)
        )
        return f"$'{''.join(parts)}'"

    return " ".join(shlex.quote(word) if word.isprintable() else spelled(word) for word in words)


def which(program: str, package: str | None = None) -> Path:
    """Find a program, or say how to get it."""
    found = shutil.which(program) or shutil.which(program, path=_ADMIN_PATH)
    if found is None:
        advice = f"Install the {package} package." if package else "Install it and try again."
        raise TierCacheError(f"{program} was not found. {advice}")
    return Path(found)


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
    check: bool = True,
    capture: bool = True,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end. `env` adds to the environment; `capture=False` leaves it the terminal."""
    words = [os.fspath(word) for word in command]
    program = words[0] if os.sep in words[0] or (env and "PATH" in env) else str(which(words[0]))
    try:
        result = subprocess.run(
            [program, *words[1:]],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=input,
            stdin=subprocess.DEVNULL if capture and input is None else None,
            capture_output=capture,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TierCacheError(f"`{shlex.join(words)}` did not finish in {timeout:g} s.") from None
    if check and result.returncode != 0:
        output = tail(result.stdout + result.stderr) if capture else ""
        raise TierCacheError(f"`{shlex.join(words)}` failed with status {result.returncode}.\n{output}".rstrip())
    return result
