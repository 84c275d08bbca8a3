"""The stick that the package makes, on Debian's OVMF with Secure Boot on and Microsoft's keys untouched."""

import base64
import hashlib
import json
import shutil
import ssl
from types import SimpleNamespace

import pytest

from Support import demo_pairs, gpt_disks, jobs, mok, pairs, qmp, rescue_stick, shims
from Support.debian_guest import Debian, Shell
from Support.debian_guest.root import kernel_version, pristine_root
from Support.gpt_disks import MIB
from Support.installed_debian import HOLD_DIRTY_DATA, WAIT_FOR_UNITS
from Support.owned_machine import BACKING, CACHE
from Support.rescue_stick import BOOT, ENROL, LINUX, PLAIN, PROMPT, SETUP, choose, run, wait
from Support.stock_firmware import FOLDER, STOCK
from tiercache import process
from tiercache.dev import apt, demo
from tiercache.dev.firmware import Ovmf
from tiercache.dev.vm import Drive, Machine, Vm, module, new_image
from tiercache.install import contents, esp, machine_key
from tiercache.system import disktool

pytestmark = pytest.mark.soak

FACTORY = Ovmf(FOLDER / "OVMF_CODE_4M.secboot.fd", FOLDER / "OVMF_VARS_4M.ms.fd")
SECRET = "b6f0-this-machines-own"

# The machine has what initramfs-tools and dracut would copy.
MAKE_STICKS = f"""
cp -a machine/var /
mkdir -p /etc/keys /etc/mdadm /etc/modprobe.d /etc/udev/rules.d /etc/dracut.conf.d
echo 'root /dev/sda2 /etc/keys/root.key luks,initramfs' >/etc/crypttab
echo 'KEYFILE_PATTERN=/etc/keys/*.key' >>/etc/cryptsetup-initramfs/conf-hook
echo 'install_items+=" /etc/keys/root.key "' >/etc/dracut.conf.d/key.conf
for file in crypttab fstab hostname machine-id keys/root.key mdadm/mdadm.conf modprobe.d/own.conf \\
  udev/rules.d/80-drivers.rules python3*/sitecustomize.py; do
  echo '# {SECRET}' >>$(echo /etc/$file)
done
tiercache rescue-image -o stick.img >stick.txt
cp /var/lib/tiercache/stick.json .

mkdir -m 777 user
as_user() {{ setpriv --reuid 1000 --regid 1000 --clear-groups env PATH=/usr/bin "$@"; }}
as_user tiercache rescue-image --no-setup-page -o user/stick.img >user/stick.txt
chmod 600 /boot/vmlinuz-*
as_user tiercache rescue-image -o user/no-kernel.img >user/no-kernel.txt
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with the sticks, what the command said, and the machine's key."""
    work = tmp_path_factory.mktemp("stick")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIERCACHE_SYSROOT", str(work / "build/machine"))
        with machine_key.existing_or_new() as signer:
            machine_key.keep(signer)
    for package in apt.debian().download(["ntfs-3g", "libntfs-3g89", "fuse3", "libfuse3-3"]):
        (work / "build" / package.name).write_bytes(package.read_bytes())
    return rescue_stick.in_debian(work, MAKE_STICKS)


def start(made, drives, variables=None, *, stick="stick.img", devices=(), **options):
    """The machine has a screen. Without `variables`, no key is enrolled."""
    drives = [*drives, *([rescue_stick.plugged_in(made / stick)] if stick else [])]
    extra = [word for device in ("VGA,addr=10.0", *devices) for word in ("-device", device)]
    return Vm(Machine(drives, firmware=FACTORY, vars=variables, smm=True, extra_args=extra, **options), time_limit=1800)


def enrol(made):
    """Variables, after the key has been enrolled from the stick."""
    with start(made, [], made / "enrolled.fd") as vm:
        choose(vm, ENROL)
        mok.enrol_from_disk(vm)
        vm.wait(300)
    assert mok.REFUSED not in vm.output
    return made / "enrolled.fd"


@pytest.fixture(scope="module")
def enrolled(made):
    return enrol(made)


@pytest.fixture(scope="module")
def cut(made, enrolled):
    """A Debian that the stick has started. `slow_alone` is from writethrough mode, and the pair from writeback mode."""
    fast, slow = new_image(made / "fast.img", 256 * MIB), made / "slow.img"
    Debian().write_plain(slow)
    # As Debian installs itself: only a boot option leads to the loader.
    process.run(["mdeltree", "-i", f"{slow}@@1M", "::EFI/BOOT"])
    disktool.run(["enable", "--cache", fast, "--backing", slow])
    with start(made, module(fast, slow), enrolled) as vm:
        shell = Shell(vm)
        early = shell.run(f"{WAIT_FOR_UNITS}; head -c 1M /dev/urandom >/early; sync; md5sum /early").output
        qmp.execute(vm, "stop")
        slow_alone = pairs.copy_sparse(slow, made / "slow-alone.img")
        qmp.execute(vm, "cont")
        # The loader's own files end up only in the cache too.
        rewrite = "for f in /boot/efi/EFI/debian/* /boot/vmlinuz-*; do cp $f $f.new; sync; mv $f.new $f; done"
        work = f"{HOLD_DIRTY_DATA}{rewrite}; head -c 2M /dev/urandom >/late; sync; fsfreeze -f /; fsfreeze -u /"
        shell.run(f"systemctl stop tiercache.service\n{work}")
        late = shell.run("md5sum /late").output
    assert json.loads(disktool.run(["inspect", "--json", fast, slow]).stdout)["dirty_bytes"] > 10 * MIB
    return SimpleNamespace(fast=fast, slow=slow, slow_alone=slow_alone, early=early, late=late)


def test_nothing_private_is_on_it_and_only_the_stage_has_our_signature(made, tmp_path):
    on_stick = rescue_stick.files_on(made / "stick.img", tmp_path / "files")
    in_linux = rescue_stick.initramfs_files(on_stick["boot/initrd.img"])
    key, certificate = (made / "machine" / machine_key.FOLDER[1:] / name for name in ("key.pem", "certificate.pem"))
    pem = key.read_text().splitlines()[1:-1]
    # A key begins with its public half.
    private = pem[len(pem) // 2]
    secrets = [SECRET.encode(), private.encode(), base64.b64decode(private)]
    everything = {"image": (made / "stick.img").read_bytes(), **in_linux}
    assert [name for name, content in everything.items() if any(secret in content for secret in secrets)] == []
    assert sorted(name for name in in_linux if name.startswith(("etc/", "var/", "root/"))) == [
        "etc/inittab",
        "etc/mtab",
    ]

    assert on_stick[contents.CERTIFICATE] == ssl.PEM_cert_to_DER_cert(certificate.read_text())
    signed = {name for name, content in on_stick.items() if machine_key.NAME.encode() in content}
    assert signed == {contents.CERTIFICATE, contents.STAGE}
    assert on_stick["boot/vmlinuz"] == (pristine_root() / f"boot/vmlinuz-{kernel_version()}").read_bytes()
    assert {"shim", "grub"} <= json.loads((made / "stick.json").read_text()).keys()
    assert "Secure Boot" not in (made / "stick.txt").read_text()


def test_a_user_gets_what_can_be_read_and_is_told_the_rest(made, tmp_path):
    assert "unsigned" in (made / "user/stick.txt").read_text()
    menu = rescue_stick.files_on(made / "user/stick.img", tmp_path / "full")["boot/grub/grub.cfg"].decode()
    assert [entry for entry in rescue_stick.ENTRIES if entry in menu] == [BOOT, LINUX, PLAIN]
    assert "Only root can read the kernel" in (made / "user/no-kernel.txt").read_text()
    on_stick = rescue_stick.files_on(made / "user/no-kernel.img", tmp_path / "firmware")
    assert on_stick[contents.DEFAULT_LOADER] == on_stick[contents.FALLBACK]


def test_grub_ignores_another_disks_menu_and_an_unenrolled_key_leads_to_mok_manager(made, tmp_path):
    decoy = b"echo 'error: the other disk'\n"
    names = (".disk/info", "boot/grub/grub.cfg", "boot/grub/x86_64-efi/grub.cfg", "EFI/debian/grub.cfg")
    esp.make_image(tmp_path / "other.img", dict.fromkeys(names, decoy))
    with start(made, [Drive("other", tmp_path / "other.img", bus="usb", bootindex=1)]) as vm:
        choose(vm, BOOT)
        mok.dismiss_refusal(vm)
        mok.open_menu(vm)


def test_left_alone_it_boots_a_power_cut_writeback_volume(made, enrolled, cut):
    with start(made, module(cut.fast, cut.slow, snapshot=True), enrolled) as vm:
        shell = Shell(vm)
        assert "only in cache" in vm.output
        assert shell.run("md5sum /early /late").output == cut.early + cut.late
        assert shell.run("mokutil --sb-state").output == "SecureBoot enabled\n"


def expect_setup_page(vm):
    wait(vm, "(?s)ready, cached.*=Move Highlight")


def test_unsigned_and_with_secure_boot_off_it_boots_the_volume(made):
    pair = demo_pairs.shared()
    drives = [*pair.drives(boot=False), rescue_stick.plugged_in(made / "user/stick.img")]
    with Vm(Machine(drives, firmware=STOCK)) as vm:
        demo.expect_recovery(vm, pair)
    assert BOOT in vm.output


def test_the_setup_page(made, enrolled, cut):
    with start(made, module(cut.fast, cut.slow, snapshot=True), enrolled) as vm:
        choose(vm, SETUP)
        expect_setup_page(vm)


def test_the_four_commands_with_no_key_enrolled(made, cut, tmp_path):
    fast, slow = (pairs.copy_sparse(image, tmp_path / image.name) for image in (cut.fast, cut.slow))
    disktool.run(["export", fast, slow, tmp_path / "expected.img"])
    process.run(["mkfs.ext4", "-q", new_image(tmp_path / "usb.img", 2048 * MIB)])
    with start(made, [*module(fast, slow), Drive("usb", tmp_path / "usb.img", bus="usb")]) as vm:
        choose(vm, LINUX)
        wait(vm, PROMPT)
        assert "Secure boot enabled" in run(vm, "dmesg | grep secureboot").output
        assert "would start" in run(vm, f"tiercache inspect {CACHE} {BACKING}").output
        assert "Read-only" in run(vm, f"tiercache export {CACHE} {BACKING} disk.img", check=False).output
        run(vm, f"mount /dev/disk/by-id/usb-*_usb-0:0 /mnt && tiercache export {CACHE} {BACKING} /mnt/disk.img")
        assert "--discard-dirty" in run(vm, f"tiercache disable --backing {BACKING} --yes", check=False).output
        # Not even with the module loaded, and the drives announced again.
        run(vm, "modprobe bcache && udevadm trigger --action=add --subsystem-match=block && udevadm settle")
        assert run(vm, "ls -d /sys/class/block/*/bcache /sys/fs/bcache/*-* 2>/dev/null", check=False).output == ""
        assert [qmp.block_stats(vm)[name]["wr_operations"] for name in ("cache", "backing")] == [0, 0]

        assert (
            "Write everything"
            in run(vm, f"tiercache attach --cache {CACHE} --backing {BACKING} --wipe-cache --yes").output
        )
        run(vm, f"tiercache disable --cache {CACHE} --backing {BACKING} --yes")
        run(vm, f"udevadm settle; mount -o ro {BACKING}-part2 /media")
        assert run(vm, "(cd /media; md5sum late)").output == cut.late.replace("/", "")
        vm.send("poweroff\n")
        vm.wait(300)
    process.run(["e2fsck", "-fn", tmp_path / "usb.img"])
    process.run(["debugfs", "-R", f"dump disk.img {tmp_path}/exported.img", tmp_path / "usb.img"])
    process.run(["cmp", tmp_path / "exported.img", tmp_path / "expected.img"])


def test_it_exports_to_the_common_file_systems_on_disks_that_come_late(made, tmp_path):
    packages = ["exfatprogs", "ntfs-3g", "libntfs-3g89", "xfsprogs", "libinih1", "liburcu8", "btrfs-progs", "liblzo2-2"]
    tools = apt.debian().unpack([*packages, "f2fs-tools"])
    libraries = {"LD_LIBRARY_PATH": f"{tools}/lib/x86_64-linux-gnu:{tools}/usr/lib/x86_64-linux-gnu"}
    makers = {"fat": ["mkfs.fat"], "ntfs": [next(tools.glob("**/sbin/mkntfs")), "--force", "--fast"]}
    makers |= {name: [next(tools.glob(f"**/sbin/mkfs.{name}"))] for name in ("exfat", "xfs", "btrfs", "f2fs")}
    pair = jobs.used_pair(tmp_path)
    disktool.run(["export", *pair, tmp_path / "expected"])
    expected = hashlib.md5((tmp_path / "expected").read_bytes()).hexdigest()
    with start(made, module(*pair)) as vm:
        choose(vm, LINUX)
        wait(vm, PROMPT)
        for name, maker in makers.items():
            process.run([*maker, new_image(tmp_path / name, 320 * MIB)], env=libraries)
            qmp.execute(vm, "blockdev-add", driver="file", filename=str(tmp_path / name), **{"node-name": name})
            qmp.execute(vm, "device_add", driver="usb-storage", drive=name, serial=name)
            disk = f"/dev/disk/by-id/usb-*_{name}-0:0"
            run(vm, f"until [ -e {disk} ]; do sleep 1; done; mount {disk} /mnt")
            run(vm, f"tiercache export {CACHE} {BACKING} /mnt/disk.img && umount /mnt && mount {disk} /mnt")
            assert expected in run(vm, "md5sum /mnt/disk.img && umount /mnt").output


def test_with_a_dead_fast_drive_one_answer_on_the_screen_makes_a_disk_that_boots_alone(made, cut, tmp_path):
    slow, variables = pairs.copy_sparse(cut.slow_alone, tmp_path / "slow.img"), tmp_path / "vars.fd"
    with start(made, module(None, slow), variables, devices=["usb-kbd"]) as vm:
        choose(vm, PLAIN)
        wait(vm, "(?s)Fast drive: not found.*The plan.*Type yes")
        vm.send("no\n")
        wait(vm, PROMPT)
        assert qmp.block_stats(vm)["backing"]["wr_operations"] == 0

        on_screen = "until grep -q '{}' /dev/vcs1; do sleep 1; done"
        run(vm, on_screen.format("Type yes"))
        assert "EFI VGA" in run(vm, "cat /proc/fb").output
        rescue_stick.type_on_keyboard(vm, "yes")
        run(vm, on_screen.format(PROMPT))
        assert "Added a boot option for EFI/debian/shimx64.efi" in run(vm, "cat /dev/vcs1").output
        rescue_stick.type_on_keyboard(vm, "poweroff")
        vm.wait(300)
    with start(made, module(None, slow), variables, stick=None) as vm:
        shell = Shell(vm)
        assert shell.run("md5sum /early; findmnt -no SOURCE /").output == f"{cut.early}/dev/nvme0n1p2\n"
        assert "TierCache: " not in vm.output


@pytest.mark.parametrize(("suite", "shim"), [(None, "15.8"), ("trixie", None)], ids=["shim 15.8", "Debian 13"])
def test_a_stick_from_other_releases(made, tmp_path, suite, shim):
    """Each shim and GRUB passes options on in its own way, and a newer udev loads its libraries late."""
    shutil.copytree(made / "machine", tmp_path / "build/machine")
    if shim:
        folder, old = tmp_path / "build/machine/usr/lib/shim", shims.shim(shim)
        folder.mkdir(parents=True)
        (folder / "shimx64.efi.signed").write_bytes(old.image)
        (folder / "mmx64.efi.signed").write_bytes(old.mok_manager)
    script = "cp -a machine/* /; tiercache rescue-image -o stick.img"
    other = rescue_stick.in_debian(tmp_path, script, suite)
    fast, slow = jobs.used_pair(tmp_path)
    with start(other, module(fast, slow), enrol(other)) as vm:
        choose(vm, SETUP)
        expect_setup_page(vm)
    with start(other, module(fast, slow)) as vm:
        choose(vm, PLAIN)
        vm.expect("Type yes", fail=f"{rescue_stick.FAILED}|{PROMPT}")
        vm.send("yes\n")
        wait(vm, "is a plain disk now")
    assert gpt_disks.read(slow, jobs.DIRTY_AT, len(jobs.NEWEST)) == jobs.NEWEST
