"""The small guest, run to the end of its script."""

import re
from dataclasses import dataclass

from tiercache import process
from tiercache.dev.vm import VmError, guest
from tiercache.dev.vm.session import DEFAULT_TIME_LIMIT


@dataclass(frozen=True)
class Result:
    """What the script printed, with any kernel errors, and how it ended."""

    output: str
    exit_code: int


class Guest(guest.Guest):
    def run(self, machine=(), *, check=True, time_limit=DEFAULT_TIME_LIMIT):
        """Run the script to its end, and then cut the power: a script that wants a clean stop makes one."""
        with self.start(machine, time_limit=time_limit) as vm:
            return finish(vm, check=check)


def finish(vm, *, check=True):
    """Wait for the end of the script on a machine that runs the small guest."""
    end = vm.expect(r"guest: exit (\d+)\n")
    result = Result(re.split(r"guest: start\n", vm.output[: end.start()])[-1], int(end[1]))
    if check and result.exit_code != 0:
        raise VmError(f"The guest's script failed with status {result.exit_code}.\n{process.tail(result.output, 40)}")
    return result
