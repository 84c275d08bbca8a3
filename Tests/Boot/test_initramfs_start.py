"""What the initramfs does with each thing that firmware and Linux can find, under the real kernel."""

import shutil
from dataclasses import replace
from uuid import UUID

import pytest

from Support import rescue
from Support.hand_off_tables import Entry, table
from Support.initramfs_rig import (
    CLEAN,
    DATA_OFFSET,
    DIRTY,
    NONE,
    ROOT_PARTUUID,
    ROOT_UUID,
    SIZE,
    STALE,
    WRITEBACK,
    WRITETHROUGH,
)

STOPPED = "the root file system is on a volume that cannot start"
NO_WAIT = f"root=UUID={ROOT_UUID} tiercache.wait=0"


def without_cache(rig, verdict, **settings):
    entry, _ = rig.pair(**settings)
    rig.put("cache", b"")
    return replace(entry, verdict=verdict, cache=None)


def assert_boots(result):
    assert result.exit_code == 0, result.output


def assert_stops_untouched(rig, firmware, *phrases, command_line=NO_WAIT):
    before = [rig.image(name).read_bytes() for name in ("backing", "cache")]
    result = rig.boot(firmware, command_line)
    assert result.exit_code == 1, result.output
    for phrase in (STOPPED, *phrases):
        assert phrase in result.output
    assert rig.sysfs("backing", "running") == ""
    assert [rig.image(name).read_bytes() for name in ("backing", "cache")] == before


def cached_copy(rig, extent):
    _, length, cache_offset, _ = extent
    return rig.image("cache").read_bytes()[cache_offset : cache_offset + length]


def export(rig, folder, *options):
    """The status and the image. QEMU has the drives, so this works on copies."""
    members = [shutil.copy(rig.image(name), folder) for name in ("cache", "backing")]
    image = folder / "export.img"
    status = rescue.tiercache("export", *options, *members, image).returncode
    return status, image.read_bytes() if image.exists() else None


def test_a_healthy_pair_starts_in_silence_with_its_cached_data(rig):
    entry, extents = rig.pair()
    expected = cached_copy(rig, extents[-1])
    result = rig.boot(table(entry))
    assert (result.exit_code, result.output) == (0, "")
    assert rig.read_volume(*extents[-1][:2]) == expected != bytes(len(expected))
    assert rig.write_cache("backing")


@pytest.mark.parametrize(
    ("firmware", "said"),
    [(None, ""), (table(), ""), (table()[:-1], "damaged"), (table(version=(2, 0)), "newer")],
    ids=["none", "empty", "damaged", "newer"],
)
def test_without_an_entry_stock_behaviour_applies(rig, firmware, said):
    rig.pair()
    result = rig.boot(firmware)
    assert_boots(result)
    assert said in result.output
    assert rig.sysfs("backing", "running") == "1"


def test_without_an_entry_a_lone_backing_waits_and_is_explained(rig):
    without_cache(rig, "degraded", state=DIRTY)
    assert_boots(rig.boot())
    assert rig.sysfs("backing", "running") == "0"
    assert "(state: dirty) is waiting for its cache" in rig.shell.run("tiercache-disk explain").output


def test_it_waits_for_a_slow_member(rig):
    entry, _ = rig.pair(cache="virtio")
    rig.put("sata", bytes(8192) + rig.image("virtio").read_bytes()[:8192])
    rig.patch("virtio", 4096, bytes(4096))
    rig.shell.run(
        "(sleep 2; dd if=/dev/disk/sata of=/dev/disk/virtio bs=8k skip=1 count=1 conv=fsync) >/dev/null 2>&1 &"
    )
    assert_boots(rig.boot(table(entry), f"root=UUID={ROOT_UUID} tiercache.wait=120"))
    assert rig.sysfs("backing", "state") == "clean"


@pytest.mark.parametrize("mode", [WRITETHROUGH, WRITEBACK], ids=["writethrough", "writeback-with-consent"])
def test_where_neither_finds_the_cache_the_backing_goes_stale_under_a_new_uuid(rig, mode):
    entry = without_cache(rig, "degraded", mode=mode)
    result = rig.boot(table(entry))
    assert_boots(result)
    assert "running uncached" in result.output
    device, cache_set, state, _ = rig.superblock("backing")
    assert (device != entry.backing, cache_set, state) == (True, entry.set_uuid, STALE)
    assert rig.sysfs("backing", "running") == "1"
    (volume,) = rig.shell.json("tiercache-disk hand-off")["volumes"]
    assert volume["backing"]["current_uuid"] == rig.sysfs("backing", "backing_dev_uuid") != volume["backing"]["uuid"]


def test_a_cache_that_only_linux_finds_is_used(rig):
    entry, _ = rig.pair(state=DIRTY)
    assert_boots(rig.boot(table(replace(entry, verdict="dirty-without-cache", cache=None))))
    assert (rig.sysfs("backing", "running"), rig.superblock("backing")[0]) == ("1", entry.backing)


def test_a_damaged_cache_is_kept_from_the_kernel(rig):
    entry, _ = rig.pair()
    rig.patch("cache", 8192, bytes(SIZE - 8192))
    result = rig.boot(table(replace(entry, verdict="degraded")))
    assert_boots(result)
    assert "tiercache attach" in result.output
    assert (rig.sysfs("backing", "running"), rig.sysfs("cache", "nbuckets")) == ("1", "")


def test_a_new_cache_is_attached(rig):
    entry, _ = rig.pair(state=NONE, format_only=1)
    assert_boots(rig.boot(table(replace(entry, verdict="uncached"))))
    assert rig.sysfs("backing", "state") == "clean"


@pytest.mark.parametrize("ours", [True, False], ids=["ours", "stock-for-comparison"])
def test_a_reset_during_reattachment_revives_no_old_data(rig, ours):
    entry, extents = rig.pair(state=STALE)
    offset, length, _, _ = extents[-1]
    old, cache = cached_copy(rig, extents[-1]), rig.image("cache").read_bytes()
    rig.patch("backing", DATA_OFFSET + offset, b"N" * length)
    stock = "for half in cache backing; do echo /dev/disk/$half >/sys/fs/bcache/register; done"
    assert_boots(rig.boot(table(replace(entry, verdict="uncached"))) if ours else rig.shell.run(stock))
    assert rig.sysfs("backing", "state") == "clean"

    # The reset comes after the backing says "clean", and before any write to the cache has landed.
    rig.stop()
    rig.put("cache", cache)
    assert_boots(rig.boot(table()) if ours else rig.shell.run(stock))
    assert rig.read_volume(offset, length) == (b"N" * length if ours else old)


def test_a_dirty_backing_is_never_started_alone(rig):
    entry = without_cache(rig, "dirty-without-cache", state=DIRTY)
    assert_stops_untouched(rig, table(entry), "only in the cache", "Reconnect the fast drive")
    assert_stops_untouched(rig, table(replace(entry, verdict="degraded")), "only in the cache")
    refusal = rig.shell.run("tiercache-disk run-uncached --accept-loss /dev/disk/backing", check=False)
    assert (refusal.exit_code, rig.superblock("backing")[2]) == (1, DIRTY)


def test_writeback_mode_needs_consent_which_can_be_given_in_the_shell(rig):
    entry = without_cache(rig, "needs-consent", mode=WRITEBACK)
    assert_stops_untouched(rig, table(entry), "tiercache-disk run-uncached /dev/nvme")
    assert "--accept-loss" in rig.shell.run("! tiercache-disk run-uncached /dev/disk/backing").output
    assert rig.superblock("backing")[2] == CLEAN
    rig.shell.run("tiercache-disk run-uncached --accept-loss /dev/disk/backing")
    assert_boots(rig.boot())
    assert rig.sysfs("backing", "running") == "1"


def test_a_cache_that_only_firmware_saw_stops_the_boot_until_it_returns(rig):
    entry, _ = rig.pair()
    cache = rig.put("cache", b"")
    assert_stops_untouched(rig, table(entry), "does not see the cache drive (Test drive FAST-2)")
    rig.put("cache", cache)
    assert_boots(rig.boot())
    assert rig.shell.run("ls /run/tiercache/problems").output == ""


@pytest.mark.parametrize("verdict", ["read-only", "salvage"])
def test_what_was_read_only_in_firmware_is_left_alone(rig, tmp_path, verdict):
    entry, extents = rig.pair()
    assert_stops_untouched(rig, table(replace(entry, verdict=verdict)), "what firmware said", "leaves it untouched")
    status, copy = export(rig, tmp_path)
    assert (status, copy[extents[-1][0] :][: extents[-1][1]]) == (0, cached_copy(rig, extents[-1]))


def test_a_clone_that_firmware_did_not_see_stops_the_boot(rig):
    entry, _ = rig.pair()
    rig.put("usb", rig.image("backing").read_bytes())
    assert_stops_untouched(rig, table(entry), "Unplug the copy")


def test_a_cache_that_the_kernel_refuses_is_reported(rig, tmp_path):
    entry, _ = rig.pair(state=DIRTY)
    rig.patch("cache", 8192, bytes(SIZE - 8192))
    result = rig.boot(table(entry))
    assert (result.exit_code, rig.sysfs("backing", "running")) == (1, "0")
    assert "Linux did not start" in result.output
    assert export(rig, tmp_path) == (1, None)
    assert export(rig, tmp_path, "--salvage") == (3, rig.image("backing").read_bytes()[DATA_OFFSET:])


@pytest.mark.parametrize(
    ("command_line", "file", "stops"),
    [
        (f"root=PARTUUID={ROOT_PARTUUID}", "", True),
        ("root=LABEL=rootfs", "", True),
        (f"root=/dev/disk/by-uuid/{ROOT_UUID}", "", True),
        ("root=/dev/bcache0p2", "", True),
        (f"root=UUID=inner rd.luks.uuid=luks-{ROOT_UUID}", "", True),
        ("root=UUID=inner", f"/cryptroot/crypttab root UUID={ROOT_UUID} none luks", True),
        ("root=/dev/mapper/vg-root", f"/etc/tiercache/root-ids UUID={ROOT_UUID}", True),
        ("root=UUID=a-slow-stick", f"/etc/tiercache/root-ids UUID={ROOT_UUID}", False),
        ("root=/dev/sda", "", False),
        ("root=/dev/nfs tiercache.wait=soon", "", False),
        (f"root=UUID={ROOT_UUID} tiercache.off", "", False),
    ],
)
def test_only_the_roots_volume_stops_the_boot(rig, command_line, file, stops):
    entry = without_cache(rig, "dirty-without-cache", state=DIRTY)
    if file:
        name, content = file.split(" ", 1)
        rig.shell.run(f"mkdir -p $(dirname {name}); echo '{content}' >{name}")
    assert rig.boot(table(entry), command_line).exit_code == stops


@pytest.mark.parametrize(("serial", "stops"), [("SLOW-1", True), ("OTHER", False)])
def test_a_missing_backing_stops_the_boot_if_the_root_was_on_that_drive(rig, serial, stops):
    rig.shell.run(f"mkdir -p /etc/tiercache; echo UUID={ROOT_UUID} SERIAL={serial} >/etc/tiercache/root-ids")
    result = rig.boot(table(Entry()), NO_WAIT)
    assert (result.exit_code, "does not see the backing drive" in result.output) == (stops, True)


def test_other_volumes_stop_neither_the_root_nor_a_copy_of_it(rig):
    broken = without_cache(rig, "dirty-without-cache", state=DIRTY)
    root, _ = rig.pair(backing="sata", cache="virtio", seed=2)
    missing = replace(root, backing=bytes(range(16)), set_uuid=bytes(range(16)), name=b"gone")
    result = rig.boot(table(broken, missing, root), NO_WAIT)
    assert_boots(result)
    assert "only in the cache" in result.output
    assert "gone: Linux does not see the backing drive" in result.output
    assert (rig.sysfs("sata", "running"), rig.sysfs("backing", "running")) == ("1", "")


@pytest.mark.parametrize("converted", [False, True])
def test_a_request_that_changed_the_disks_outdates_the_table(rig, converted):
    entry, _ = rig.pair()
    if converted:
        rig.shell.run("mkdir /run/tiercache; touch /run/tiercache/converted")
    result = rig.boot(table(entry, replace(entry, backing=bytes(range(16)))), NO_WAIT)
    assert (result.exit_code, "does not see" in result.output) == (0, not converted)


@pytest.mark.parametrize("drive", ["backing", "sata", "virtio", "usb"])
def test_the_write_caches_are_off_only_while_writeback_needs_that(rig, drive):
    entry, _ = rig.pair(backing=drive, mode=WRITEBACK)
    assert rig.write_cache(drive)
    assert_boots(rig.boot(table(entry)))
    assert (rig.write_cache(drive), rig.write_cache("cache")) == (False, False)
    assert rig.shell.json(f"tiercache-disk health /dev/disk/{drive}")["write_cache"] is False
    # A cache comes back on only where Linux has never stopped flushing.
    belief = rig.shell.run(f"sleep 1; cat /sys/block/$(basename $(readlink /dev/disk/{drive}))/queue/write_cache")
    assert ("write back" in belief.output) == (drive != "virtio")
    rig.shell.run("tiercache-disk set-mode /dev/bcache[0-9] writethrough")
    assert (rig.write_cache(drive), rig.write_cache("cache")) == (drive != "virtio", True)
    rig.shell.run("tiercache-disk set-mode /dev/bcache[0-9] writeback")
    assert (rig.write_cache(drive), rig.write_cache("cache")) == (False, False)


def start_and_leave_writeback_mode(rig, drive):
    entry, _ = rig.pair(backing=drive, mode=WRITEBACK)
    assert_boots(rig.boot(table(entry)))
    rig.shell.run("tiercache-disk set-mode /dev/bcache[0-9] writethrough")


def test_linux_flushes_again_once_a_reset_has_turned_a_virtio_drives_cache_on(rig):
    disk = "/sys/block/$(basename $(readlink /dev/disk/virtio))"
    rig.shell.run(f"echo 'write back' >{disk}/cache_type")
    start_and_leave_writeback_mode(rig, "virtio")
    rig.shell.run(f"echo 'write back' >{disk}/cache_type; echo 'write through' >{disk}/queue/write_cache")
    assert "write back" in rig.shell.run(f"tiercache-disk guard; cat {disk}/queue/write_cache").output


def test_a_drive_that_linux_did_not_flush_gets_no_flushes_forced_on_it(rig):
    setting = "/sys/block/$(basename $(readlink /dev/disk/usb))/device/scsi_disk/*/cache_type"
    rig.shell.run(f"echo 'temporary write through' | tee {setting}")
    start_and_leave_writeback_mode(rig, "usb")
    assert ("write through" in rig.shell.run(f"cat {setting}").output, rig.write_cache("usb")) == (True, False)
    rig.shell.run(f"echo 'write back' | tee {setting}")


def test_a_dirty_backing_loses_its_write_cache_before_it_can_run(rig):
    rig.pair(state=DIRTY)
    rig.shell.run("tiercache-disk register /dev/disk/backing")
    assert (rig.sysfs("backing", "running"), rig.write_cache("backing")) == ("0", False)


def test_a_write_cache_that_cannot_be_checked_means_writethrough(rig):
    rig.pair(mode=WRITEBACK)
    mode = "cat /sys/block/loop0/bcache/cache_mode"
    waiting = rig.shell.run(f"losetup /dev/loop0 /dev/disk/backing; tiercache-disk register /dev/loop0; {mode}")
    assert "[writeback]" in waiting.output
    running = rig.shell.run(f"tiercache-disk register /dev/disk/cache; {mode}")
    assert "warning: the write cache of /dev/loop0 cannot be turned off" in running.output
    assert "[writethrough]" in running.output


def test_discard_is_turned_off(rig):
    entry, _ = rig.pair(discard=1)
    assert "discard is now off" in rig.boot(table(entry)).output
    assert rig.sysfs("cache", "discard") == "0"


@pytest.mark.parametrize(("state", "verdict"), [(CLEAN, "degraded"), (DIRTY, "dirty-without-cache")])
def test_a_cache_that_is_unlocked_later_is_waited_for(rig, state, verdict):
    entry, extents = rig.pair(state=state)
    expected, cache = cached_copy(rig, extents[-1]), rig.put("cache", b"")
    rig.shell.run(f"mkdir -p /etc/tiercache; echo {UUID(bytes=entry.set_uuid)} >/etc/tiercache/stacked-sets")
    result = rig.boot(table(replace(entry, verdict=verdict, cache=None)))
    assert (result.exit_code, result.output, rig.sysfs("backing", "running")) == (0, "", "0")

    # The real root has no such list.
    rig.put("cache", cache)
    rig.shell.run("rm -r /etc/tiercache; tiercache-disk register /dev/disk/cache")
    assert rig.read_volume(*extents[-1][:2]) == expected != bytes(len(expected))


def test_the_paths_of_a_multipath_drive_are_left_free(rig):
    entry, _ = rig.pair(backing="sata")
    rig.put("usb", rig.image("sata").read_bytes())
    rig.shell.run("""
        mkdir -p /run/udev/data
        for path in sata usb; do
          number=$(cat /sys/class/block/$(basename $(readlink /dev/disk/$path))/dev)
          echo E:DM_MULTIPATH_DEVICE_PATH=1 >/run/udev/data/b$number
        done
    """)
    result = rig.boot(table(entry), NO_WAIT)
    assert (result.exit_code, result.output, rig.sysfs("sata", "state"), rig.sysfs("usb", "state")) == (0, "", "", "")
    # Stands in for multipath's own device.
    rig.shell.run("losetup /dev/loop0 /dev/disk/sata; tiercache-disk register /dev/loop0")
    assert rig.shell.run("cat /sys/block/loop0/bcache/state").output == "clean\n"


def test_only_sets_with_a_stacked_member_are_listed_for_the_initramfs(rig):
    entry, _ = rig.pair(backing="sata")
    assert_boots(rig.boot(table(entry)))
    assert rig.shell.run("sh /stacked-sets").output == ""
    # This guest has no device mapper, so the cache's drive gets a made-up lower device.
    lower = "/sys/class/block/$(basename $(readlink /dev/disk/cache))/slaves"
    listed = rig.shell.run(f"mount -t tmpfs tmpfs {lower}; touch {lower}/sda; sh /stacked-sets; umount {lower}")
    assert listed.output == f"{UUID(bytes=entry.set_uuid)}\n"
