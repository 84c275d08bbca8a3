"""Time from reset to the loader, and what the driver costs a machine with no volume."""

import re
import tempfile
import time
from pathlib import Path

from Bench.report import Report, Row
from Host.pairs import MIB
from Support import uefi_shell
from tiercache import demo, disktool, firmware, process
from tiercache.vm import Drive, Machine, Vm, module, new_image

ROUNDS = 8
PARTITIONS = 2


def seconds_to_loader(drives):
    with Vm(Machine(drives, firmware=firmware.ovmf(), extra_args=["-S"])) as vm:
        vm.qmp("cont")
        start = time.monotonic()
        # The boot manager prints this just before it calls the loader.
        vm.expect(r"BdsDxe: starting Boot\w+ \"UEFI QEMU NVMe")
        return time.monotonic() - start


def _reads_to_connect(image, with_driver):
    with uefi_shell.start([Drive("plain", image)], connect=False) as shell:
        if not with_driver:
            handle = re.search(r"^ *(\w+) .*TierCache Driver", shell.run("drivers"), re.MULTILINE)[1]
            assert "Success" in shell.run(f"unload -n {handle}")
        for _ in range(3):
            shell.run("connect -r")
        return shell.vm.block_stats()["plain"]


def cost_per_device(folder):
    """The requests and bytes that the driver adds for each disk or partition that is no member."""
    image = new_image(folder / "plain.img", 64 * MIB)
    process.run(["sfdisk", "-q", image], input="label: gpt\n" + "size=8MiB\n" * PARTITIONS)
    loaded, unloaded = _reads_to_connect(image, True), _reads_to_connect(image, False)
    return tuple((loaded[count] - unloaded[count]) / (1 + PARTITIONS) for count in ("rd_operations", "rd_bytes"))


def run():
    rows, details = [], {}
    installed = demo.shared(demo.Options())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain, blank = folder / "uncached.img", new_image(folder / "blank.img", installed.cache.stat().st_size)
        process.run([disktool.path(), "export", installed.cache, installed.backing, plain])
        for what, fast in (("all drives connected", False), ("fast boot", True)):
            machines = installed.drives(boot=fast), module(blank, plain, snapshot=True, boot=fast)
            samples = [[seconds_to_loader(drives) for drives in machines] for _ in range(ROUNDS)]
            cached, uncached = details[what] = [min(column) for column in zip(*samples, strict=True)]
            rows.append(Row.at_most(1.05, f"Reset to loader, {what}", "the same disk uncached", cached / uncached, "x"))
        requests, size = cost_per_device(folder)
    rows.append(Row.at_most(1, "Reads for each other disk or partition", "no driver", requests, ""))
    rows.append(Row.at_most(4096, "Bytes for each other disk or partition", "no driver", size, ""))
    return Report(rows, details={"seconds_cached_and_uncached": details})
