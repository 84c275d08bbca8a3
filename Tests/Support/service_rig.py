"""One small guest that plays many boots of a mounted volume, with the real service and drives that can fail."""

import os
import struct
from contextlib import ExitStack, closing, contextmanager

from Support import qmp
from Support.debian_guest import Shell
from Support.failing_drive import FailingDrive, numbered
from Support.guest import Guest
from Support.initramfs_rig import INTEGRATION
from Support.pairs import MIB, Pair
from tiercache import process
from tiercache.dev.vm import Drive, new_image
from tiercache.system import disktool

DATA_OFFSET = MIB // 2
_SIZES = {"fast": 32 * MIB, "slow": 32 * MIB}

_SCRIPT = """
echo 1 >/sys/kernel/rcu_expedited
stty -echo
echo 'debian: ready'
while IFS= read -r line; do echo "$line"; done | sh
"""
# Before each script. Names are looked up anew, because a drive that returns can get another.
_NAMES = """
for disk in /sys/block/nvme*n1; do eval "$(tr -d ' ' <$disk/device/serial)=${disk##*/}"; done
bcache=/sys/block/${slow:-}/bcache; volume=$(ls /dev/bcache[0-9] 2>/dev/null || true)
await() { tries=1200; until eval "$1"; do tries=$((tries - 1)); [ $tries -gt 0 ]; usleep 50000; done; }
alert() { await "ls /run/tiercache/alerts/*.$1 >/dev/null 2>&1"; cat /run/tiercache/alerts/*.$1; }
idle() { await '[ "$(pidof tiercache-disk | wc -w)" -le 1 ]'; }
"""
_POWER_OFF = """
killall -q -9 tiercache-disk || true
umount /mnt 2>/dev/null || true
"""
_FORGET = """
for stop in /sys/class/block/*/bcache/stop /sys/fs/bcache/*/stop; do (echo 1 >$stop) 2>/dev/null || true; done
await '! ls -d /sys/class/block/*/bcache /sys/fs/bcache/*-* /sys/block/bcache* 2>/dev/null | grep -q .'
tiercache-disk guard
rm -rf /run/tiercache /run/motd.d /run/service.log
echo 1 >/sys/bus/pci/rescan
await '[ "$(ls /dev/nvme*n1 | wc -l)" = 2 ]'
"""
_SERVE = "setsid tiercache-disk serve >>/run/service.log 2>&1 & await '[ -e /run/tiercache/serving ]'"


class Rig:
    def __init__(self, shell, folder, fast, slow):
        self.shell, self.folder, self.fast, self.slow = shell, folder, fast, slow

    def run(self, script, *, check=True):
        """With $fast, $slow, $bcache and $volume, and the functions of _NAMES."""
        result = self.shell.run(_NAMES + script, check=False)
        assert not check or result.exit_code == 0, (
            f"{script}\n{result.output}\n{self.shell.run('cat /run/service.log; dmesg | tail', check=False).output}"
        )
        return result

    def text(self, script):
        return self.run(script).output.strip()

    def reset(self):
        """A new volume with an empty ext4, and a service that remembers nothing."""
        self.warn("fast", 0)
        self.warn("slow", 0)
        self.fast.heal()
        self.slow.heal()
        self.run(f"{_POWER_OFF}{_FORGET}rm -rf /var/lib/tiercache; mkdir -p /var/lib/tiercache/service")
        pair = Pair.at(self.folder, "new")
        new_image(pair.cache, _SIZES["fast"])
        new_image(pair.backing, _SIZES["slow"])
        disktool.run(["create", "--cache", pair.cache, "--backing", pair.backing])
        options = f"offset={DATA_OFFSET},nodiscard,lazy_itable_init=0"
        process.run(["mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-E", options, pair.backing, "24M"])
        self.fast.put(pair.cache.read_bytes())
        self.slow.put(pair.backing.read_bytes())
        self._start()

    def restart(self):
        """An orderly stop, and the next start."""
        self.run(f"{_POWER_OFF}tiercache-disk stop || true\n{_FORGET}")
        self._start()

    def _start(self):
        self.run("tiercache-disk register $slow; tiercache-disk register $fast || true")
        self.run(f"mount -t ext4 -o noatime $volume /mnt; {_SERVE}")

    def stop_service(self):
        self.run("killall -9 tiercache-disk; tiercache-disk stand-down")

    def start_service(self):
        self.run(_SERVE)

    def write(self, name, sectors):
        """Make a `numbered` file."""
        self.run(f"""
            {numbered(name, sectors)} >/run/{name}
            dd if=/run/{name} of=/mnt/{name} bs=16k oflag=direct conv=fsync status=none; sync
        """)

    def cache(self, name):
        """Read a file until the slow drive is not asked. The service is held still, or it might let that pass by."""
        self.run(f"""
            sectors_read() {{ set -- $(cat /sys/block/$slow/stat); echo $3; }}
            killall -STOP tiercache-disk; echo 0 >$bcache/sequential_cutoff
            await 'before=$(sectors_read); dd if=/mnt/{name} of=/dev/null bs=16k iflag=direct status=none
              [ $before = $(sectors_read) ]'
            killall -CONT tiercache-disk
        """)

    def cache_errors(self):
        return int(self.setting("cache/cache0/io_errors"))

    def reads_whole(self, name):
        command = f"dd if=/mnt/{name} bs=16k iflag=direct status=none | cmp -s - /run/{name}"
        return self.run(command, check=False).exit_code == 0

    def sectors_from_slow_drive(self, name):
        """Read a file, which must be whole."""
        before = int(self.text("cat /sys/block/$slow/stat").split()[2])
        assert self.reads_whole(name)
        return int(self.text("cat /sys/block/$slow/stat").split()[2]) - before

    def alerts(self):
        return sorted(self.text("ls /run/tiercache/alerts 2>/dev/null | cut -d. -f2").split())

    def setting(self, name):
        return self.run(f"cat $bcache/{name} 2>/dev/null", check=False).output.strip()

    def mode(self):
        return self.setting("cache_mode").partition("[")[2].partition("]")[0]

    def is_attached(self):
        return self.setting("cache/block_size") != ""

    def on_disk(self):
        """The slow drive's state, and whether it names a cache."""
        with self.slow.image.open("rb") as file:
            cache_set, flags = struct.unpack("<16s32xQ", os.pread(file.fileno(), 56, 4096 + 56))
        return flags >> 61 & 3, any(cache_set)

    def warn(self, drive, bits):
        qmp.execute(
            self.shell.vm, "qom-set", path=f"/machine/peripheral/{drive}", property="smart_critical_warning", value=bits
        )


@contextmanager
def start(folder, kernel=None):
    guest = Guest(
        _SCRIPT,
        modules=("bcache", "ext4", "crc32c"),
        programs=[disktool.path()],
        files=dict.fromkeys(INTEGRATION, ""),
        kernel=kernel,
    )
    with ExitStack() as stack:
        fast, slow = (stack.enter_context(closing(FailingDrive(name, folder, size))) for name, size in _SIZES.items())
        drives = [fast.nvme(), slow.nvme(), Drive("sata", new_image(folder / "sata.img", MIB), "sata")]
        vm = stack.enter_context(guest.start(drives, time_limit=1800))
        yield Rig(Shell(vm, timeout=270), folder, fast, slow)
