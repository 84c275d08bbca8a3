"""An emulated CPU's memory barriers reach the host. NVMe's shadow doorbells lose requests without them."""

import re

import pytest

from Support import qmp
from Support.guest import Guest
from tiercache import process
from tiercache.dev.vm import Drive, Machine, new_image

MFENCE = bytes.fromhex("0faef0")
OUT_TO_PORT_F4 = bytes.fromhex("e6f4")

# Long runs of 4 KiB requests, so that the guest rings while QEMU is just finishing with the queue.
DEEP_READS = """
queue=/sys/block/nvme0n1/queue
echo 2 >$queue/nomerges
echo 4 >$queue/max_sectors_kb
fio --name=reads --filename=/dev/disk/only --direct=1 --ioengine=libaio --iodepth=64 --rw=randread \
  --bsrange=4k-1m --io_size=8g --norandommap --gtod_reduce=1 >/dev/null
"""


def test_a_fence_survives_translation(tmp_path):
    rom = tmp_path / "fence.rom"
    reset_vector = (MFENCE + OUT_TO_PORT_F4).ljust(16, b"\0")
    rom.write_bytes(reset_vector.rjust(64 << 10, b"\0"))
    machine = Machine(extra_args=["-bios", str(rom), "-device", "isa-debug-exit,iobase=0xf4", "-d", "op"])
    operations = process.run(machine.command("tcg"), check=False, timeout=300).stderr
    assert "call outb" in operations
    assert re.search(r"^ mb ", operations, re.MULTILINE)


@pytest.mark.soak
def test_deep_reads_never_stall(tmp_path):
    drives = [Drive("only", new_image(tmp_path / "only.img", 64 << 20))]
    with Guest(f"dmesg -n 5\n{DEEP_READS}", modules=[], programs=["fio"]).start(drives) as vm:
        vm.expect(r"guest: exit 0\n", fail=r"QID \d+ timeout|guest: exit [1-9]")
        assert qmp.block_stats(vm)["only"]["rd_operations"] > 2_000_000
