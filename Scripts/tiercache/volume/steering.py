"""What the resident service's policy is doing, and how a program overrules it. Service/Steer.h has the protocol."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tiercache import files
from tiercache.system import sysroot
from tiercache.volume.sysfs import Volume

# The service answers at once, unless it has been killed.
_ANSWER_SECONDS = 5


def stance(volume: Volume) -> str | None:
    """One word, or None while the service is not running."""
    return sysroot.text(f"/run/tiercache/steering/{volume.backing.name}").partition("\n")[0] or None


@contextmanager
def _held(volume: Volume, word: bytes, while_in: tuple[str, ...]) -> Iterator[str | None]:
    """Yields the stance, once it has left those in `while_in`."""
    file = sysroot.path(f"/run/tiercache/admit/{volume.backing.name}")
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with open(os.open(file, os.O_WRONLY | os.O_CREAT, files.PRIVATE), "wb", 0) as hold:
        fcntl.flock(hold, fcntl.LOCK_EX)
        hold.write(word + b"\n")
        deadline = time.monotonic() + _ANSWER_SECONDS
        while stance(volume) in while_in and time.monotonic() < deadline:
            time.sleep(0.01)
        yield stance(volume)


@contextmanager
def admitting(volume: Volume) -> Iterator[None]:
    """Keep the policy from letting reads pass the cache by."""
    with _held(volume, b"admit", ("passing", "measuring")):
        yield


@contextmanager
def passing(volume: Volume) -> Iterator[bool]:
    """Ask that reads leave the cache as it is. Yields whether they do: only the service can arrange that."""
    with _held(volume, b"pass", ("admitting", "passing", "fetching")) as answer:
        yield answer == "measuring"
