"""Steering, stripes and the re-fetch on a real Debian, with its udev rules and the sandbox of the service."""

import hashlib
import random

import pytest

from Support.debian_guest import Debian, boot
from Support.installed_debian import WAIT_FOR_UNITS
from Support.pairs import MIB
from tiercache import process
from tiercache.dev import apt
from tiercache.dev.vm import Drive, Machine, new_image
from tiercache.system import disktool
from tiercache.volume.stripes import SMALLEST_FILE

pytestmark = pytest.mark.soak

# Each pair's slow drive is on this bus. QEMU's SATA drives say that they rotate.
BUSES = {"hybrid": "nvme", "spinning": "sata"}
# Defines $hybrid and $spinning, the slow drives.
NAMES = """
await() { tries=3000; until eval "$1"; do tries=$((tries - 1)); [ $tries -gt 0 ]; sleep 0.2; done; }
slow() { basename "$(readlink /dev/disk/by-id/*_$1-slow)"; }
hybrid=$(slow hybrid); spinning=$(slow spinning)
volume() { basename "$(readlink /sys/block/$1/bcache/dev)"; }
all_are() { for drive in $hybrid $spinning; do await "grep -qs ^$1 /run/tiercache/steering/$drive"; done; }
"""
START = f"udevadm settle; {WAIT_FOR_UNITS}; all_are admitting; mount -o noatime /dev/$(volume $hybrid) /srv"
CUTOFFS = "cat /sys/block/$hybrid/bcache/sequential_cutoff /sys/block/$spinning/bcache/sequential_cutoff"
TUNED, PASSING = ["4.0M", "2.0G"], ["0.0k", "0.0k"]
HOLD_AT_PASSING = """
for drive in $hybrid $spinning; do
  hold=/run/tiercache/admit/$drive
  systemd-run --quiet --unit hold-$drive flock $hold sh -c "echo pass >$hold; exec sleep 3600"
done
all_are measuring
"""
END_HOLDS = "systemctl stop hold-$hybrid hold-$spinning"


@pytest.fixture(scope="module")
def content():
    return random.Random(1).randbytes(SMALLEST_FILE)


@pytest.fixture
def machine(tmp_path, content):
    tools = apt.debian("bookworm").unpack(["btrfs-progs"])
    installed = Debian(files={"/usr/bin/mkfs.btrfs": tools / "sbin/mkfs.btrfs"}).write_plain(tmp_path / "system.img")
    drives = [Drive("system", tmp_path / "system.img")]
    for name, bus in BUSES.items():
        fast, slow = (new_image(tmp_path / f"{name}-{half}", 256 * MIB) for half in ("fast", "slow"))
        disktool.run(["create", "--cache", fast, "--backing", slow])
        drives += [Drive(fast.name, fast), Drive(slow.name, slow, bus)]
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/large").write_bytes(content)
    options = f"offset={MIB // 2},nodiscard,lazy_itable_init=0,lazy_journal_init=0"
    process.run(["mke2fs", "-qFt", "ext4", "-b4096", "-E", options, "-d", tmp_path / "tree", drives[2].path, "240M"])
    return Machine(drives, kernel=installed.kernel, initrd=installed.initrd, append=installed.append)


def words(shell, script):
    return shell.run(NAMES + script).output.split()


def test_each_pair_gets_its_own_tuning_back(machine):
    with boot(machine) as shell:
        assert words(shell, f"{START}; {CUTOFFS}") == TUNED
        assert words(shell, HOLD_AT_PASSING + CUTOFFS) == PASSING
        assert words(shell, f"systemctl stop tiercache.service; {CUTOFFS}") == TUNED
        assert words(shell, f"systemctl start tiercache.service; all_are measuring; {CUTOFFS}") == PASSING

        # udev applies the rule again, and the service answers.
        change = "udevadm trigger --settle --action change /dev/$(volume $hybrid) /dev/$(volume $spinning)"
        words(shell, f"{change}; await '[ $({CUTOFFS} | grep -c ^0.0k) = 2 ]'")
        assert words(shell, f"{END_HOLDS}; all_are admitting; {CUTOFFS}") == TUNED

        # Stopped first, so that it dies without having seen the holds end.
        die = f"pid=$(systemctl show -P MainPID tiercache.service); kill -STOP $pid; {END_HOLDS}; kill -9 $pid"
        assert words(shell, f"{HOLD_AT_PASSING}{die}; all_are admitting; {CUTOFFS}") == TUNED


def slow_bytes_read(shell):
    return int(words(shell, "cat /sys/block/$hybrid/stat")[2]) * 512


def fast_share_of_a_stream(shell, content):
    before = slow_bytes_read(shell)
    digest, _ = words(shell, "dd if=/srv/large iflag=direct bs=1M status=none | sha256sum")
    assert digest == hashlib.sha256(content).hexdigest()
    return 1 - (slow_bytes_read(shell) - before) / len(content)


def test_a_striped_file_is_striped_again_after_a_power_cut(machine, content):
    with boot(machine) as shell:
        words(shell, f"{START}; tiercache pin /srv/large")
        (pin,) = shell.json("tiercache pin --json")["pins"]
        assert pin["striped_files"] == 1
        share = 1 - pin["gap_bytes"] / len(content)
        assert fast_share_of_a_stream(shell, content) == pytest.approx(share, abs=0.03)
        # Without the pin, only the re-fetch can bring it back. bcache lists promotions on disk within 30 seconds.
        words(shell, "tiercache unpin /srv/large; sync; sleep 35")

    with boot(machine) as shell:
        words(shell, f"{START}; await '[ ! -e /run/tiercache/refetch/$hybrid ]'")
        # The cache was emptied, so all that it holds now was read from the slow drive.
        assert slow_bytes_read(shell) > 0.9 * share * len(content)
        assert fast_share_of_a_stream(shell, content) == pytest.approx(share, abs=0.03)
        assert words(shell, "tiercache status --check >/dev/null; systemctl show -P NRestarts tiercache.service") == [
            "0"
        ]


FILE_SYSTEMS = {
    "compressed": "mkfs.btrfs -qf $disk; mount -o compress=zstd $disk /srv; mkdir /srv/folder",
    "encrypted": "mkfs.ext4 -qF -b 4096 -O encrypt $disk; mount $disk /srv; mkdir /srv/folder;"
    " echo phrase | e4crypt add_key -S 0x1234 /srv/folder; lsattr -d /srv/folder | grep -q '^[^ ]*E'",
}


@pytest.mark.parametrize("kind", FILE_SYSTEMS)
def test_a_file_that_only_the_page_cache_can_read_is_fetched(machine, kind):
    """O_DIRECT does not pass the page cache for these, and that has the file already."""
    with boot(machine) as shell:
        words(shell, f"{START}; umount /srv; disk=/dev/$(volume $hybrid); {FILE_SYSTEMS[kind]}; {HOLD_AT_PASSING}")
        words(shell, f"head -c 4M /dev/urandom | base64 >/srv/folder/text; sync; {END_HOLDS}")
        (pin,) = shell.json("tiercache pin /srv/folder/text --json")["pins"]
        assert pin["fast_bytes"] < pin["bytes"] / 10
        before = slow_bytes_read(shell)
        words(shell, "echo 1 >/proc/sys/vm/drop_caches; cat /srv/folder/text >/dev/null")
        assert slow_bytes_read(shell) - before < MIB // 2
