"""Debian with our files on top, written to a plain disk or to a cached pair."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from Support.debian_guest import disk, lvm
from Support.debian_guest.root import kernel_version, pristine_root
from tiercache import paths, process
from tiercache.dev.vm import new_image
from tiercache.dev.vm.guest import EMULATION_ARGUMENTS
from tiercache.dev.vm.initramfs import find_program

PASSPHRASE = "open sesame"

_HERE = Path(__file__).parent
_DATA_OFFSET = disk.MIB
_INITRAMFS_COMMANDS = {
    "initramfs-tools": "mkinitramfs -o /boot/initrd.img-$kernel $kernel",
    "dracut": "dracut --quiet --no-hostonly --no-early-microcode --nostrip --nohardlink --compress 'zstd -1'"
    " --modules 'systemd systemd-initrd dracut-systemd kernel-modules rootfs-block base fs-lib shutdown'"
    " --add \"$(ls /usr/lib/dracut/modules.d | sed -n 's/^90\\(bcache\\|tiercache\\)$/\\1/p' | xargs)\""
    " --drivers 'nvme ext4 crc32c_generic bcache efivarfs' /boot/initrd.img-$kernel $kernel",
    # With the test's own files in /etc/dracut.conf.d.
    "configured-dracut": "dracut --quiet --no-hostonly /boot/initrd.img-$kernel $kernel",
}
MAKE_UNIFIED_IMAGE = (
    "mkdir -p /boot/efi/EFI/Linux && ukify build --linux /boot/vmlinuz-$kernel --initrd /boot/initrd.img-$kernel"
    " --uname $kernel --cmdline @/etc/kernel/cmdline --output /boot/efi/EFI/Linux/debian-$kernel.efi"
)


@dataclass(frozen=True)
class Installation:
    """For a Machine that skips firmware and GRUB."""

    kernel: Path
    initrd: Path
    append: str


@dataclass(frozen=True)
class Debian:
    """What to install. The disk boots through shim and signed GRUB, from EFI/BOOT or EFI/debian."""

    # A Debian release, such as "trixie". The default is the host's.
    suite: str | None = None
    initramfs: str = "initramfs-tools"
    # Encrypt the root with PASSPHRASE, and give /boot its own partition. Only with initramfs-tools.
    luks: bool = False
    # Put LVM between LUKS and the root. `debs` must bring lvm2.
    lvm: bool = False
    # The subvolumes @ and @home in place of ext4. `debs` must bring the btrfs-progs of Debian 13 or later.
    btrfs: bool = False
    # Make the root partition 1, and a larger ESP partition 2. Not with LUKS.
    esp_last: bool = False
    # Start a unified kernel image, and no GRUB. That needs the larger ESP, and systemd-boot-efi and ukify in `debs`.
    systemd_boot: bool = False
    # Whether to run `make install` in Platform/Linux.
    tiercache: bool = True
    files: Mapping[str, Path | str | bytes] = field(default_factory=dict)
    debs: Sequence[Path] = ()
    # Shell commands, run in the root on the host before the initramfs is built. $kernel is the kernel's release.
    setup: str = ""
    append: str = ""

    def write_plain(self, image: Path) -> Installation:
        """Create a GPT disk."""
        return self._write(new_image(image, disk.SIZE), 0)

    def write_pair(self, cache: Path, backing: Path, *, writeback: bool = False, cache_mib: int = 512) -> Installation:
        """Create a volume. Its cache has never run, so the first boot is uncached in firmware and Linux attaches it."""
        new_image(cache, cache_mib * disk.MIB)
        installation = self._write(new_image(backing, _DATA_OFFSET + disk.SIZE), _DATA_OFFSET)
        options = ["--block", "512", "--bucket", "128k", "--data_offset", str(_DATA_OFFSET // 512)]
        options += ["--writeback"] if writeback else []
        process.run([find_program("make-bcache"), *options, "--cache", cache, "--bdev", backing])
        return installation

    @property
    def _arguments(self) -> str:
        return f"{EMULATION_ARGUMENTS} {self.append}"

    def _write(self, image: Path, offset: int) -> Installation:
        root = pristine_root(self.suite)
        layout = disk.Layout(
            image.absolute(), offset, self.luks, self.lvm, self.btrfs, self.esp_last, self.systemd_boot
        )
        initrd = image.with_suffix(".initrd").absolute()
        with tempfile.TemporaryDirectory(prefix="tiercache-debian-") as folder:
            work = Path(folder)
            for name in ("upper", "build"):
                (work / name).mkdir(mode=0o755)
            self._add_files(work, layout)
            (work / "build/script").write_text(self._script())
            (work / "build/pack").write_text(layout.pack_script(PASSPHRASE))
            layout.write_table()
            process.run(["unshare", "--mount", _HERE / "build.sh", root, work])
            shutil.copyfile(work / f"upper/boot/initrd.img-{kernel_version(self.suite)}", initrd)
        kernel = root / f"boot/vmlinuz-{kernel_version(self.suite)}"
        return Installation(kernel, initrd, f"{layout.root_arguments} {self._arguments}")

    def _add_files(self, work: Path, layout: disk.Layout) -> None:
        if self.tiercache:
            process.run(["make", "-C", paths.source_root() / "Platform/Linux", "install", f"DESTDIR={work}/upper"])
        files: dict[str, Path | str | bytes] = {
            **layout.files(self._arguments),
            "/etc/default/grub.d/guest.cfg": f"GRUB_TIMEOUT=0\nGRUB_TERMINAL=console\n"
            f'GRUB_CMDLINE_LINUX_DEFAULT="{self._arguments}"\n',
            **({"/etc/kernel/cmdline": f"{layout.root_arguments} {self._arguments}\n"} if self.systemd_boot else {}),
            **self.files,
        }
        if self.lvm:
            (work / "build/lvm").write_bytes(lvm.header(disk.LVM_SIZE_MIB))
        for name, content in files.items():
            target = work / "upper" / name.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copy(content, target)
            else:
                target.write_bytes(content.encode() if isinstance(content, str) else content)
        for file in (*self.debs, _HERE / "configure.sh"):
            shutil.copy(file, work / "build")

    def _script(self) -> str:
        steps = [f"kernel={kernel_version(self.suite)}", "/mnt/configure.sh"]
        if self.tiercache:
            steps += ["python3 -m compileall -q /usr/lib/python3/dist-packages", "/usr/lib/tiercache/divert-grub add"]
        if self.debs:
            steps += ["dpkg --install /mnt/*.deb"]
        if self.luks:
            steps += ["printf '%s\\n' dm-crypt xts ecb aes_generic >>/etc/initramfs-tools/modules"]
        steps += [self.setup, "rm -f /boot/initrd.img-$kernel", _INITRAMFS_COMMANDS[self.initramfs]]
        steps += ["ln -sf vmlinuz-$kernel /boot/vmlinuz", "ln -sf initrd.img-$kernel /boot/initrd.img"]
        steps += [MAKE_UNIFIED_IMAGE] if self.systemd_boot else []
        return "\n".join(steps) + "\n"
