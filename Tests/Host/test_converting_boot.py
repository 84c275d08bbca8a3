"""The boot that converts the disk: how the driver must have come, and what becomes of a hibernated system."""

import json
import struct
from uuid import UUID

import pytest

from Support import programs
from Support.fake_host import FakeHost
from Support.hand_off_tables import VERSION, table
from tiercache import process
from tiercache.install import contents, load_options
from tiercache.system import disktool


def option(number, file):
    return load_options.encode("label", load_options.Partition(1, 2048, 2048, UUID(int=number << 100)), file)


OURS, SYSTEM, OTHER, GONE, INACTIVE, NETWORK, OURS_OFF = range(10, 17)
OPTIONS = {
    OURS: option(OURS, contents.SHIM.upper()),
    SYSTEM: option(SYSTEM, "EFI/debian/shimx64.efi"),
    OTHER: option(OTHER, "EFI/Microsoft/Boot/bootmgfw.efi"),
    GONE: option(GONE, "EFI/old/grubx64.efi"),
    INACTIVE: b"\0" + option(OTHER, "EFI/off/grubx64.efi")[1:],
    NETWORK: b"\1\0\0\0\4\0P\0\0\0\x7f\xff\4\0",
    OURS_OFF: b"\0" + option(OURS, contents.FALLBACK)[1:],
}
SWAP_UUID = "5e5e5e5e-0000-4000-8000-000000000001"
SWAP, IMAGE = b"SWAPSPACE2" * 2, b"SWAPSPACE2S1SUSPEND\0"
VARIABLE = "sys/firmware/efi/efivars/HibernateLocation-8cf2644b-4b0b-428f-9387-6d876050dc67"
LOCATION = json.dumps({"uuid": SWAP_UUID, "offset": 3, "kernelVersion": "6.12"}, separators=(",", ":"))
LEFT_BY_SYSTEMD = b"\7\0\0\0" + f"{LOCATION}\0".encode("utf-16-le")


@pytest.fixture(scope="module")
def refusal():
    parts = ["Common", "Boot/Route.c", "Boot/Hibernation.c", "System/System.c", "System/State.c", "System/Table.c"]
    probe = programs.with_disk_tool("boot-probe", programs.HOST / "Convert/BootProbe.c", parts)
    return lambda: process.run([probe]).stdout


@pytest.fixture
def machine(tmp_path, monkeypatch):
    host = FakeHost(tmp_path, monkeypatch)
    host.write("sys/firmware/acpi/tables/UEFI", table(driver=(VERSION, "stage")))
    return host


def boot(machine, order, current, options=OPTIONS):
    for number in options:
        machine.variable(f"Boot{number:04X}", OPTIONS[number])
    for number in (OURS, SYSTEM, OTHER):
        machine.write(f"dev/disk/by-partuuid/{UUID(int=number << 100)}", "")
    machine.variable("BootOrder", struct.pack(f"<{len(order)}H", *order))
    machine.variable("BootCurrent", struct.pack("<H", current))


@pytest.mark.parametrize(
    ("order", "current", "words"),
    [
        ([OURS, SYSTEM], SYSTEM, None),
        ([OURS, SYSTEM], OURS, None),
        ([OTHER, OURS, SYSTEM], SYSTEM, None),
        ([GONE, INACTIVE, NETWORK, 99, OURS], OURS, None),
        ([], OURS, None),
        ([SYSTEM], OURS, "not in BootOrder"),
        ([OTHER, OURS, SYSTEM], OURS, "behind Boot000C"),
        ([SYSTEM, OURS], OURS, "behind Boot000B"),
        # BootNext named ours, which left the driver in memory and returned.
        ([SYSTEM, OTHER, OURS], SYSTEM, "does not reach"),
        ([SYSTEM], SYSTEM, "does not reach"),
        ([OURS_OFF, SYSTEM], SYSTEM, "does not reach"),
    ],
)
def test_the_order_alone_must_lead_through_our_option(machine, refusal, order, current, words):
    boot(machine, order, current)
    assert words in refusal() if words else refusal() == ""


def test_the_order_does_not_matter_to_a_default_loader_or_a_driver_option(machine, refusal):
    boot(machine, [NETWORK, SYSTEM], SYSTEM, options=[NETWORK, SYSTEM])
    assert refusal() == ""
    boot(machine, [SYSTEM, OURS], SYSTEM)
    machine.write("sys/firmware/acpi/tables/UEFI", table(driver=(VERSION, "load-option")))
    assert refusal() == ""


def swap(page, signatures):
    return (b"x" * (page * 4096 + 4076) + signatures).ljust(8 * 4096, b"y")


@pytest.mark.parametrize(
    ("files", "page"),
    [
        ({"proc/cmdline": "ro resume=/dev/mapper/vg-swap\n"}, 0),
        ({"proc/cmdline": f"resume=UUID={SWAP_UUID} resume_offset=3 quiet\n"}, 3),
        ({"conf/conf.d/resume": f'RESUME="UUID={SWAP_UUID}"\n# RESUME=none\n', "proc/cmdline": "resume_offset=3"}, 3),
        ({"etc/cmdline.d/95resume.conf": " resume=/dev/gone", "proc/cmdline": "resume=253:1"}, 0),
        ({VARIABLE: LEFT_BY_SYSTEMD, "etc/tiercache/root-ids": f"SERIAL=1\nUUID={SWAP_UUID}\n"}, 3),
    ],
    ids=["lvm", "swap-file", "initramfs-tools", "dracut-overruled", "systemd"],
)
def test_an_image_stops_the_conversion_and_can_be_discarded(machine, refusal, files, page):
    device = machine.write("dev/dm-1", swap(page, IMAGE))
    for link in ("dev/mapper/vg-swap", f"dev/disk/by-uuid/{SWAP_UUID}", "dev/block/253:1"):
        machine.link(link, "dev/dm-1")
    assert (refusal(), disktool.run(["discard-hibernated"]).stdout) == ("", "")

    for name, content in files.items():
        machine.write(name, content)
    assert "holds a hibernated system" in refusal()
    assert "is discarded" in disktool.run(["discard-hibernated"]).stdout
    assert (device.read_bytes(), refusal()) == (swap(page, SWAP), "")


@pytest.mark.parametrize(
    "words", ["", "resume_offset=2", "resume_offset=8", f"resume_offset={(1 << 52) + 3}", "resume="]
)
def test_a_wrong_place_is_not_written(machine, refusal, words):
    device = machine.write("dev/sda2", swap(3, IMAGE))
    machine.write("proc/cmdline", f"resume=/dev/sda2 {words}")
    assert (refusal(), disktool.run(["discard-hibernated"]).stdout, device.read_bytes()) == ("", "", swap(3, IMAGE))


def test_another_systems_image_is_not_discarded(machine):
    device = machine.write(f"dev/disk/by-uuid/{SWAP_UUID}", swap(3, IMAGE))
    machine.write(VARIABLE, LEFT_BY_SYSTEMD)
    machine.write("etc/tiercache/root-ids", f"UUID={UUID(int=1)}\n")
    assert (disktool.run(["discard-hibernated"]).stdout, device.read_bytes()) == ("", swap(3, IMAGE))
