"""`inject`: what it accepts, what it refuses, and that its check notices a bad edit."""

import hashlib
import struct
from uuid import UUID

import pytest

from Support import rom_images as images
from Support.rom_images import KIB, OURS
from tiercache.cli import main
from tiercache.errors import TierCacheError
from tiercache.rom import dump, protection, verify, volumes
from tiercache.rom.inject import inject

TOP = 1 << 32


@pytest.fixture(scope="module")
def outer():
    return images.outer_volume()


@pytest.fixture(scope="module")
def boot():
    return images.boot_block()


@pytest.fixture
def add(tmp_path):
    def run(image, size=20 * KIB, seed=0):
        (tmp_path / "ours.ffs").write_bytes(images.driver(OURS, size, seed))
        return inject(dump.parse(image), [tmp_path / "ours.ffs"])

    return run


def our_sizes(image):
    return [int.from_bytes(file.body[:3], "little") - 4 for file in dump.parse(image).dxe.files if file.guid == OURS]


@pytest.mark.parametrize("layout", ["compressed and full", "compressed with room", "plain"])
def test_adds_upgrades_and_then_changes_nothing(add, boot, layout):
    if layout == "plain":
        holder = images.dxe_volume(size=128 * KIB)
    else:
        inner = images.dxe_volume(size=256 * KIB if "room" in layout else None)
        holder = images.volume([images.compressed(inner)], 128 * KIB)
    image = original = holder + boot
    for seed, size in enumerate([20 * KIB, 33 * KIB + 3, 9 * KIB + 1]):
        image = add(image, size, seed)
        assert our_sizes(image) == [size]
        assert image[:72] == original[:72]
        assert image[len(holder) :] == boot
    assert add(image, size, seed) == image


def test_keeps_the_other_regions_of_an_intel_chip(add, outer, boot):
    chip = images.intel_chip(outer + boot, 1 << 20)
    image = add(chip)
    assert our_sizes(image) == [20 * KIB]
    assert image[: -len(outer + boot)] == chip[: -len(outer + boot)]


@pytest.mark.parametrize("compressed", [True, False])
def test_refuses_an_image_without_room(add, outer, boot, compressed):
    with pytest.raises(TierCacheError, match="no room"):
        add((outer if compressed else images.dxe_volume(size=128 * KIB)) + boot, 130 * KIB)


def test_refuses_to_move_a_file_that_may_be_known_by_its_address(add, boot):
    with pytest.raises(TierCacheError, match="moved in flash"):
        add(images.outer_volume(images.raw_file(UUID(int=9), b"microcode")) + boot)


def test_refuses_to_erase_data_after_the_last_file(add, outer, boot):
    with pytest.raises(TierCacheError, match="would be lost"):
        add(outer[:-6] + b"vendor" + boot)


def entry(image, base, start, size):
    return hashlib.sha256(image[start : start + size]).digest() + struct.pack("<II", base, size)


def hashed(outer, guid, table):
    """4 KiB of other data, the DXE volume, and a boot block with a hash file."""
    front = b"\x5a" * 4096 + outer
    return front + images.boot_block(images.raw_file(guid, table(front, TOP - len(front) - 16 * KIB)))


def phoenix(*entries):
    return b"$HASHTBL" + struct.pack("<I", len(entries)) + b"".join(entries)


AMI, PHOENIX, UNUSED = protection.AMI_HASH_FILE, protection.PHOENIX_HASH_FILE, bytes(40)
HASH_FILES = {
    "AMI, covering": (AMI, lambda image, base: UNUSED + entry(image, base + 8192, 8192, 16), "AMI hash file covers"),
    "AMI, elsewhere": (AMI, lambda image, base: entry(image, base, 0, 4096) + UNUSED, None),
    "AMI, wrong hash": (AMI, lambda image, base: entry(image, base, 1, 4096) + UNUSED, "it is unclear"),
    "AMI, no base": (AMI, lambda image, base: bytes(32) + struct.pack("<I", 4096), "it is unclear"),
    "Phoenix, covering": (PHOENIX, lambda image, base: phoenix(entry(image, 0, 0, 4097)), "Phoenix hash file covers"),
    "Phoenix, elsewhere": (PHOENIX, lambda image, base: phoenix(entry(image, 0, 0, 4096)), None),
    "Phoenix, cut short": (PHOENIX, lambda image, base: phoenix(UNUSED, UNUSED)[:-1], "it is unclear"),
    "unknown scheme": (UUID(int=8), lambda image, base: hashlib.sha384(image[4096:]).digest(), "SHA384 hash"),
}


@pytest.mark.parametrize(("guid", "table", "refusal"), HASH_FILES.values(), ids=HASH_FILES)
def test_vendor_hashes(add, outer, guid, table, refusal):
    image = hashed(outer, guid, table)
    if refusal:
        with pytest.raises(TierCacheError, match=refusal):
            add(image)
    else:
        assert our_sizes(add(image)) == [20 * KIB]


@pytest.mark.parametrize(
    ("fit_entry", "refusal"),
    [
        ((TOP - 8192, 0, 0x01), None),
        ((TOP - 16 * KIB, 16 * KIB, 0x07), None),
        ((TOP - 20 * KIB, 20 * KIB, 0x07), "measure the DXE volume"),
        ((TOP - 8192, 0, 0x0B), "Boot Guard key manifest"),
        ((TOP - 8192, 0, 0x8C), "Boot Guard boot policy manifest"),
    ],
)
def test_firmware_interface_table(outer, boot, fit_entry, refusal):
    parsed = dump.parse(images.intel_chip(images.with_fit(outer + boot, fit_entry), 1 << 20))
    if refusal:
        with pytest.raises(TierCacheError, match=refusal):
            protection.require_unprotected(parsed)
    else:
        protection.require_unprotected(parsed)


def flipped(image, offset):
    return image[:offset] + bytes([image[offset] ^ 1]) + image[offset + 1 :]


AMD_DIRECTORY = (b"$BHD" + struct.pack("<3I", 0, 2, 0) + b"\x62" + bytes(23) + b"\x07").ljust(4096, b"\0")
CAPSULE = UUID("4a3ca68b-7723-48fb-803d-578cc1fec44d").bytes_le.ljust(4096, b"\0")
BAD_INPUTS = {
    "capsule": (lambda outer, boot: CAPSULE + outer + boot, "update capsule"),
    "unknown capsule": (
        lambda outer, boot: struct.pack("<24xI4068x", 4096 + len(outer + boot)) + outer + boot,
        "update capsule",
    ),
    "updater program": (lambda outer, boot: b"MZ" + outer + boot, "update capsule"),
    "empty": (lambda outer, boot: b"", "size of a flash chip"),
    "blank": (lambda outer, boot: b"\xff" * 65536, "no UEFI firmware volume"),
    "cut short": (lambda outer, boot: outer + boot[:8192], "does not end with a boot block"),
    "cut at the front": (lambda outer, boot: boot[4096:] + outer + boot, "front is missing"),
    "Intel, cut at the front": (
        lambda outer, boot: images.intel_chip(outer + boot, 1 << 20)[4096:],
        "front is missing",
    ),
    "damaged volume header": (lambda outer, boot: outer + flipped(boot, 50) + boot, "0x20000 has a wrong header"),
    "first of two chips": (lambda outer, boot: images.intel_chip(outer + boot, 1 << 20)[: 1 << 19], "two chips"),
    "no DXE": (lambda outer, boot: boot, "No DXE volume"),
    "two DXE": (lambda outer, boot: outer + outer + boot, "2 DXE volumes"),
    "damaged header": (lambda outer, boot: flipped(outer, 73) + boot, "header checksum"),
    "damaged stream": (lambda outer, boot: flipped(outer, 150) + boot, "damaged"),
    "lost FIT": (lambda outer, boot: images.with_fit(outer + boot).replace(b"_FIT_", b"_XXX_"), "it is unclear"),
    "AMD": (lambda outer, boot: AMD_DIRECTORY + outer + boot, "Platform Secure Boot"),
    "coreboot": (lambda outer, boot: b"__FMAP__LARCHIVE".ljust(4096) + outer + boot, "coreboot"),
}


@pytest.mark.parametrize(("make", "refusal"), BAD_INPUTS.values(), ids=BAD_INPUTS)
def test_a_refusal_names_its_cause_and_leaves_no_output(tmp_path, capsys, outer, boot, make, refusal):
    (tmp_path / "in").write_bytes(make(outer, boot))
    assert main(["inject", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 1
    assert refusal in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["in"]


def test_never_overwrites_a_file(tmp_path, capsys, outer, boot):
    (tmp_path / "in").write_bytes(outer + boot)
    assert main(["inject", str(tmp_path / "in"), "-o", str(tmp_path / "in")]) == 1
    assert "already exists" in capsys.readouterr().err
    assert (tmp_path / "in").read_bytes() == outer + boot


def edited(*files, change=lambda inner: inner, options=()):
    return images.volume([images.compressed(change(images.dxe_volume(*files)))], 128 * KIB, options)


def with_our_state(inner, state):
    offset = inner.index(OURS.bytes_le) + 23
    return inner[:offset] + bytes([state]) + inner[offset + 1 :]


BAD_EDITS = {
    "missing": (lambda ours: edited(), "exactly once"),
    "other content": (lambda ours: edited(images.driver(OURS, 100, seed=5)), "exactly once"),
    "an extra file": (lambda ours: edited(ours, images.driver(UUID(int=9), 10)), "added or lost"),
    "another file": (lambda ours: edited(ours, change=lambda fv: fv.replace(b"core", b"cure", 1)), "changed"),
    "a pad file": (lambda ours: edited(ours, change=lambda fv: flipped(fv, fv.index(b"aligned") - 40)), "changed"),
    "erase polarity": (lambda ours: edited(ours, change=lambda fv: with_our_state(fv, 0x07)), "invalid state"),
    "FFSv3": (lambda ours: edited(ours, options=["-g", volumes.FFS3]), "header changed"),
    "free space": (lambda ours: flipped(edited(ours), 100 * KIB), "not erased"),
    "larger": (lambda ours: edited(ours) + bytes(4096), "size changed"),
}


@pytest.mark.parametrize(("make", "fault"), BAD_EDITS.values(), ids=BAD_EDITS)
def test_the_check_notices_a_bad_edit(outer, boot, make, fault):
    ours = images.driver(OURS, 100)
    with pytest.raises(TierCacheError, match=fault):
        verify.require_only_ours_changed(dump.parse(outer + boot), make(ours) + boot, {OURS: ours})


def test_the_check_covers_the_rest_of_the_image(outer, boot):
    ours = images.driver(OURS, 100)
    verify.require_only_ours_changed(dump.parse(outer + boot), edited(ours) + boot, {OURS: ours})
    with pytest.raises(TierCacheError, match="outside the volume"):
        verify.require_only_ours_changed(dump.parse(outer + boot), edited(ours) + flipped(boot, 9000), {OURS: ours})
    boot = images.boot_block(ours)
    with pytest.raises(TierCacheError, match="UEFIExtract does not see exactly one copy"):
        verify.require_only_ours_changed(dump.parse(outer + boot), edited(ours) + boot, {OURS: ours})
