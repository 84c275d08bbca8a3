"""What `setup` plans, refuses and resumes, on a fake machine. Tests/Boot has it run on real ones."""

import io
import json
import os

import pytest

from Host.test_convert_boot_checks import LISTING
from Host.test_convert_scan import NAND, OPTANE, add_nvme
from Support.fake_host import FakeHost
from Support.gpt_disks import MIB, RST_SIGNATURE, make_disk, patch
from Support.hand_off_tables import VERSION, table
from tiercache import cli, process
from tiercache.dev.vm import new_image
from tiercache.install import driver, esp
from tiercache.setup import record
from tiercache.system import disktool


class Laptop(FakeHost):
    """Debian on an H10's NAND half. An image has no serial number to put in a request, so requests are only noted."""

    def __init__(self, root, monkeypatch, capfd):
        super().__init__(root, monkeypatch)
        self._capfd, self.pending = capfd, None
        self.write("bin/lsinitramfs", '#!/bin/sh\ngrep . "$1"\n').chmod(0o755)
        self.write("bin/dmesg", "#!/bin/sh\necho 'TierCache: enable was not done. A reason.'\n").chmod(0o755)
        monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
        self.write("boot/vmlinuz-6.1", "")
        self.write("boot/initrd.img-6.1", LISTING)
        self.write("boot/efi/EFI/debian/grubx64.efi", "MZ part_gpt")
        self.variable("BootOrder", b"\0\0")
        self.slow = make_disk(add_nvme(root, 0, *NAND))
        self.fast = new_image(add_nvme(root, 1, *OPTANE), 128 * MIB)
        self.block("nvme0n1")
        self.mount("/", self.block("nvme0n1/nvme0n1p2"))

        plan = disktool.plan_job
        monkeypatch.setattr(
            disktool, "plan_job", lambda words: plan([each for each in words if each != "--at-next-boot"])
        )
        monkeypatch.setattr(disktool, "run_job", self._run_or_note(disktool.run_job))
        monkeypatch.setattr(disktool, "pending_request", lambda: self.pending)
        monkeypatch.setattr(driver.Target, "is_for_this_machine", lambda _: True)

    def _run_or_note(self, run):
        def run_job(words, planned, **options):
            if "--at-next-boot" not in words:
                done = run(words, planned, **options)
                guid = disktool.partitions(self.fast)["partitions"][0]["guid"]
                self.block("nvme1n1")
                self.write(f"dev/{self.block('nvme1n1/nvme1n1p1')}", "")
                self.link(f"dev/disk/by-partuuid/{guid}", "dev/nvme1n1p1")
                return done
            self.pending = {"job": words[0], "words": words} if planned["steps"] else None
            return planned

        return run_job

    def setup(self, *options, fails=None):
        status = cli.main(["setup", *map(str, options)])
        out, err = self._capfd.readouterr()
        assert (status, (fails or "") in out + err) == (int(bool(fails)), True), out + err
        return out

    def restart(self, route):
        """A boot that drops the request."""
        self.pending = None
        for name in ("run/tiercache-driver-options", "sys/firmware/acpi/tables/UEFI"):
            (self.root / name).unlink(missing_ok=True)
        if route:
            self.write("sys/firmware/acpi/tables/UEFI", table(driver=(VERSION, route)))

    def state(self):
        return self.variables(), self.fast.read_bytes(), self.slow.read_bytes(), record.load(), self.pending


@pytest.fixture
def laptop(tmp_path, monkeypatch, capfd):
    return Laptop(tmp_path, monkeypatch, capfd)


def test_the_plan_names_both_drives_and_every_loss_and_changes_nothing(laptop):
    patch(laptop.fast, 0, b"holiday photos")
    process.run(["sgdisk", "--typecode=26:0c01", laptop.slow])
    before = laptop.state()
    told = laptop.setup("--dry-run")
    for words in (*NAND[:2], *OPTANE[:2], "27.3 GiB", "holds data", "ERASED", "Windows", "Hibernation", "TPM"):
        assert words in told
    report = json.loads(laptop.setup("--dry-run", "--json"))
    assert (report["state"], report["erases_data"], report["cache"]["serial"]) == ("planned", True, OPTANE[1])
    laptop.setup(fails="No answer could be read")
    laptop.setup("--json", fails="needs --yes")
    laptop.setup("--yes", fails="name it with --cache")
    assert laptop.state() == before

    laptop.setup("--yes", "--cache", laptop.fast, "--backing", laptop.slow)
    assert "--break-other-systems" in laptop.pending["words"]
    assert "--wipe-cache" not in laptop.pending["words"]


def test_losses_that_will_not_happen_are_not_listed(laptop):
    told = laptop.setup("--dry-run")
    assert "Windows" not in told
    assert "ERASED" not in told


@pytest.mark.parametrize(
    ("spoil", "refusal"),
    [
        (lambda laptop: laptop.write("boot/initrd.img-6.1", "nothing"), "lacks tiercache-disk"),
        (lambda laptop: patch(laptop.slow, -1024, RST_SIGNATURE), "RST"),
        (lambda laptop: laptop.variable("SecureBoot", b"\1"), "no signed shim"),
        (lambda laptop: laptop.write(record.FILE.lstrip("/"), "{}"), "setup.json is damaged"),
    ],
)
def test_every_check_comes_before_the_first_change(laptop, spoil, refusal):
    spoil(laptop)
    before = laptop.variables(), laptop.fast.read_bytes()
    laptop.setup("--yes", fails=refusal)
    assert (laptop.variables(), laptop.fast.read_bytes(), laptop.pending) == (*before, None)


def test_a_stick_must_be_a_removable_drive(laptop):
    before = laptop.state()
    laptop.setup("--yes", "--stick", laptop.slow, fails="not a removable drive")
    assert laptop.state() == before


def test_run_again_it_changes_nothing_and_undo_takes_all_back(laptop):
    before = laptop.state()
    assert "Restart" in laptop.setup("--yes")
    installed = laptop.state()
    assert installed[1][MIB : (1 + esp.SIZE_MIB) * MIB].strip(b"\0")
    assert "All is ready" in laptop.setup()
    assert laptop.state() == installed
    laptop.setup("--undo", "--yes")
    assert laptop.state() == before


def test_after_a_boot_without_the_driver_it_asks_once_more_and_then_stops(laptop):
    laptop.setup("--yes")
    laptop.restart(None)
    laptop.setup("--resume")
    assert laptop.pending["job"] == "enable"
    assert "Restart" in (laptop.root / "run/motd.d/tiercache").read_text()
    laptop.restart(None)
    laptop.setup("--resume", fails="A reason.")
    assert laptop.pending is None
    assert "Restart" in laptop.setup("--yes")


def test_a_job_that_the_boot_refused_is_not_asked_for_again_unattended(laptop):
    laptop.setup("--yes")
    laptop.restart("rescue-stick")
    laptop.setup("--resume", fails="A reason.")
    assert laptop.pending is None


def test_the_service_never_installs_the_driver(laptop, monkeypatch):
    with monkeypatch.context() as cut:
        cut.setattr(driver, "install", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        cli.main(["setup", "--yes"])
    before = laptop.state()
    laptop.setup("--resume", fails="not installed yet")
    assert laptop.state() == before


def test_undo_keeps_a_partition_that_the_owner_added_to_the_fast_drive(laptop):
    laptop.setup("--yes")
    process.run(["sgdisk", "--delete=2", "--new=2:0:+40M", "--change-name=2:TierCache cache", "--new=3", laptop.fast])
    laptop.setup("--undo", "--yes")
    assert len(disktool.partitions(laptop.fast)["partitions"]) == 3


def test_a_driver_that_was_loaded_by_hand_is_still_installed(laptop):
    for route, installs in (("other", True), ("flash", False)):
        laptop.restart(route)
        assert ("Put the driver" in laptop.setup("--dry-run")) == installs


def test_a_new_fast_drive_gets_the_driver_although_the_old_one_has_it(laptop):
    laptop.setup("--yes")
    laptop.restart("load-option")
    new = new_image(add_nvme(laptop.root, 2, "New", "NEW-1", 0, 1 << 30), 128 * MIB)
    assert "Put the driver" not in laptop.setup("--dry-run")
    assert "Put the driver" in laptop.setup("--dry-run", "--cache", new, "--backing", laptop.slow)


def test_no_answer_about_the_stick_still_ends_with_the_next_step(laptop, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    assert "Restart the machine" in laptop.setup().splitlines()[-1]


def test_a_new_data_volume_that_was_cut_off_still_gets_its_file_system(laptop):
    fast, slow = (add_nvme(laptop.root, number, "Data", f"DATA{number}", 0, number << 30) for number in (2, 3))
    process.run([disktool.path(), "create", "--cache", fast, "--backing", slow])
    drives = ("--dry-run", "--cache", fast, "--backing", slow)
    record.save(record.Record("create", None, record.Identity("Data", "DATA3", 3 << 30), []))
    assert "ext4" in laptop.setup(*drives)


def test_two_copies_of_a_cache_are_not_guessed_between(laptop):
    disktool.run(["enable", "--cache", laptop.fast, "--backing", laptop.slow])
    add_nvme(laptop.root, 2, OPTANE[0], "COPY", *OPTANE[2:]).write_bytes(laptop.fast.read_bytes())
    laptop.setup("--undo", "--dry-run", "--backing", laptop.slow, fails="all claim to be the cache")


def test_a_request_turns_hibernation_off(laptop):
    laptop.write("usr/lib/tiercache/forbid-hibernation", '#!/bin/sh\ntouch "$0.ran"\n').chmod(0o755)
    ran = laptop.root / "usr/lib/tiercache/forbid-hibernation.ran"
    laptop.setup("--dry-run")
    assert not ran.exists()
    laptop.setup("--yes")
    assert (laptop.pending["job"], ran.exists()) == ("enable", True)
