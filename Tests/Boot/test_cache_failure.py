"""The fast drive vanishes under a running volume."""

import pytest

from Support import initramfs_rig
from Support.hand_off_tables import table
from Support.initramfs_rig import NONE, WRITEBACK
from tiercache import process
from tiercache.dev.vm import VmError

REMOVE = "echo 1 >/sys/block/$(basename $(readlink /dev/disk/cache))/device/device/remove"
RETURN = """
echo 1 >/sys/bus/pci/rescan
until [ "$(ls /dev/nvme*n1 | wc -l)" = 2 ]; do sleep 0.1; done
for drive in /dev/nvme*n1; do [ $drive = $(readlink -f /dev/disk/backing) ] || ln -sf $drive /dev/disk/cache; done
"""


def lose_the_cache(offset):
    """The volume stays open, as a mounted one does."""
    return f"""
    volume=$(ls /dev/bcache[0-9])
    exec 3<$volume
    {REMOVE}
    for round in $(seq 12); do
      if yes | dd of=$volume seek={offset // 512} count=1 iflag=fullblock oflag=direct conv=fsync 2>/dev/null; then
        echo acknowledged >/dev/console
      fi
    done
    """


@pytest.fixture
def rig(tmp_path):
    with initramfs_rig.start(tmp_path) as started:
        yield started


def test_in_writeback_mode_the_machine_restarts_before_a_write_that_the_returning_cache_would_hide(rig):
    entry, _ = rig.pair(mode=WRITEBACK)
    rig.shell.run("echo 0 >/proc/sys/kernel/panic")
    assert rig.boot(table(entry)).exit_code == 0
    with pytest.raises(VmError, match="Kernel panic"):
        # The writes fail at once, and the panic comes with the journal's next write, which is on a timer.
        rig.shell.run(f"{lose_the_cache(0)}sleep 60")
    rig.shell.vm.expect(r"Rebooting in 10 seconds")
    assert "disabling caching" in rig.shell.vm.output
    assert "acknowledged\n" not in rig.shell.vm.output


@pytest.mark.parametrize("has_esp", [True, pytest.param(False, marks=pytest.mark.soak)], ids=["system", "data"])
def test_in_writethrough_mode_the_volume_runs_on_and_the_old_contents_are_never_served_again(rig, has_esp):
    if has_esp:
        process.run(["sfdisk", "--quiet", "--no-tell-kernel", "--part-type", rig.folder / "volume", "1", "uefi"])
    entry, extents = rig.pair()
    offset = extents[-1][0]
    assert rig.boot(table(entry)).exit_code == 0
    assert rig.read_volume(offset, 512) != b"y\n" * 256
    rig.shell.run(lose_the_cache(offset))
    assert "acknowledged\n" in rig.shell.vm.output
    warning = rig.shell.run("tiercache-disk guard").output
    assert "runs on uncached" in warning
    assert ("tiercache rescue-image" in warning, "boot" in warning) == (has_esp, has_esp)

    assert "has lost its cache" in rig.shell.run("tiercache-disk set-mode /dev/bcache? writearound", check=False).output

    # The kernel still takes the backing for clean, and would attach the cache as it is.
    rig.shell.run(f"{RETURN}\ntiercache-disk register /dev/disk/cache")
    assert rig.sysfs("cache", "nbuckets") == ""
    assert rig.read_volume(offset, 512) == b"y\n" * 256

    rig.shell.run("tiercache-disk stop")
    assert rig.superblock("backing")[:3] == (entry.backing, bytes(16), NONE)
    rig.restart()
    rig.shell.run("for half in cache backing; do echo /dev/disk/$half >/sys/fs/bcache/register; done")
    assert rig.sysfs("backing", "state") == "no cache"
    assert rig.read_volume(offset, 512) == b"y\n" * 256
