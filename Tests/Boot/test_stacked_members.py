"""Caches inside real LUKS, LVM and md, and the commands that release a drive from those and from multipath."""

from dataclasses import replace
from uuid import UUID

import pytest

from Boot.test_data_volumes import CREATE, release_as_advised
from Support import initramfs_rig, storage_tools
from Support.hand_off_tables import table
from Support.initramfs_rig import CLEAN, DIRTY, ROOT_UUID, SIZE, STALE, WRITEBACK

pytestmark = pytest.mark.soak

DRIVE = "$(readlink -f /dev/disk/cache)"
OTHER_ROOT = "cccccccc-0000-4000-8000-000000000001"
CACHE_SIZE = SIZE // 2
# How to make each on the fast drive, close it and open it again, and its device.
LAYERS = {
    "luks": (
        f"echo key >/key; cryptsetup -q luksFormat --type luks1 --pbkdf-force-iterations 1000 {DRIVE} /key;"
        f"cryptsetup open -d /key {DRIVE} fast",
        "cryptsetup close fast",
        f"cryptsetup open -d /key {DRIVE} fast",
        "/dev/dm-0",
    ),
    "lvm": (
        f"lvm vgcreate my-vg {DRIVE}; lvm lvcreate -y -L 20M -n fast my-vg",
        "vgchange -an",
        "vgchange -ay",
        "/dev/dm-0",
    ),
    "md": (
        f"mdadm --create /dev/md0 --run --metadata 1.2 --level 1 --raid-devices 2 {DRIVE} missing",
        "mdadm --stop /dev/md0",
        f"mdadm --assemble --run /dev/md0 {DRIVE}",
        "/dev/md0",
    ),
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    with initramfs_rig.start(
        folder, modules=storage_tools.MODULES, programs=["umount"], files=storage_tools.files()
    ) as rig:
        yield rig


@pytest.fixture
def rig(guest):
    guest.stop()
    guest.shell.run("umount /mnt || true; vgchange -an; dmsetup remove_all; mdadm --stop --scan; rm -rf /dev/my-vg")
    guest.reset()
    return guest


def closed_cache(rig, layer, verdict, **settings):
    """A volume whose cache is inside a closed layer. Returns firmware's table, a cached range and its bytes."""
    make, close, _, device = LAYERS[layer]
    entry, extents = rig.pair(cache="virtio", cache_size=CACHE_SIZE, **settings)
    rig.shell.run(f"{make}; dd if=/dev/disk/virtio of={device} bs=1M count={CACHE_SIZE >> 20} conv=fsync; {close}")
    offset, length, cache_offset, _ = extents[-1]
    expected = rig.put("virtio", b"")[cache_offset:][:length]
    assert expected != bytes(length)
    return replace(entry, verdict=verdict, cache=None), (offset, length), expected


def open_cache(rig, layer):
    """Returns whether the kernel kept its contents. Reading cannot tell, as it soon evicts from so small a cache."""
    _, _, unlock, device = LAYERS[layer]
    log = rig.shell.run(f"{unlock}; dmesg -c >/dev/null; tiercache-disk register {device}; dmesg").output
    assert "Caching nvme" in log
    assert ("journal replay done" in log) != ("invalidating existing data" in log)
    return "journal replay done" in log


@pytest.mark.parametrize(
    ("layer", "verdict", "settings"),
    [
        *((layer, "dirty-without-cache", {"state": DIRTY}) for layer in LAYERS),
        ("luks", "needs-consent", {"mode": WRITEBACK}),
    ],
)
def test_a_root_that_needs_its_cache_gets_to_the_unlocking(rig, layer, verdict, settings):
    entry, extent, expected = closed_cache(rig, layer, verdict, **settings)
    before = rig.image("backing").read_bytes()
    result = rig.boot(table(entry))
    assert (result.exit_code, "missing" in result.output, "inside LUKS" in result.output) == (0, False, True)
    assert (rig.sysfs("backing", "running"), rig.image("backing").read_bytes() == before) == ("", True)
    assert open_cache(rig, layer)
    assert verdict == "needs-consent" or rig.read_volume(*extent) == expected
    assert rig.shell.run("ls /run/tiercache/problems; sh /stacked-sets").output == f"{UUID(bytes=entry.set_uuid)}\n"


@pytest.mark.parametrize("layer", LAYERS)
def test_a_clean_root_on_the_list_stays_warm(rig, layer):
    entry, _, _ = closed_cache(rig, layer, "degraded")
    rig.shell.run(f"mkdir -p /etc/tiercache; echo {UUID(bytes=entry.set_uuid)} >/etc/tiercache/stacked-sets")
    result = rig.boot(table(entry))
    assert (result.exit_code, result.output) == (0, "")
    assert open_cache(rig, layer)


@pytest.mark.parametrize(
    ("root", "layers", "waits"),
    [
        ("/dev/disk/sata", "", True),
        (f"UUID={OTHER_ROOT}", f"UUID={OTHER_ROOT} UUID=$luks", True),
        ("/dev/mapper/vg-root", f"UUID=$luks UUID={ROOT_UUID}", False),
        (f"UUID={OTHER_ROOT}", "", False),
        (f"UUID={ROOT_UUID}", "", False),
    ],
    ids=["root-is-there", "root-is-locked", "root-is-partly-on-it", "root-is-unknown", "root-is-on-it"],
)
def test_off_the_list_it_waits_only_if_the_root_does_not_need_it(rig, root, layers, waits):
    entry, _, _ = closed_cache(rig, "luks", "degraded")
    rig.shell.run(
        f"luks=$(cryptsetup luksUUID {DRIVE}); mkdir -p /etc/tiercache; echo {layers} >/etc/tiercache/root-ids"
    )
    assert rig.boot(table(entry), f"root={root}").exit_code == 0
    assert (rig.sysfs("backing", "running"), rig.superblock("backing")[2]) == (("0", CLEAN) if waits else ("1", STALE))
    assert open_cache(rig, "luks") == waits


def test_a_data_volume_whose_cache_is_dead_still_starts(rig):
    entry, _, _ = closed_cache(rig, "luks", "degraded")
    assert rig.boot(table(entry), "root=/dev/disk/sata").exit_code == 0
    assert "running uncached" in rig.shell.run("tiercache-disk await-cache /dev/disk/backing 0").output


MULTIPATH = (
    f'dmsetup create mpatha --uuid mpath-1234 --table "0 {SIZE // 512} multipath 0 0 1 1 round-robin 0 1 1 '
    f'$(cat /sys/class/block/$(basename {DRIVE})/dev) 1"'
)
LVM_ON_LUKS = f"{LAYERS['luks'][0]}; lvm vgcreate my-vg /dev/mapper/fast; lvm lvcreate -y -L 8M -n a-b my-vg"


@pytest.mark.parametrize(
    ("make", "facts"),
    [
        (
            f"{LVM_ON_LUKS}; dd if=/dev/disk/sata of=/dev/my-vg/a-b bs=1M skip=2 count=4; mount /dev/my-vg/a-b /mnt",
            ["umount /mnt && lvchange -an .* && cryptsetup close fast"],
        ),
        (f"{LAYERS['lvm'][0]}; lvm lvcreate -y -s -L 4M -n snap my-vg/fast", ["`vgchange -an my-vg`"]),
        (LAYERS["md"][0], ["mdadm --stop"]),
        (MULTIPATH, ["multipath -f mpatha"]),
    ],
    ids=["lvm-on-luks", "lvm-snapshot", "md", "multipath"],
)
def test_the_command_in_a_busy_drives_message_releases_it(rig, make, facts):
    rig.put("sata", (rig.folder / "volume").read_bytes())
    rig.shell.run(make)
    release_as_advised(rig, CREATE, *facts)
