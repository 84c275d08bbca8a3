"""Give a plain disk a boot option again. Firmware may have deleted it while it could not see the volume."""

import tempfile
from pathlib import Path

from tiercache import process
from tiercache.install import load_options, places

# In the order in which the fallback loader tries them. FAT ignores case.
_LOADERS = ("shimx64.efi", "systemd-bootx64.efi", "grubx64.efi", "bootx64.efi")


def best_loader(esp: Path) -> Path | None:
    """The loader's path on a mounted ESP. A system's own folder comes before the default one."""
    found = [file.relative_to(esp) for file in esp.glob("[eE][fF][iI]/*/*") if file.name.lower() in _LOADERS]

    def rank(file: Path) -> tuple[bool, bool, int, Path]:
        name, is_default = file.name.lower(), file.parent.name.lower() == "boot"
        # In the default folder, a GRUB is the second stage of the default loader.
        return is_default, is_default and name != "bootx64.efi", _LOADERS.index(name), file

    return min(found, key=rank, default=None)


def _loader_at(disk: Path, offset: int) -> Path | None:
    with tempfile.TemporaryDirectory() as point:
        process.run(["mount", "-t", "vfat", "-o", f"ro,offset={offset}", disk, point])
        try:
            return best_loader(Path(point))
        finally:
            process.run(["umount", point])


def restore(disk: Path) -> Path | None:
    """Add an option unless the disk has one, or has no loader. Returns the loader of the new option."""
    esps = [entry for entry, _ in places.esps(disk)]
    if not esps or load_options.plain_partitions_in_order() & {esp["guid"] for esp in esps}:
        return None
    efibootmgr = process.which("efibootmgr", "efibootmgr")
    for esp in esps:
        if loader := _loader_at(disk, esp["offset"]):
            label = "Linux" if loader.parent.name.lower() in ("boot", "systemd") else loader.parent.name
            place = [f"--disk={disk}", f"--part={esp['number']}", "--loader=\\" + "\\".join(loader.parts)]
            process.run([efibootmgr, "--create", f"--label={label}", *place])
            return loader
    return None
