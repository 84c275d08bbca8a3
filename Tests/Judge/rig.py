"""One small guest that plays many boots on a pair of logged drives."""

import random
import re
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from Judge import workloads
from Judge.cuts import Phase, Recording, State
from Judge.drives import FAST, NOTES, SLOW, Log, Pace, Server
from Support import release
from Support.guest import Guest, Result
from Support.pairs import MIB, Pair
from tiercache import paths, process
from tiercache.dev.vm import Drive, new_image
from tiercache.system import disktool

CACHE_SIZE = 32 * MIB
DATA_OFFSET = MIB // 2

_RELEASED_TOOL = "/released/tiercache-disk"
# Writeback mode is refused without these. Nothing in the guest runs them.
_INTEGRATION = {
    "/usr/lib/udev/rules.d/70-tiercache.rules": "Udev/70-tiercache.rules",
    "/usr/lib/systemd/system/tiercache.target": "Systemd/tiercache.target",
    "/usr/lib/systemd/system-sleep/tiercache": "Systemd/system-sleep",
}
_SKIP_IN_WRITEBACK = (
    "case $($tool udev-properties $volume) in *WRITEBACK=0*) ;; *WRITEBACK=1*) return 0 ;; *) return 1 ;; esac; "
)
# More writes than one process makes, so that a later process always writes newer versions.
_VERSIONS_EACH = 1_000_000


@dataclass(frozen=True)
class Product:
    """The Linux half of this checkout, or of the last release."""

    released: bool

    @cached_property
    def disk_tool(self):
        return release.disk_tool() if self.released else disktool.path()

    def setup(self):
        """Shell that stands for installing it: the tool, the module's options, and what its tuning rule does."""
        linux = (release.source() if self.released else paths.source_root()) / "Platform/Linux"
        options = "" if self.released else (linux / "Modprobe/tiercache.conf").read_text()
        rules = (linux / "Udev/72-tiercache-tuning.rules").read_text()
        tune = "" if self.released else _SKIP_IN_WRITEBACK
        for name, value in re.findall(r'ATTR\{(bcache/\S+)\}="(\w+)"', rules):
            tune += f"echo {value} >$slow/{name}; "
        tool = _RELEASED_TOOL if self.released else "/usr/bin/tiercache-disk"
        return (
            f"tool={tool}; tune() {{ {tune}}}; load_module {' '.join(re.findall('(?m)^options bcache (.*)', options))}"
        )


CURRENT, RELEASED = Product(released=False), Product(released=True)


class Rig:
    def __init__(self, vm, kernel, servers, folder):
        self.vm = vm
        self.kernel = kernel
        self.folder = folder
        self.servers = servers
        self.pair = Pair(servers[FAST].image, servers[SLOW].image, folder / "reading.img")
        self.product = None
        self._version = 0
        self._position = vm.expect(r"judge: status 0\n").end()

    def run(self, line, *, check=True):
        """Run a line of shell, with the functions of guest.sh."""
        self.vm.send(f"{line}\n")
        end = self.vm.expect(r"judge: status (\d+)\n", fail="Kernel panic", timeout=300)
        result = Result(self.vm.output[self._position : end.start()], int(end[1]))
        self._position = end.end()
        assert not check or result.exit_code == 0, f"{line}\n{result.output}"
        return result

    def install(self, product):
        if product != self.product:
            self.run(f"forget && {{ {product.setup()}; }}")
            self.product = product

    def new_state(self, workload, made_by):
        """A pair as a product's `create` leaves it, with the workload's first contents."""
        pair = Pair.at(self.folder, "new")
        new_image(pair.cache, CACHE_SIZE)
        new_image(pair.backing, self.pair.backing.stat().st_size)
        process.run([made_by.disk_tool, "create", "--cache", pair.cache, "--backing", pair.backing])
        contents, flushed = workload.contents()
        slow = bytearray(pair.backing.read_bytes())
        slow[DATA_OFFSET : DATA_OFFSET + len(contents)] = contents
        return State({FAST: pair.cache.read_bytes(), SLOW: slow}, flushed)

    def power_on(self, state):
        self.run("forget")
        for drive, image in state.images.items():
            self.servers[drive].put(image)

    def next_version(self):
        self._version += _VERSIONS_EACH
        return self._version

    @contextmanager
    def record(self, state, chance, pace=None):
        """Yield a Run that starts from a state. Its recording is complete when the block ends."""
        self.power_on(state)
        run = Run(self, Recording(state, Log(pace or Pace(), random.Random(chance.random()))), chance)
        for server in self.servers.values():
            server.log = run.recording.log
        try:
            yield run
        finally:
            for server in self.servers.values():
                server.log = None


class Run:
    """The steps of one boot. Each is a phase of the recording."""

    def __init__(self, rig, recording, chance):
        self.rig = rig
        self.recording = recording
        self.mode = recording.start.mode
        self._chance = chance

    def step(self, name, line, mode=None):
        log = self.recording.log
        start = log.now()
        self.rig.run(line)
        self.recording.phases.append(Phase(name, mode or self.mode, start, log.now()))
        return self.recording.phases[-1]

    def start(self, name, command="start"):
        return self.step(name, f"{command} {' '.join(self._chance.sample([FAST, SLOW], 2))} && tune")

    def work(self, jobs, steps):
        return self.step("load", f"{self._begin(jobs, steps)} && end_work")

    def set_mode(self, mode, jobs=()):
        """With jobs, they run from before the change until after it."""
        if jobs:
            self.rig.run(f"{self._begin(jobs, 0)} && usleep 300000")
        ending = " && usleep 200000 && end_work" if jobs else ""
        phase = self.step("mode change", f"set_mode {mode} && tune{ending}", f"{self.mode} to {mode}")
        self.mode = mode
        return phase

    def under_load(self, name, line, jobs):
        """The jobs run from before the step until after it."""
        self.rig.run(f"{self._begin(jobs, 0)} && usleep 300000")
        return self.step(name, f"{line} && usleep 200000 && end_work")

    def stop(self):
        self.rig.run("unmount")
        return self.step("stop", "stop_without_tool" if self.rig.product.released else "$tool stop && all_gone")

    def _begin(self, jobs, steps):
        return " && ".join(
            f"begin_work {kind} {self._chance.getrandbits(32)} {self.rig.next_version()} {first} {count} {steps}"
            for kind, first, count in jobs
        )


@contextmanager
def start(folder, kernel, volume_size=8 * MIB):
    sizes = {FAST: CACHE_SIZE, SLOW: DATA_OFFSET + volume_size, NOTES: MIB}
    linux = paths.source_root() / "Platform/Linux"
    guest = Guest(
        Path(__file__).with_name("guest.sh").read_text(),
        modules=("bcache", "crc32c_generic", "ext4"),
        programs=[disktool.path(), workloads.program(), "flock"],
        files={_RELEASED_TOOL: release.disk_tool()} | {path: linux / name for path, name in _INTEGRATION.items()},
        kernel=kernel,
    )
    with ExitStack() as stack:
        servers = {name: stack.enter_context(closing(Server(name, folder, size))) for name, size in sizes.items()}
        drives = [server.drive for server in servers.values()]
        drives.append(Drive("reading", new_image(folder / "reading.img", volume_size), "virtio"))
        yield Rig(stack.enter_context(guest.start(drives, time_limit=3600)), kernel, servers, folder)
