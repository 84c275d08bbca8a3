"""What firmware did at this boot. tiercache-disk decodes the table."""

import json
from typing import Any

from tiercache import process
from tiercache.errors import TierCacheError
from tiercache.system import disktool

_NO_TABLE = 3


def read() -> dict[str, Any] | None:
    """The table, as Docs/HandOff.md describes its JSON, or None where firmware published none."""
    result = process.run([disktool.path(), "hand-off"], check=False)
    if result.returncode == _NO_TABLE:
        return None
    if result.returncode != 0:
        raise TierCacheError(result.stderr.strip().removeprefix("tiercache: "))
    table: dict[str, Any] = json.loads(result.stdout)
    return table
