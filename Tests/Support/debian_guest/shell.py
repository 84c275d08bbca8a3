"""Run commands in a booted guest."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from Support.debian_guest.system import PASSPHRASE
from Support.guest import Result
from tiercache.dev.vm import Machine, Vm, VmError

TIME_LIMIT = 1800
BOOT_FAILED = (
    r"\(initramfs\) |grub rescue>|grub> |Kernel panic|emergency mode|UEFI Interactive Shell|No bootable option"
)


class Shell:
    """The root shell on a machine's serial console. Creating it waits for the login, and unlocks LUKS on the way."""

    def __init__(self, vm: Vm, *, timeout: float | None = None) -> None:
        """`timeout` limits the login, and each script that is given no limit of its own."""
        self.vm = vm
        self._timeout = timeout
        while vm.expect(r"debian: ready\n|(Please unlock disk \w+: )", timeout=timeout, fail=BOOT_FAILED)[1]:
            vm.send(f"{PASSPHRASE}\n")

    def run(self, script: str, *, check: bool = True, timeout: float | None = None) -> Result:
        """Run a script under `sh -e`. The output holds both of its streams, and none of the kernel's messages."""
        encoded = base64.encodebytes(script.encode()).decode()
        self.vm.send(f"base64 -d >/run/script <<END\n{encoded}END\n")
        self.vm.send(
            "sh -e /run/script </dev/null >/run/output 2>&1; status=$?; read -r level _ </proc/sys/kernel/printk; "
        )
        self.vm.send("echo 1 >/proc/sys/kernel/printk; echo debian: begin; cat /run/output; echo debian: end $status; ")
        self.vm.send("echo $level >/proc/sys/kernel/printk\n")
        timeout = timeout or self._timeout
        match = self.vm.expect(r"debian: begin\n((?s:.*?))debian: end (\d+)\n", timeout=timeout, fail="Kernel panic")
        result = Result(match[1], int(match[2]))
        if check and result.exit_code != 0:
            kernel = "".join(re.findall(r"\[ *\d+\.\d+\] .*\n", self.vm.output)[-30:])
            raise VmError(
                f"Status {result.exit_code} from:\n{script}\n--- Output:\n{result.output}--- Kernel:\n{kernel}"
            )
        return result

    def json(self, script: str):
        """Run a script that prints JSON."""
        return json.loads(self.run(script).output)

    def power_off(self) -> None:
        """Shut down in good order."""
        self.vm.send("systemctl poweroff\n")
        self.vm.wait()


@contextmanager
def boot(machine: Machine, *, time_limit: float = TIME_LIMIT) -> Iterator[Shell]:
    """Start a machine and yield its shell. Leaving the block cuts the power."""
    with Vm(machine, time_limit=time_limit) as vm:
        yield Shell(vm)
