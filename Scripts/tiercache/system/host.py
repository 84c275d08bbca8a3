"""Whether the running system needs the driver in order to start."""

from tiercache.errors import TierCacheError
from tiercache.system import devices, mounts


def boots_from_volume() -> bool:
    """If the root cannot be traced to a device, any running volume counts."""
    mounted = mounts.current()
    if not ("/" in mounted and mounted["/"].devices) and devices.named("bcache*"):
        return True
    return any(mount.is_cached for point, mount in mounted.items() if point in mounts.SYSTEM_POINTS)


def require_uncached_root(action: str) -> None:
    """Refuse to take away something that a cached system needs."""
    if boots_from_volume():
        raise TierCacheError(
            f"This system runs from a cached volume, and might not start again after {action}. "
            "Run `tiercache disable` and restart first."
        )
