"""Linux fails every request while it drops a cache. This counts how often a program meets that, and what it costs."""

from collections import Counter

import pytest

from Support import service_rig
from tiercache import process

ROUNDS = 8
_WORK = """
rm -f /run/failed /run/enough; : >/run/flushed
(n=0; until [ -e /run/enough ]; do n=$((n + 1))
  if dd if=/run/file of=/mnt/$n conv=fsync status=none && sync /mnt; then echo $n >>/run/flushed
  else : >/run/failed; fi
  sleep {pause}; done; rm /run/enough) >/dev/null 2>&1 &
usleep {lead}
"""


def lose_the_cache(rig, how, pause, number):
    """Returns whether a request failed."""
    rig.reset()
    rig.write("file", 64)
    rig.run(_WORK.format(pause=pause, lead=300000 + 120000 * number))
    rig.fast.dead = how == "dead"
    if how == "removed":
        rig.run("echo 1 >/sys/block/$fast/device/device/remove")
    rig.run("alert cache-lost; usleep 300000; : >/run/enough; await '[ ! -e /run/enough ]'; umount /mnt")
    return rig.run("[ -e /run/failed ]", check=False).exit_code == 0


def check_as_the_next_boot_would(rig):
    """The slow drive alone needs no repair, and has every file that was flushed."""
    image = rig.folder / "volume.img"
    image.write_bytes(rig.slow.image.read_bytes()[service_rig.DATA_OFFSET :])
    assert rig.on_disk() == (0, False)
    assert process.run(["e2fsck", "-p", "-E", "journal_only", image], check=False).returncode <= 1
    assert process.run(["e2fsck", "-fn", image], check=False).returncode == 0
    wanted = rig.run("cat /run/file").output
    for name in rig.text("cat /run/flushed").split():
        assert process.run(["debugfs", "-R", f"cat /{name}", image]).stdout == wanted


@pytest.mark.soak
@pytest.mark.parametrize("how", ["removed", "dead"])
@pytest.mark.parametrize("pause", [0, 1], ids=["busy", "a-file-a-second"])
def test_the_window_costs_no_flushed_file(tmp_path, how, pause, capsys):
    counts = Counter()
    while counts["losses"] < ROUNDS:
        with service_rig.start(tmp_path) as rig:
            # Linux's allocator thread can crash on a cache that has failed. Only a restart frees that cache.
            while counts["losses"] < ROUNDS and "bch_prio_write" not in rig.shell.vm.output:
                counts["a request failed"] += lose_the_cache(rig, how, pause, counts["losses"])
                counts["losses"] += 1
                check_as_the_next_boot_would(rig)
            counts["the allocator crashed"] += "bch_prio_write" in rig.shell.vm.output
    with capsys.disabled():
        print(f"\n{how}, a pause of {pause} s: {dict(counts)}")
