"""Describe, start and drive QEMU machines."""

from tiercache.dev.vm.machine import Drive, Machine, module, new_image
from tiercache.dev.vm.session import Vm, VmError

__all__ = ["Drive", "Machine", "Vm", "VmError", "module", "new_image"]
