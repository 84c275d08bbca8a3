"""Who is running the command."""

import os

from tiercache.errors import TierCacheError


def is_root() -> bool:
    return os.geteuid() == 0


def require_root(action: str) -> None:
    """Refuse at the start, so that nothing is left half done."""
    if not is_root():
        raise TierCacheError(f"Only root can {action}. Run the command again with sudo.")
