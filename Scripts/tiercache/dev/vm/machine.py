"""A machine as data, and the QEMU command line that it stands for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tiercache import files, process
from tiercache.dev.firmware import Ovmf
from tiercache.errors import TierCacheError

Bus = Literal["nvme", "sata", "virtio", "usb", "scsi"]
Topology = Literal["ports", "functions"]

# Like an H10's: one stem, with -1 for the NAND and -2 for the Optane.
SERIAL_STEM = "TIERCACHE0001"

# The module's two root ports come first.
_PORT_ADDRESSES = ("1c.0", "1c.2", "1d.0", "1d.2", "1d.4", "1d.6", "1c.4", "1c.6")
_SATA_PORTS = 6


@dataclass(frozen=True)
class Drive:
    """An image and how it is attached. `name` is its QEMU device id, and /dev/disk/NAME in the small guest."""

    name: str
    path: Path
    bus: Bus = "nvme"
    serial: str = ""
    block_size: int = 512
    bootindex: int | None = None
    read_only: bool = False
    # Discard the guest's writes at the end, so that a cached image needs no copy.
    snapshot: bool = False
    format: str = "raw"
    # Rules for QEMU's blkdebug driver, which injects I/O errors.
    blkdebug: Path | None = None
    # More for -drive and -device, such as "throttling.iops-total=100" and "mdts=5".
    drive_options: str = ""
    device_options: str = ""
    # Options for -drive that replace the image's own, for one that is served or filtered.
    source: str = ""

    @property
    def serial_number(self) -> str:
        """What the guest sees."""
        return self.serial or self.name


def module(
    cache: Path | None, backing: Path | None, *, block_size: int = 512, snapshot: bool = False, boot: bool = False
) -> list[Drive]:
    """The halves of a hybrid module that are present, "backing" and then "cache". `boot` puts the backing first."""
    halves = (("backing", backing, 1, 0 if boot else None), ("cache", cache, 2, None))
    return [
        Drive(name, path, serial=f"{SERIAL_STEM}-{half}", block_size=block_size, snapshot=snapshot, bootindex=index)
        for name, path, half, index in halves
        if path is not None
    ]


def new_image(path: Path, size: int) -> Path:
    """Create an empty sparse image."""
    with path.open("wb") as file:
        file.truncate(size)
    return path


def _quoted(value: Path | str) -> str:
    return str(value).replace(",", ",,")


def _options(*parts: str) -> str:
    return ",".join(part for part in parts if part)


def _backend(drive: Drive) -> str:
    path = _quoted(drive.path.absolute())
    source = drive.source or f"file.filename={path}"
    if drive.blkdebug:
        source = f"file.driver=blkdebug,file.config={_quoted(drive.blkdebug)},file.image.filename={path}"
    return _options(
        f"if=none,id={drive.name}-drive,format={drive.format},discard=unmap,werror=report,rerror=report",
        source,
        "readonly=on" if drive.read_only else "",
        "snapshot=on" if drive.snapshot else "",
        drive.drive_options,
    )


def _frontend(drive: Drive, device: str) -> str:
    return _options(
        f"{device},id={drive.name},drive={drive.name}-drive,serial={_quoted(drive.serial_number)}",
        f"logical_block_size={drive.block_size},physical_block_size={drive.block_size}",
        "" if drive.bootindex is None else f"bootindex={drive.bootindex}",
        drive.device_options,
    )


@dataclass(frozen=True)
class Machine:
    """A q35 machine with no network. It boots `kernel` if given, and otherwise whatever `firmware` finds."""

    drives: Sequence[Drive] = ()
    # NVMe drives, in the order given, sit each behind a root port, or all as functions of one device.
    topology: Topology = "ports"
    firmware: Ovmf | None = None
    # A variable store that outlives the run; made from the firmware's template if it does not exist.
    vars: Path | None = None
    kernel: Path | None = None
    initrd: Path | None = None
    append: str = ""
    memory_mib: int = 512
    # PCLMULQDQ without AVX, which is slow to emulate.
    cpu: str = "Westmere,+rdrand"
    # With SMM and locked flash, as Secure Boot builds of OVMF need.
    smm: bool = False
    # Whether a reset restarts the machine; otherwise it ends the run.
    reboot: bool = False
    # Receives what DEBUG firmware writes to port 0x402.
    debug_log: Path | None = None
    link: str = "x-speed=8,x-width=2"
    extra_args: Sequence[str] = ()

    def command(self, accelerator: str) -> list[str]:
        """QEMU's command line, without console and monitor."""
        command = [str(process.which("qemu-system-x86_64", "qemu-system-x86")), "-nodefaults", "-no-user-config"]
        command += ["-machine", f"q35,smm={'on' if self.smm else 'off'}", "-accel", accelerator, "-cpu", self.cpu]
        command += [*self._cpus(), "-m", str(self.memory_mib), "-nic", "none", "-display", "none"]
        if not self.reboot:
            command += ["-no-reboot"]
        if self.kernel:
            command += ["-kernel", str(self.kernel), "-append", self.append]
        if self.initrd:
            command += ["-initrd", str(self.initrd)]
        if self.debug_log:
            command += ["-chardev", f"file,id=debug,path={_quoted(self.debug_log)}"]
            command += ["-device", "isa-debugcon,iobase=0x402,chardev=debug"]
        command += self._flash()
        for drive in self.drives:
            command += ["-drive", _backend(drive)]
        for device in self._devices():
            command += ["-device", device]
        return [*command, *self.extra_args]

    def _cpus(self) -> list[str]:
        # QEMU would merge the two options, and refuse more CPUs than our limit.
        if any(re.search(r"^--?smp$|(^|,)smp\.", argument) for argument in self.extra_args):
            return []
        # With a single CPU slot, QEMU 7.2's emulation drops the guest's memory barriers. Linux can then
        # miss an NVMe doorbell, which stalls the drive. A spare slot keeps the barriers.
        return ["-smp", "1,maxcpus=2"]

    def _flash(self) -> list[str]:
        if self.firmware is None:
            return []
        if self.vars and not self.vars.exists():
            files.create(self.vars, self.firmware.vars.read_bytes(), files.PUBLIC)
        store = _quoted(self.vars) if self.vars else f"{_quoted(self.firmware.vars)},snapshot=on"
        return [
            *("-drive", f"if=pflash,format=raw,unit=0,readonly=on,file={_quoted(self.firmware.code)}"),
            *("-drive", f"if=pflash,format=raw,unit=1,file={store}"),
            *(("-global", "driver=cfi.pflash01,property=secure,value=on") if self.smm else ()),
        ]

    def _devices(self) -> Iterator[str]:
        nvme, sata, virtio, usb, scsi = (
            [drive for drive in self.drives if drive.bus == bus] for bus in ("nvme", "sata", "virtio", "usb", "scsi")
        )
        if len(nvme) > len(_PORT_ADDRESSES) or len(sata) > _SATA_PORTS:
            raise TierCacheError(f"A machine takes {len(_PORT_ADDRESSES)} NVMe and {_SATA_PORTS} SATA drives at most.")
        for index, drive in enumerate(nvme):
            if self.topology == "ports" or index == 0:
                address = _PORT_ADDRESSES[index]
                yield f"pcie-root-port,id=port{index},chassis={index + 1},addr={address},multifunction=on,{self.link}"
            place = f"bus=port{index}" if self.topology == "ports" else f"bus=port0,addr=0.{index},multifunction=on"
            yield _frontend(drive, f"nvme,{place}")
        for index, drive in enumerate(sata):
            yield _frontend(drive, f"ide-hd,bus=ide.{index}")
        for drive in virtio:
            yield _frontend(drive, "virtio-blk-pci,bus=pcie.0")
        if usb:
            yield "qemu-xhci,id=xhci,bus=pcie.0"
        for drive in usb:
            yield _frontend(drive, "usb-storage,bus=xhci.0")
        if scsi:
            yield "virtio-scsi-pci,id=scsi,bus=pcie.0"
        for drive in scsi:
            yield _frontend(drive, "scsi-hd,bus=scsi.0")
