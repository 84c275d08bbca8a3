"""Data volumes, of which firmware knows nothing, and the advice about busy or worn drives, under the real kernel."""

import re

import pytest

from Support import initramfs_rig, qmp
from Support.initramfs_rig import CLEAN, DATA_OFFSET, DIRTY, NONE, STALE, WRITEBACK

AWAIT = "tiercache-disk await-cache /dev/disk/backing"
NOTES = "cat /run/tiercache/notes 2>/dev/null || true"
CREATE = "tiercache-disk create --cache /dev/disk/cache --backing /dev/disk/backing --wipe-backing --wipe-cache"
# With that flag, it needs the volume stopped.
ATTACH = "tiercache-disk attach --cache /dev/disk/cache --backing /dev/disk/backing --trust-cache"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with initramfs_rig.start(tmp_path_factory.mktemp("rig"), modules=["dm_mod"], programs=["dmsetup", "umount"]) as rig:
        yield rig


def lone_backing(rig, **settings):
    """Returns its entry, the extents of its cache, and the cache's bytes."""
    entry, extents = rig.pair(**settings)
    cache = rig.put("cache", b"")
    rig.shell.run("tiercache-disk register /dev/disk/backing")
    return entry, extents, cache


@pytest.mark.parametrize("state", [CLEAN, STALE], ids=["orderly-stop", "power-cut"])
def test_without_its_fast_drive_it_starts_uncached_and_says_so(rig, state):
    _, extents, cache = lone_backing(rig, state=state)
    assert rig.sysfs("backing", "running") == str(int(state == STALE))
    said = rig.shell.run(f"{AWAIT} 0").output
    assert re.search(r"/dev/bcache\d is running uncached", said)
    assert "boot" not in said
    assert rig.shell.run(NOTES).output.strip() in said
    assert (rig.sysfs("backing", "running"), rig.superblock("backing")[2]) == ("1", STALE)

    # What the cache holds of this sector must not come back with it, even under stock Linux.
    offset = extents[-1][0]
    rig.shell.run(f"yes | dd of=$(ls /dev/bcache[0-9]) seek={offset // 512} count=1 iflag=fullblock conv=fsync")
    rig.restart()
    rig.put("cache", cache)
    rig.shell.run("for half in cache backing; do echo /dev/disk/$half >/sys/fs/bcache/register; done")
    assert (rig.sysfs("backing", "state"), rig.read_volume(offset, 512)) == ("clean", b"y\n" * 256)


@pytest.mark.parametrize("settings", [{"state": DIRTY}, {"mode": WRITEBACK}], ids=["dirty", "writeback"])
def test_one_that_needs_its_cache_keeps_waiting_and_says_why(rig, settings):
    lone_backing(rig, **settings)
    before = rig.image("backing").read_bytes()
    assert "only copy of the newest data" in rig.shell.run(f"{AWAIT} 0").output
    assert (rig.sysfs("backing", "running"), rig.image("backing").read_bytes() == before) == ("0", True)


def test_a_cache_that_comes_while_a_passphrase_is_awaited_stays_warm(rig):
    entry, extents, cache = lone_backing(rig)
    question = "/run/systemd/ask-password/ask.1"
    rig.shell.run(f"mkdir -p $(dirname {question}); touch {question}; ({AWAIT} 0; touch /tmp/ended) >/dev/null 2>&1 &")
    rig.shell.run("sleep 1")
    rig.put("cache", cache)
    rig.shell.run("tiercache-disk register /dev/disk/cache; until rm /tmp/ended 2>/dev/null; do sleep 0.1; done")
    rig.shell.run(f"rm {question}")
    offset, length, cache_offset, _ = extents[-1]
    assert rig.read_volume(offset, length) == cache[cache_offset:][:length]
    assert rig.image("backing").read_bytes()[DATA_OFFSET + offset :][:length] != cache[cache_offset:][:length]
    assert (rig.superblock("backing")[0], rig.shell.run(NOTES).output) == (entry.backing, "")


def test_a_cache_that_udev_has_yet_to_offer_and_a_detached_volume_are_left_alone(rig):
    rig.pair()
    assert rig.shell.run(f"tiercache-disk register /dev/disk/backing; {AWAIT} 0").output == ""
    assert (rig.sysfs("backing", "running"), rig.superblock("backing")[2]) == ("0", CLEAN)
    rig.reset()
    lone_backing(rig, state=NONE)
    assert rig.shell.run(f"{AWAIT} 9999; tiercache-disk await-cache /dev/disk/cache 9999").output == ""


def release_as_advised(rig, job, *facts):
    refusal = rig.shell.run(f"! {job} --dry-run").output
    assert all(re.search(fact, refusal) for fact in ("is busy", *facts)), refusal
    # The aliases put util-linux before busybox.
    rig.shell.run(". /aliases\nexport DM_DISABLE_UDEV=1\n" + re.findall("`([^`]*)`", refusal)[-1])
    rig.shell.run(f"sleep 0.2; {job} --dry-run")


def test_the_command_in_a_busy_drives_message_releases_it(rig):
    rig.pair()
    rig.shell.run("""
    tiercache-disk register /dev/disk/backing; tiercache-disk register /dev/disk/cache
    volume=$(ls /dev/bcache[0-9])
    export DM_DISABLE_UDEV=1
    mkswap ${volume}p1; swapon ${volume}p1
    dmsetup create '#lower' --table "0 8192 linear ${volume}p2 0"
    dmsetup create upper --table "0 8192 linear /dev/dm-0 0"
    mount /dev/dm-1 /mnt
    mkdir '/mnt/a b;reboot'
    mount --bind /mnt/lost+found '/mnt/a b;reboot'
    """)
    facts = ("p1 is in use as swap", "mounted on /mnt/a b;reboot", "#lower is a device-mapper", "upper is a device")
    release_as_advised(rig, ATTACH, *facts)

    rig.reset()
    rig.shell.run("truncate -s 32M /tmp/image; losetup /dev/loop0 /tmp/image")
    release_as_advised(rig, CREATE.replace("/dev/disk/cache", "/tmp/image"), "loop device")


def test_scan_reads_the_drives_critical_warning(rig):
    def scan():
        report = rig.shell.json("tiercache-disk scan")
        asked = [(drive["wear_percent"], drive["critical_warning_bits"]) for drive in report["drives"]]
        return sorted(each for each in asked if each[0] is not None), [each["name"] for each in report["findings"]]

    for bits, findings in ((2, []), (4, ["critical-warning"]), (0, [])):
        qmp.execute(
            rig.shell.vm, "qom-set", path="/machine/peripheral/cache", property="smart_critical_warning", value=bits
        )
        assert scan() == ([(0, 0), (0, bits)], findings)
