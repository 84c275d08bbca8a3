"""Run a shell script under a stock kernel, in a busybox initramfs."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tiercache.dev.vm import kernels
from tiercache.dev.vm.initramfs import Initramfs
from tiercache.dev.vm.machine import Drive, Machine
from tiercache.dev.vm.session import DEFAULT_TIME_LIMIT, Vm

# After the first two: leave out what is slow, or can fail, on an emulated or starved CPU.
# The clock watchdog must stay on: such a CPU can get its TSC calibrated many times too fast.
EMULATION_ARGUMENTS = "console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check nosoftlockup"
KERNEL_ARGUMENTS = f"{EMULATION_ARGUMENTS} panic=-1"

_BUS_MODULES = {
    "nvme": ["nvme"],
    "sata": ["ahci", "sd_mod"],
    "virtio": ["virtio_pci", "virtio_blk"],
    "scsi": ["virtio_pci", "virtio_scsi", "sd_mod"],
    "usb": ["xhci_pci", "usb_storage", "sd_mod"],
}

# Shell functions that every script can use.
_PRELUDE = """
wait_for() {
  for _ in $(seq 600); do [ -e "$1" ] && return; sleep 0.1; done
  echo "$1 did not appear"; return 1
}
"""


@dataclass(frozen=True)
class Guest:
    """A script, run by `sh -e`, and what it needs. Drives appear as /dev/disk/NAME, with their drivers loaded."""

    script: str
    modules: Sequence[str] = ("bcache",)
    # Names to look up, or paths. They go in /usr/bin with their libraries, and win over busybox's applets.
    programs: Sequence[str | Path] = ()
    files: Mapping[str, Path | str | bytes] = field(default_factory=dict)
    # A series for kernels.get().
    kernel: str | None = None

    def initramfs(self, drives: Sequence[Drive]) -> bytes:
        """The archive that runs the script, for a boot loader or for QEMU."""
        image = Initramfs()
        image.add("/init", Path(__file__).with_name("guest_init.sh"))
        image.add("/script", self.script)
        image.add("/drives", "".join(f"{drive.name} {drive.serial_number}\n" for drive in drives))
        drivers = [name for drive in drives for name in _BUS_MODULES[drive.bus]]
        if drivers or self.modules:
            image.add_modules(kernels.get(self.kernel), [*drivers, *self.modules])
        added = [image.add_program(program) for program in self.programs]
        image.add("/aliases", _PRELUDE + "".join(f"alias {Path(path).name}={path}\n" for path in added))
        for path, content in self.files.items():
            image.add(path, content)
        return image.archive()

    @contextmanager
    def start(
        self,
        machine: Machine | Sequence[Drive] = (),
        *,
        time_limit: float = DEFAULT_TIME_LIMIT,
        echo: Callable[[str], object] | None = None,
    ) -> Iterator[Vm]:
        """Boot, and yield the machine as the script begins. Leaving the block cuts the power."""
        machine = machine if isinstance(machine, Machine) else Machine(machine)
        kernel = kernels.get(self.kernel)
        with tempfile.NamedTemporaryFile(prefix="tiercache-initramfs-") as initrd:
            initrd.write(self.initramfs(machine.drives))
            initrd.flush()
            machine = dataclasses.replace(
                machine,
                kernel=kernel.image if machine.firmware else kernel.elf,
                initrd=Path(initrd.name),
                append=f"{KERNEL_ARGUMENTS} {machine.append}",
            )
            with Vm(machine, time_limit=time_limit, echo=echo) as vm:
                vm.expect(r"guest: start\n", fail=r"guest: drive .*\n")
                yield vm
