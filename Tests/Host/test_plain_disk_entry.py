"""The rescue stick's entry that turns the disk back into a plain one, on images."""

import io
import shutil
from uuid import UUID

import pytest

from Support import gpt_disks, jobs
from Support.fake_host import FakeHost
from Support.gpt_disks import MIB, make_disk
from tiercache.commands import _plain_disk
from tiercache.convert import boot_option
from tiercache.dev.vm import new_image
from tiercache.install import load_options
from tiercache.system import disktool


@pytest.fixture
def entry(monkeypatch, capfd):
    """Runs the entry. Unless it succeeds, no image may have changed."""

    def run(typed, *images):
        before = [image.read_bytes() for image in images]
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        status = _plain_disk.main(images)
        assert status == 0 or [image.read_bytes() for image in images] == before
        return status, "".join(capfd.readouterr())

    return run


def new_pair(folder, name=""):
    fast, slow = new_image(folder / f"fast{name}", 32 * MIB), make_disk(folder / f"slow{name}")
    disktool.run(["enable", "--cache", fast, "--backing", slow])
    return fast, slow


def holds(*images):
    return [drive["holds"] for drive in disktool.scan(images)["drives"]]


def test_it_asks_once_and_writes_dirty_data_back(tmp_path, entry):
    fast, slow = jobs.used_pair(tmp_path)
    assert "Cancelled" in entry("\n", fast, slow)[1]
    status, output = entry("yes\n", fast, slow)
    assert (status, output.count("Type "), holds(slow)) == (0, 1, ["gpt"])
    assert output.index("Write everything that only") < output.index("Type yes")
    assert gpt_disks.read(slow, jobs.DIRTY_AT, len(jobs.NEWEST)) == jobs.NEWEST


def test_it_never_gives_up_dirty_data(tmp_path, entry):
    _, slow = jobs.used_pair(tmp_path)
    status, output = entry("yes\nyes\n", slow)
    assert (status, "Type yes" in output) == (1, False)
    assert "--discard-dirty" in output
    assert f"tiercache disable --backing {slow}" in output


def test_it_does_not_take_another_volumes_cache_for_a_dead_one(tmp_path, entry):
    (_, slow), (other_fast, _) = new_pair(tmp_path), new_pair(tmp_path, "2")
    status, output = entry("yes\n", other_fast, slow)
    assert (status, holds(other_fast, slow)) == (0, ["cache", "gpt"])
    assert "Fast drive: not found" in output


def test_of_several_volumes_it_changes_only_the_chosen_one(tmp_path, entry):
    images = [*new_pair(tmp_path), *new_pair(tmp_path, "2")]
    for typed in ("yes\nyes\n", "0\nyes\n", "3\nyes\n", ""):
        assert "Cancelled" in entry(typed, *images)[1]
    assert entry("2\nyes\n", *images)[0] == 0
    assert holds(*images) == ["cache", "backing", "blank", "gpt"]


@pytest.mark.parametrize(("copied", "typed"), [(0, "yes\n"), (1, "2\nyes\n")], ids=["fast", "slow"])
def test_it_refuses_when_a_drive_has_a_copy(tmp_path, entry, copied, typed):
    pair = jobs.used_pair(tmp_path)
    copy = shutil.copy(pair[copied], tmp_path / "copy")
    status, output = entry(typed, *pair, copy)
    assert (status, "nplug" in output) == (1, True)


def test_without_a_volume_it_shows_what_the_drives_hold(tmp_path, entry):
    status, output = entry("yes\n", make_disk(tmp_path / "plain"))
    assert (status, "GPT partitions" in output, "No whole drive holds a volume" in output) == (1, True, True)


ESP = load_options.Partition(1, 2048, 256, UUID("7e57de81-0000-4000-8000-00000000000a"))
OPTION = load_options.encode("debian", ESP, "a.efi")
VOLUME = b"\1\4\x14\0" + UUID("5d0f8a61-2c7b-4e93-9a54-c18e730bd62f").bytes_le


@pytest.mark.parametrize(
    ("order", "option", "listed"),
    [
        (b"\1\0\x0a\0", OPTION, True),
        (b"\1\0", OPTION, False),
        (b"\x0a\0", b"\0" + OPTION[1:], False),
        (b"\x0a\0", load_options.encode("debian", ESP, "a.efi", drive=VOLUME), False),
        (b"\x0a\0", load_options.encode("other", load_options.NOWHERE, "a.efi"), False),
    ],
    ids=["usable", "not in the order", "inactive", "through the volume", "another partition"],
)
def test_only_a_usable_boot_option_counts(tmp_path, monkeypatch, order, option, listed):
    machine = FakeHost(tmp_path, monkeypatch)
    machine.variable("BootOrder", order)
    machine.variable("Boot000A", option)
    assert (str(ESP.guid) in load_options.plain_partitions_in_order()) == listed


def test_a_new_boot_option_prefers_the_systems_own_shim(tmp_path):
    assert boot_option.best_loader(tmp_path) is None
    for name in ("EFI/BOOT/grubx64.efi", "EFI/BOOT/BOOTX64.EFI", "EFI/debian/grubx64.efi", "EFI/debian/SHIMX64.EFI"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        assert str(boot_option.best_loader(tmp_path)) == name
