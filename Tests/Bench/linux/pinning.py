"""Run `tiercache pin` in a guest, from the volume's own file system."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from Bench.linux import trees
from Bench.linux.rig import Rig

COMMAND = f"env PYTHONPATH=/opt chroot /mnt {trees.PYTHON} -Bm tiercache pin"

_MOUNTS = ("dev", "proc", "sys", "run")
# Like systemd, it starts nothing while the unit still runs.
_SYSTEMCTL = (
    f"#!/bin/sh\\nmkdir /run/refreshing && ({COMMAND} --refresh --json >>/run/refreshes; rmdir /run/refreshing) &"
)


@contextmanager
def tree(files: dict[str, int]) -> Iterator[Path]:
    """Our command, and files of these sizes in /pinned."""
    with tempfile.TemporaryDirectory(prefix="tiercache-tree-") as name:
        top = Path(name)
        trees.stage_tiercache(top)
        for folder in ("pinned", *_MOUNTS):
            (top / folder).mkdir()
        for file, size in files.items():
            # mke2fs would leave out zeros.
            (top / "pinned" / file).write_bytes(bytes(range(256)) * (size // 256))
        yield top


def prepare(guest: Rig) -> None:
    """Give the command what it needs, and load it into memory."""
    guest.shell(f"for each in {' '.join(_MOUNTS)}; do mount --bind /$each /mnt/$each; done")
    guest.shell(f"{COMMAND} --refresh")


def allow_refreshes(guest: Rig) -> None:
    """From now on the service can start the refresh, although the guest has no systemd."""
    guest.shell(f"touch /run/refreshes; printf '{_SYSTEMCTL}' >/tmp/new; chmod +x /tmp/new; mv /tmp/new /bin/systemctl")


def refreshes(guest: Rig) -> list[dict[str, Any]]:
    """What each refresh that the service started has reported of the first pin."""
    reports = guest.shell("tr -d ' \\n' </run/refreshes | sed 's/{\"pins\"/\\n&/g'; echo").splitlines()
    return [json.loads(line)["pins"][0] for line in reports if line.startswith("{")]
