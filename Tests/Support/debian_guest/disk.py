"""The guest's partitions, and how they are filled without a loop device."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tiercache import process
from tiercache.dev.vm import new_image

MIB = 1 << 20
SIZE = 1024 * MIB

ROOT_UUID = "7e57de81-0000-4000-8000-000000000001"
BOOT_UUID = "7e57de81-0000-4000-8000-000000000002"
LUKS_UUID = "7e57de81-0000-4000-8000-000000000003"
ESP_ID = "7E57-DE81"

# Start and size in MiB.
_ESP = (1, 40)
_ROOT = (41, 982)
_ENCRYPTED_ROOT = (41, 800)
_BOOT = (841, 182)
_LUKS_HEADER_MIB = 32
_FIRST_ROOT = (1, 862)
# It has room for two unified kernel images.
_LAST_ESP = (863, 160)

# In the encrypted partition, if the root is on LVM.
LVM_SIZE_MIB = _ENCRYPTED_ROOT[1] - _LUKS_HEADER_MIB


@dataclass(frozen=True)
class Layout:
    """A disk at `offset` in `image`: partition 1 is the ESP, 2 the root and, with LUKS, 3 is /boot."""

    image: Path
    offset: int
    luks: bool
    # Debian says what these mean.
    lvm: bool = False
    btrfs: bool = False
    esp_last: bool = False
    systemd_boot: bool = False

    def write_table(self) -> None:
        """Write the GPT."""
        partitions = [(self._esp, "uefi")]
        partitions += [(_ENCRYPTED_ROOT, "linux"), (_BOOT, "linux")] if self.luks else [(self._root, "linux")]
        lines = "".join(f"start={start}MiB,size={size}MiB,type={kind}\n" for (start, size), kind in sorted(partitions))
        with tempfile.NamedTemporaryFile() as table, self.image.open("r+b") as image:
            new_image(Path(table.name), SIZE)
            process.run(["sfdisk", "--quiet", "--no-tell-kernel", table.name], input=f"label: gpt\n{lines}")
            for place in (0, SIZE - MIB):
                table.seek(place)
                image.seek(self.offset + place)
                image.write(table.read(MIB))

    def files(self, kernel_arguments: str) -> dict[str, str]:
        """The files that name the partitions."""
        fstab = f"UUID={ROOT_UUID} / ext4 errors=remount-ro 0 1\n"
        if self.btrfs:
            fstab = f"UUID={ROOT_UUID} / btrfs subvol=@ 0 0\nUUID={ROOT_UUID} /home btrfs subvol=@home 0 0\n"
        fstab += f"UUID={BOOT_UUID} /boot ext4 defaults 0 2\n" if self.luks else ""
        fstab += f"UUID={ESP_ID} /boot/efi vfat umask=0077 0 0\n"
        menu = f"linux {self._boot}/vmlinuz {self.root_arguments} {kernel_arguments}\n"
        menu += f"initrd {self._boot}/initrd.img\necho 'grub: loaded'\nboot\n"
        files = {"/etc/fstab": fstab, "/boot/grub/grub.cfg": menu}
        if self.luks:
            files["/etc/crypttab"] = f"root UUID={LUKS_UUID} none luks,initramfs\n"
        return files

    def pack_script(self, passphrase: str) -> str:
        """Shell commands that copy the tree at ./merged into the partitions."""
        steps = self._pack_esp()
        if self.btrfs:
            return "\n".join([*steps, *self._pack_btrfs()])
        if not self.luks:
            return "\n".join([*steps, self._ext4("merged", ROOT_UUID, self._root)])
        start, size = _ENCRYPTED_ROOT
        skipped = 1 if self.lvm else 0
        steps += [
            self._ext4("merged/boot", BOOT_UUID, _BOOT),
            "mount -t tmpfs tmpfs merged/boot",
            *(["cp build/lvm build/root"] if self.lvm else []),
            f"truncate -s {size}M build/root",
            f"mke2fs -q -F -t ext4 -U {ROOT_UUID} -E offset={skipped * MIB},nodiscard -d merged build/root"
            f" {LVM_SIZE_MIB - skipped}M",
            "mount --bind build merged/mnt",
            f"printf %s {shlex.quote(passphrase)} | chroot merged cryptsetup reencrypt --encrypt --batch-mode"
            f" --key-file - --uuid {LUKS_UUID} --reduce-device-size {_LUKS_HEADER_MIB}M --pbkdf pbkdf2"
            " --pbkdf-force-iterations 1000 --force-offline-reencrypt --disable-locks --disable-keyring /mnt/root",
            self._copy("build/root", start),
        ]
        return "\n".join(steps)

    @property
    def root_arguments(self) -> str:
        """What tells the kernel where its root is."""
        root = "/dev/mapper/guest-root" if self.lvm else f"UUID={ROOT_UUID}"
        return f"root={root} ro" + (" rootflags=subvol=@" if self.btrfs else "")

    @property
    def _esp(self) -> tuple[int, int]:
        return _LAST_ESP if self.esp_last else _ESP

    @property
    def _root(self) -> tuple[int, int]:
        return _FIRST_ROOT if self.esp_last else _ROOT

    @property
    def _boot(self) -> str:
        return "" if self.luks else "/@/boot" if self.btrfs else "/boot"

    def _pack_btrfs(self) -> list[str]:
        """The guest's own mkfs.btrfs can make subvolumes, and Debian 12's cannot."""
        return [
            "mkdir -p build/top/@ build/top/@home",
            f"truncate -s {self._root[1]}M build/root",
            "mount --bind build merged/mnt",
            "mount --bind merged merged/mnt/top/@",
            "mount -t proc proc merged/proc",
            f"chroot merged mkfs.btrfs -q -U {ROOT_UUID} -m single -r /mnt/top --subvol @ --subvol @home /mnt/root",
            self._copy("build/root", self._root[0]),
        ]

    def _copy(self, file: str, start: int) -> str:
        target = f"of={shlex.quote(str(self.image))} seek={self.offset // MIB + start}"
        return f"dd if={file} {target} bs=1M conv=notrunc,sparse status=none"

    def _ext4(self, tree: str, uuid: str, place: tuple[int, int]) -> str:
        options = f"offset={self.offset + place[0] * MIB},nodiscard,assume_storage_prezeroed=1"
        return f"mke2fs -q -F -t ext4 -U {uuid} -E {options} -d {tree} {shlex.quote(str(self.image))} {place[1]}M"

    def _pack_esp(self) -> list[str]:
        return [
            *(self._systemd_boot() if self.systemd_boot else self._grub()),
            f"mkfs.vfat -C -i {ESP_ID.replace('-', '')} esp {self._esp[1] * 1024}",
            "mcopy -s -i esp EFI ::",
            self._copy("esp", self._esp[0]),
        ]

    def _systemd_boot(self) -> list[str]:
        return [
            "mkdir -p EFI/BOOT",
            "cp merged/usr/lib/systemd/boot/efi/systemd-bootx64.efi EFI/BOOT/BOOTX64.EFI",
            "mv merged/boot/efi/EFI/Linux EFI",
        ]

    def _grub(self) -> list[str]:
        stub = f"search.fs_uuid {BOOT_UUID if self.luks else ROOT_UUID} root\n"
        stub += f"set prefix=($root){self._boot}/grub\nconfigfile $prefix/grub.cfg"
        return [
            "mkdir -p EFI/BOOT EFI/debian",
            "cp merged/usr/lib/shim/shimx64.efi.signed EFI/debian/shimx64.efi",
            "cp merged/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed EFI/debian/grubx64.efi",
            f"echo {shlex.quote(stub)} >EFI/debian/grub.cfg",
            "cp EFI/debian/shimx64.efi EFI/BOOT/BOOTX64.EFI",
            "cp EFI/debian/grubx64.efi EFI/BOOT",
        ]
