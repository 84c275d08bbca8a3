"""A real Debian outlives its fast drives, with a checksummed workload on the root and on a data volume throughout."""

import itertools
import json
import re

import pytest

from Support import failing_debian
from Support.failing_debian import DATA, MARKER, ROOT
from Support.failing_drive import numbered
from tiercache.dev.vm import VmError

pytestmark = pytest.mark.soak

SECTORS = 16384
REFRESH = "systemctl start tiercache-refresh.service || true"
PROBLEMS = "tiercache status --check"
IS_DETACHED = "[ ! -e /sys/block/$root/bcache/cache ]"
IS_ATTACHED = "[ -e /sys/block/$root/bcache/cache ]"


@pytest.fixture
def system(tmp_path):
    with failing_debian.install(tmp_path) as installed:
        yield installed


def test_bad_sectors_under_a_pin(system):
    fast = system.fast[ROOT]
    with system.boot() as shell:
        system.work()
        system.run(f"{numbered('pinned', SECTORS)} >/opt/pinned; md5sum /opt/pinned >/sum; sync")
        system.run(f"tiercache pin /opt/pinned; {PROBLEMS}")
        exposure = system.text("systemd-analyze security tiercache.service | tail -1")
        assert " OK " in exposure, exposure

        fast.unreadable += fast.places("<pinned 100>") or fast.places("<pinned ")[:1]
        system.run(f"{REFRESH}; {REFRESH}; alert cache-errors; {IS_ATTACHED}")
        told = system.run(PROBLEMS, check=False)
        assert (told.exit_code, "nothing was lost" in told.output) == (1, True)
        assert "nothing was lost" in system.text("journalctl -t tiercache -p warning")
        assert "nothing was lost" in system.text("cat /run/motd.d/*")
        system.wait_for_work()
        shell.power_off()

    with system.boot() as shell:
        system.work()
        assert "nothing was lost" in system.run(PROBLEMS, check=False).output
        system.run(f"tiercache status --dismiss; {REFRESH}; {IS_ATTACHED}")
        fast.unreadable += fast.places("<pinned ")[::500]
        system.run(f"{REFRESH}; alert cache-lost; idle; {IS_DETACHED}")
        system.wait_for_work()
        system.run("dd if=/opt/pinned iflag=direct bs=1M status=none | md5sum | grep -q $(cut -c1-32 /sum)")
        shell.power_off()

    for number in range(3):
        with system.boot(through_firmware=number == 0) as shell:
            system.work()
            system.run(f"{REFRESH}; md5sum -c /sum; {IS_DETACHED}")
            system.check_clean_boot()
            assert "retired" in system.run(PROBLEMS, check=False).output
            if number == 2:
                fast.heal()
                system.run("tiercache attach --cache /dev/$(drive cache) --backing /dev/$(drive backing) --yes")
                system.run(f"{IS_ATTACHED}; {PROBLEMS}")
                system.wait_for_work()
            shell.power_off()
    system.check_with_stock_linux()
    assert system.notes(ROOT, "failed") + system.notes(DATA, "failed") == []


REMOVE = "for name in cache data-cache; do echo 1 >/sys/block/$(drive $name)/device/device/remove; done"
RETURN = (
    'echo 1 >/sys/bus/pci/rescan; await \'[ -n "$(drive cache)" ] && [ -n "$(drive data-cache)" ]\'; udevadm settle'
)
ATTACH_BOTH = """
for prefix in '' data-; do
  tiercache-disk attach --cache /dev/$(drive ${prefix}cache) --backing /dev/$(drive ${prefix}backing)
done
"""


def prepare(system, mode):
    """Both volumes cached and in this mode, with the marker in the cache."""
    system.run(f"{ATTACH_BOTH}for volume in $root $data; do tiercache-disk set-mode $volume {mode}; done")
    system.run(f"for try in 1 2 3; do dd if={MARKER} iflag=direct bs=4k status=none; done")
    system.work()


def overwrite_marker(system, number):
    """In place, so that a cache that came back would hide it. The kernel's window may have made the root read-only."""
    command = f"echo 'marker {number}' | dd of={MARKER} conv=notrunc,fsync"
    return system.run(command, check=False).exit_code == 0


def vanish_while_running(system, mode, number):
    """Returns the start of what the marker must say afterwards."""
    prepare(system, mode)
    if mode == "writeback":
        assert overwrite_marker(system, number)
        with pytest.raises(VmError, match="Kernel panic"):
            system.run(f"{REMOVE}; sleep 200")
        return f"marker {number}"
    system.run(f"{REMOVE}; await '[ $(ls /run/tiercache/alerts | grep -c cache-lost) = 2 ]'")
    system.wait_for_work()
    written = overwrite_marker(system, number)
    system.run(f"{RETURN}; {IS_DETACHED}; [ ! -e /sys/block/$data/bcache/cache ]")
    system.wait_for_work()
    return f"marker {number}" if written else "marker "


def vanish_during_shutdown(system, mode, number):
    prepare(system, mode)
    assert overwrite_marker(system, number)
    vm = system.shell.vm
    vm.send("echo 7 >/proc/sys/kernel/printk; systemctl poweroff\n")
    vm.expect(r"EXT4-fs \(bcache\d\): unmounting")
    for drive in system.fast.values():
        drive.dead = True
    end = vm.expect(r"reboot: Power down|Kernel panic")[0]
    assert mode == "writeback" or end != "Kernel panic"
    assert system.fast[ROOT].failures > 0 or end == "Kernel panic"
    return f"marker {number}"


@pytest.mark.parametrize("modes", [("writethrough", "writearound"), ("writeback",)], ids=["complete", "writeback"])
def test_both_caches_vanish_and_return(system, modes, capsys):
    """After each loss, stock Linux reads copies of the drives, and then firmware and our Linux read the drives."""
    losses = itertools.product(modes, (vanish_while_running, vanish_during_shutdown))
    marker = "marker 0"
    for number, (mode, vanish) in enumerate([*losses, (None, None)], start=1):
        with system.boot(through_firmware=number > 1) as shell:
            assert number == 1 or marker in shell.vm.output
            system.check_clean_boot()
            if vanish is None:
                break
            before = {folder: len(system.notes(folder, "failed")) for folder in (ROOT, DATA)}
            marker = vanish(system, mode, number)
        for drive in system.fast.values():
            drive.heal()
        assert marker in system.check_with_stock_linux()
        failed = [folder for folder, count in before.items() if len(system.notes(folder, "failed")) > count]
        with capsys.disabled():
            print(f"\n{mode}, {vanish.__name__}: workloads that met a failed request: {failed}")


LOCK = """
umount /srv
printf old >/old; printf new >/new; quick='--pbkdf pbkdf2 --pbkdf-force-iterations 1000'
cryptsetup luksFormat -q $quick --luks2-keyslots-size 1M /dev/$data /old
cryptsetup open --key-file /old /dev/$data secret; mkfs.ext4 -q /dev/mapper/secret; mount /dev/mapper/secret /srv
"""
SET = "$(readlink /sys/block/$data/bcache/cache)"


def renewed_by(change):
    orders = "/var/lib/tiercache/service/erasing"
    wait = f"""await '[ -n "{SET}" ] && [ "{SET}" != $old ] && [ -z "$(ls {orders})" ]'; idle"""
    return f"old={SET}\n{change}\n{wait}"


def sector_pattern(system, offset):
    """What the data volume has there, as a pattern for its fast drive's image."""
    text = system.text(
        f"dd if=/dev/$data bs=512 skip={offset // 512} count=1 iflag=direct status=none | od -An -N32 -tx1"
    )
    return "".join(rf"\x{byte}" for byte in text.split())


def named_files(system):
    alerts = json.loads(system.text("tiercache status --json"))["alerts"]
    return {alert["topic"]: alert["affected"]["files"] for alert in alerts if alert["affected"]}


# A user's service manager, and a stand-in for the desktop's program.
DESKTOP = """
printf '#!/bin/sh\\necho "$*" >>/run/notified\\n' >/usr/bin/notify-send; chmod +x /usr/bin/notify-send
export XDG_RUNTIME_DIR=/run/user/0; mkdir -p $XDG_RUNTIME_DIR
systemd-run --quiet -p Delegate=yes -E XDG_RUNTIME_DIR /lib/systemd/systemd --user
await 'systemctl --user --quiet is-active tiercache-alerts.path 2>/dev/null'
"""


def test_an_unreadable_dirty_sector(system):
    with system.boot() as shell:
        system.work()
        system.run(DESKTOP)
        system.run(f"""
            tiercache mode writeback --volume /dev/$root; echo 0 >/sys/block/$root/bcache/writeback_running; sleep 2
            {numbered("thesis", 2048)} >'/home/my thesis'; sync
        """)
        system.fast[ROOT].spoil("thesis", 1001)
        system.run("echo 1 >/sys/block/$root/bcache/writeback_running; alert unreadable; idle")
        system.wait_for_work()
        slow = (system.folder / "backing.img").read_bytes()
        assert set(map(int, re.findall(rb"<thesis (\d+)>", slow))) == set(range(2048)) - {1001}
        status = system.text("tiercache status")
        system.run("await 'grep -qs \"cannot be read\" /run/notified'")
        assert "File         /home/my thesis\n" in status
        assert "Everything else is on the slow drive" in " ".join(status.split())
        assert "thesis" not in system.text(
            "journalctl -t tiercache; cat /run/motd.d/*; runuser -u nobody tiercache status"
        )
        assert "/home/my thesis" in system.text("tiercache detach --volume /dev/$root --discard-dirty --yes")
        system.wait_for_work()
        shell.power_off()

    with system.boot():
        system.check_clean_boot()
        assert system.text("grep -ac '<thesis ' '/home/my thesis'") == "2047"
        assert system.notes(ROOT, "failed") + system.notes(DATA, "failed") == []
        assert named_files(system) == {"data-lost": ["/home/my thesis"]}


def test_a_removed_key_slot_and_an_unreadable_sector_inside_luks(system):
    fast = system.fast[DATA]
    with system.boot():
        system.run("await '[ $(ls /var/lib/tiercache/service/headers | wc -l) = 2 ]'")
        system.run(renewed_by(LOCK))
        system.run("tiercache-disk set-mode $data writeback")
        old_slot = sector_pattern(system, 32768)
        assert fast.places(old_slot)
        add = "cryptsetup luksAddKey --pbkdf pbkdf2 --pbkdf-force-iterations 1000 --key-file /old /dev/$data /new"
        system.run(renewed_by(f"{add}; cryptsetup luksRemoveKey /dev/$data /old"))
        assert fast.places(old_slot) == []

        system.run(f"echo 0 >/sys/block/$data/bcache/writeback_running; sleep 2; {numbered('x', 64)} >/srv/diary; sync")
        block = system.text("filefrag -v -b512 /srv/diary | awk '$1 == \"0:\" { print $4 + 0 }'")
        start = system.text("dmsetup table secret | cut -d' ' -f8")
        fast.unreadable += fast.places(sector_pattern(system, (int(start) + int(block)) * 512))
        system.run("echo 1 >/sys/block/$data/bcache/writeback_running; alert unreadable; idle")
        assert named_files(system) == {"unreadable": ["/srv/diary"]}


def test_a_slow_drive_that_vanishes_and_a_service_that_dies(system):
    with system.boot():
        system.run("""
            first=$(systemctl show -P MainPID tiercache.service); kill -9 $first
            await '[ $(systemctl show -P MainPID tiercache.service) -gt $first ] && [ -e /run/tiercache/serving ]'
            tiercache mode writeback --volume /dev/$data; echo 0 >/sys/block/$data/bcache/writeback_running; sleep 2
            head -c 1M /dev/urandom >/srv/file; sync; echo /dev/$data >/run/lost
            echo 1 >/sys/block/$(drive data-backing)/device/device/remove; alert backing-lost
        """)
        lost = system.shell.run("cat /run/lost").output.strip()
        for wait in (0, 7):
            # Linux stops the volume after five seconds.
            report = system.shell.json(f"sleep {wait}; tiercache status --json")
            assert {volume["device"]: volume["state"] for volume in report["volumes"]}[lost] == "failed"
        assert f"{lost} (63.5 MiB): FAILED" in system.shell.run("tiercache status").output
        refusal = system.shell.run(f"tiercache mode writethrough --volume {lost}", check=False)
        assert (refusal.exit_code, "has lost its slow drive" in refusal.output) == (1, True)
        told = system.shell.run(f"umount /srv; sleep 2; {PROBLEMS}", check=False)
        assert (told.exit_code, "Keep the fast drive as it is" in told.output) == (1, True)
