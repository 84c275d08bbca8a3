"""Add and remove pins."""

from pathlib import Path

from tiercache.errors import TierCacheError
from tiercache.system import users
from tiercache.volume import pin_files, pin_list, pin_record, safe_paths


def _require_pinnable(path: Path, mounted: pin_files.MountedVolumes) -> None:
    try:
        found = safe_paths.resolve(path)
    except safe_paths.UntrustedLinkError as error:
        raise TierCacheError(f"{error.strerror}. Pin what it points to instead. Nothing was pinned.") from None
    except (FileNotFoundError, NotADirectoryError):
        found = None
    if found is None or not (found.is_file or found.is_folder):
        raise TierCacheError(f"{path} is not a file, a folder or a command. Nothing was pinned.")
    if mounted.volume_of(found.path) is None:
        raise TierCacheError(f"{path} is not on a cached volume. Nothing was pinned.")


def add(names: list[str]) -> None:
    """Pin all of these files, folders and commands, or none. The next refresh reads them."""
    users.require_root("pin files")
    paths, mounted = list(map(pin_files.locate, names)), pin_files.MountedVolumes()
    for path in paths:
        _require_pinnable(path, mounted)
    pin_list.add(paths)
    pin_record.save(pin_record.full_report().pins)


def remove(names: list[str]) -> list[Path]:
    """Unpin all of these, or none, and return their paths."""
    users.require_root("unpin files")
    paths = list(map(pin_files.locate, names))
    pin_list.remove(paths)
    pin_record.save(pin_record.full_report().pins)
    return paths
