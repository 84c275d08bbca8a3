"""A machine with no volume reaches its root, whichever of our files in the initramfs is broken.

The same guests show that each generator resumes a hibernated system only if there is no volume.
"""

from dataclasses import replace

import pytest

from Support import other_systems
from Support.debian_guest import Debian
from Support.debian_guest.shell import BOOT_FAILED
from Support.gpt_disks import MIB, patch, read
from tiercache import process
from tiercache.dev.vm import Drive, Machine, Vm, new_image
from tiercache.dev.vm.initramfs import find_program

pytestmark = pytest.mark.soak

# Takes the place of systemd on the real root.
REPORT = """
cat >/report <<'END'
#!/bin/sh
cat /run/tiercache/notes
echo "report: volumes: $(ls /sys/block | grep -c bcache). resumed from: $(cat /sys/power/resume)."
echo "report: the root is mounted, and resume is $(stat -c %F /sys/power/resume)."
exec sleep 600
END
chmod +x /report
"""
GENERATORS = {
    "initramfs-tools": Debian,
    "dracut-106-alone": lambda: other_systems.dracut("106", systemd=False),
    "dracut-newest": lambda: other_systems.dracut("newest", systemd=True),
}
TOOL = "usr/bin/tiercache-disk"
FAULTS = {
    "none": {},
    "tool-refuses": {TOOL: "#!/bin/sh\nexit 1\n"},
    # The shell gives the same status as for a missing program or library.
    "tool-cannot-load": {TOOL: "#!/missing\n"},
    "tool-hangs": {TOOL: "#!/bin/sh\nexec sleep 9999\n"},
    "functions-cut-off": {"usr/lib/tiercache/initramfs/functions": "start_volumes() {\n"},
    "step-cut-off": {"usr/lib/tiercache/initramfs/step": "#!/bin/sh\nhold() {\n"},
}


@pytest.fixture(scope="module")
def machine(request, tmp_path_factory):
    disk = tmp_path_factory.mktemp("hooks") / "disk.img"
    made = replace(GENERATORS[request.param](), setup=REPORT, append="init=/report").write_plain(disk)
    return Machine([Drive("disk", disk, snapshot=True)], kernel=made.kernel, initrd=made.initrd, append=made.append)


def with_files(machine, folder, files):
    """The kernel unpacks a second archive over the first."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    process.run(["cpio", "-o", "-H", "newc", "-O", "extra"], input="".join(f"{name}\n" for name in files), cwd=folder)
    first = machine.initrd.read_bytes()
    (folder / "initrd").write_bytes(first + bytes(-len(first) % 4) + (folder / "extra").read_bytes())
    return replace(machine, initrd=folder / "initrd")


@pytest.mark.parametrize(
    ("machine", "fault"),
    [
        ("initramfs-tools", "tool-cannot-load"),
        ("initramfs-tools", "functions-cut-off"),
        ("initramfs-tools", "tool-hangs"),
        ("dracut-106-alone", "tool-cannot-load"),
        ("dracut-newest", "tool-refuses"),
        ("dracut-newest", "step-cut-off"),
    ],
    indirect=["machine"],
    scope="module",
)
def test_the_boot_goes_on(machine, tmp_path, fault):
    with Vm(with_files(machine, tmp_path, FAULTS[fault]), time_limit=600) as vm:
        assert vm.expect(r"report: the root is mounted, and resume is (.*)\.", fail=BOOT_FAILED)[1] == "regular file"
        assert ("the boot goes on without it" in vm.output) == (TOOL in FAULTS[fault])


def with_volume(machine, folder):
    backing = new_image(folder / "backing.img", 32 * MIB)
    process.run([find_program("make-bcache"), "--bdev", backing])
    return replace(machine, drives=[*machine.drives, Drive("backing", backing)])


def report(machine):
    """The number of volumes, and the device that the kernel was told to resume from."""
    with Vm(machine, time_limit=600) as vm:
        found = vm.expect(r"report: volumes: (\d+)\. resumed from: (.*)\.", fail=BOOT_FAILED)
        return int(found[1]), found[2], vm.output


@pytest.mark.parametrize("machine", ["initramfs-tools", "dracut-106-alone"], indirect=True, scope="module")
def test_tiercache_off_starts_a_volume_without_the_tool(machine, tmp_path):
    broken = with_files(with_volume(machine, tmp_path), tmp_path, FAULTS["tool-cannot-load"])
    volumes, _, output = report(replace(broken, append=f"{machine.append} tiercache.off"))
    assert (volumes, "did not finish" in output) == (1, False)


@pytest.mark.parametrize(
    ("machine", "has_volume"),
    [("initramfs-tools", True), ("dracut-106-alone", True), ("dracut-106-alone", False), ("dracut-newest", True)],
    indirect=["machine"],
    scope="module",
)
def test_a_hibernated_system_is_resumed_or_else_discarded(machine, tmp_path, has_volume):
    """The image is only a signature, so the kernel that tries it goes on to boot."""
    swap = new_image(tmp_path / "swap.img", 8 * MIB)
    process.run(["mkswap", "--label", "sleep", swap])
    patch(swap, 4076, b"SWAPSPACE2S1SUSPEND\0")
    machine = replace(
        machine, drives=[*machine.drives, Drive("swap", swap)], append=f"{machine.append} resume=LABEL=sleep"
    )
    _, resumed_from, output = report(with_volume(machine, tmp_path) if has_volume else machine)
    assert (resumed_from == "0:0", "is discarded" in output) == (has_volume, has_volume)
    assert read(swap, 4086, 10) == b"SWAPSPACE2"
