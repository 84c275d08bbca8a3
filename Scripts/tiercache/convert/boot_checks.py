"""Whether the running system will still boot once its disk is a volume."""

import os
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path

from tiercache.convert import initramfs
from tiercache.convert.mounts import ESP_MOUNT_POINTS, DiskUse

# Files that may name a partition by its device node.
_CONFIGURATION = (
    "proc/cmdline",
    "etc/fstab",
    "etc/crypttab",
    "etc/kernel/cmdline",
    "etc/default/grub",
    "etc/lvm/devices/system.devices",
    "boot/grub/grub.cfg",
    "boot/grub2/grub.cfg",
)
# These links follow a partition into the volume; by-id, by-path and the nodes themselves do not.
_LASTING_LINKS = re.compile(r"/dev/disk/by-(part)?(uuid|label)/")


@dataclass(frozen=True)
class System:
    """The facts that the checks go by."""

    root: Path
    use: DiskUse
    partition_guids: Set[str]
    firmware_has_driver: bool
    # The GUIDs of the partitions that our Driver#### options point at.
    driver_partitions: Set[str]

    def esp_programs(self) -> list[Path]:
        """Every UEFI program on the mounted ESP."""
        folders = (self.root / point.lstrip("/") / "EFI" for point in ESP_MOUNT_POINTS)
        return sorted(file for folder in folders for file in folder.rglob("*") if file.suffix.lower() == ".efi")


def _driver_problems(system: System) -> Iterator[str]:
    move = "Put it on the cache drive with `tiercache install-driver`, and reboot."
    if not (system.root / "sys/firmware/efi").is_dir():
        yield "This system was not started by UEFI firmware, so the driver cannot run. Switch it to UEFI boot."
    elif not system.firmware_has_driver:
        yield "The firmware did not run the TierCache driver at this boot. Run `tiercache install-driver`, and reboot."
    if not system.driver_partitions.isdisjoint(system.partition_guids):
        yield f"The driver is stored on the disk to be converted, where it would be needed to read itself. {move}"
    elif not system.driver_partitions and not system.use.mount_points.isdisjoint(ESP_MOUNT_POINTS):
        # A shell script or a boot manager may be what loads it.
        for file in system.esp_programs():
            if file.name.lower().startswith("tiercachedxe"):
                yield f"The driver may come from {file}, on the disk to be converted. Remove that file. {move}"


def _loader_problems(system: System) -> Iterator[str]:
    programs = system.esp_programs()
    if not programs:
        yield "No boot loader was found, so none could be checked. Mount the EFI system partition."
    grubs = [file for file in programs if file.name.lower().startswith("grub")]
    for file in grubs:
        if b"part_gpt" not in file.read_bytes():
            yield f"{file} cannot read a GPT. Run `grub-install --modules=part_gpt`."
    installer = system.root / "usr/sbin/grub-install"
    if grubs and installer.is_file() and not installer.is_symlink() and installer.read_bytes().startswith(b"\x7fELF"):
        yield (
            "The next GRUB upgrade could leave out the module that reads the volume's GPT. "
            "Run `/usr/lib/tiercache/divert-grub add`."
        )
    for file in programs:
        if file.parent.name.lower() == "linux":
            yield f"The initramfs inside {file} cannot be checked. Rebuild it, then give --skip-boot-checks."


def _naming_problems(system: System) -> Iterator[str]:
    doomed = {os.path.realpath(system.root / node.lstrip("/")) for node in system.use.partitions}
    for name in _CONFIGURATION:
        file = system.root / name
        text = re.sub(r"(?m)^\s*#.*", "", file.read_text(errors="replace")) if file.is_file() else ""
        for node in sorted(set(re.findall(r"/dev/[^\s\"',\0]+", text))):
            if not _LASTING_LINKS.match(node) and os.path.realpath(system.root / node.lstrip("/")) in doomed:
                yield f"/{name} names {node}, which will no longer exist. Name the partition by UUID= or PARTUUID=."


def problems(system: System) -> list[str]:
    """Everything that would stop the next boot, each with its remedy."""
    return [
        *_driver_problems(system),
        *_loader_problems(system),
        *_naming_problems(system),
        *initramfs.problems(system.root),
    ]
