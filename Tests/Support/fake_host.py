"""A folder that stands for a machine's /proc, /sys and /dev."""

from tiercache.system import efi_variables


class FakeHost:
    """An Intel machine with UEFI variables, whose root is on a plain partition."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self._devices = {}
        monkeypatch.setenv("TIERCACHE_SYSROOT", str(root))
        self.write("proc/cpuinfo", "vendor_id\t: GenuineIntel\n")
        self.variable("SecureBoot", b"\0")
        self.block("sda")
        self.mount("/", self.block("sda/sda2"))

    def write(self, name, content):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def link(self, name, target):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).symlink_to(self.root / target)

    def variable(self, name, value, vendor=efi_variables.GLOBAL):
        self.write(f"sys/firmware/efi/efivars/{name}-{vendor}", b"\7\0\0\0" + value)

    def variables(self):
        folder = self.root / "sys/firmware/efi/efivars"
        return {file.name.partition("-")[0]: file.read_bytes()[4:] for file in folder.iterdir()}

    def boot_guard_register(self, value):
        self.write("dev/cpu/0/msr", bytes(0x13A) + value.to_bytes(8, "little"))

    def block(self, place, on=None):
        """Add "disk" or "disk/partition", perhaps stacked on another device, and return its name."""
        name, folder = place.rpartition("/")[2], f"sys/devices/block/{place}"
        self._devices[name] = number = f"259:{len(self._devices)}"
        self.write(f"{folder}/dev", number)
        self.link(f"sys/dev/block/{number}", folder)
        self.link(f"sys/class/block/{name}", folder)
        if "/" in place:
            self.write(f"{folder}/partition", name[-1])
        if on:
            self.link(f"{folder}/slaves/{on}", f"sys/class/block/{on}")
        return name

    def mount(self, point, name, number=None, *, folder="/", kind="fs", options="rw"):
        table = self.root / "proc/self/mountinfo"
        line = f"1 1 {number or self._devices[name]} {folder} {point} {options} shared:1 - {kind} /dev/{name} rw\n"
        self.write("proc/self/mountinfo", (table.read_text() if table.exists() else "") + line)

    def cache_the_root(self):
        self.block("bcache0")
        self.mount("/", self.block("bcache0/bcache0p2"))
