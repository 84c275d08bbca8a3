"""The cache drive vanishes under a running writethrough volume."""

import pytest

from Support import initramfs_rig
from Support.hand_off_tables import table
from Support.initramfs_rig import CLEAN
from tiercache.dev.vm import VmError

# The volume stays open, as a mounted one does.
LOSE_THE_CACHE = """
exec 3<>$(ls /dev/bcache[0-9])
echo 1 >/sys/block/$(basename $(readlink /dev/disk/cache))/device/device/remove
for round in $(seq 12); do
  if yes | dd bs=4k count=1 iflag=fullblock conv=fsync >&3 2>/dev/null; then echo acknowledged >/dev/console; fi
done
"""


@pytest.fixture
def rig(tmp_path):
    with initramfs_rig.start(tmp_path) as started:
        started.entry, _ = started.pair()
        assert started.boot(table(started.entry)).exit_code == 0
        yield started


def test_no_write_is_acknowledged_that_the_returning_cache_would_hide(rig):
    with pytest.raises(VmError, match="Kernel panic"):
        rig.shell.run(LOSE_THE_CACHE)
    assert "disabling caching" in rig.shell.vm.output
    assert "acknowledged\n" not in rig.shell.vm.output


def test_without_the_panic_linux_goes_on_and_the_cache_still_counts(rig):
    rig.shell.run("mkdir -p /etc/tiercache; touch /etc/tiercache/no-panic; tiercache-disk guard")
    rig.shell.run(LOSE_THE_CACHE)
    assert "acknowledged\n" in rig.shell.vm.output
    assert rig.superblock("backing")[::2] == (rig.entry.backing, CLEAN)
