"""Commands for the monitor of a running machine."""

import contextlib
import json
import weakref

_replies = weakref.WeakKeyDictionary()


def execute(vm, command, **arguments):
    """Run a QMP command and return its result."""
    if vm not in _replies:
        _replies[vm] = vm.monitor.makefile("rb")
        weakref.finalize(vm, _replies[vm].close)
        execute(vm, "qmp_capabilities")
    with contextlib.suppress(OSError):
        vm.monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for line in _replies[vm]:
            reply = json.loads(line)
            if "error" in reply:
                raise vm.error(f"QEMU refused {command}: {reply['error']['desc']}")
            if "return" in reply:
                return reply["return"]
    raise vm.error(f"The machine stopped before it answered {command}.")


def block_stats(vm):
    """QEMU's counters by drive name: rd_bytes, rd_operations, wr_bytes, wr_operations, flush_operations..."""
    return {each["device"].removesuffix("-drive"): each["stats"] for each in execute(vm, "query-blockstats")}
