"""Small firmware images for the tests of `inject` and `flash`. EDK II's own tools build the volumes."""

import random
import struct
import tempfile
from pathlib import Path
from uuid import UUID

from tiercache import process
from tiercache.dev.firmware import edk2

KIB, MIB = 1 << 10, 1 << 20
DEBIAN_OVMF = Path("/usr/share/ovmf/OVMF.fd")
OURS = UUID(int=0x7C)
RESET_VECTOR = b"\xeb\xfe".ljust(16, b"\x90")


def _generate(tool, *arguments):
    """Run one of BaseTools. An argument that is bytes becomes a file."""
    with tempfile.TemporaryDirectory() as scratch:
        words = []
        for index, argument in enumerate(arguments):
            if isinstance(argument, bytes):
                Path(scratch, str(index)).write_bytes(argument)
                argument = f"{scratch}/{index}"
            words.append(str(argument))
        process.run([edk2.find().tool(tool), "-o", f"{scratch}/out", *words])
        return Path(scratch, "out").read_bytes()


def _ffs(guid, kind, section, *options):
    return _generate("GenFfs", "-t", f"EFI_FV_FILETYPE_{kind}", "-g", guid, "-i", section, *options)


def raw_file(guid, content, kind="FREEFORM", *options):
    return _ffs(guid, kind, _generate("GenSec", "-s", "EFI_SECTION_RAW", content), *options)


def driver(guid, size, seed=0):
    """A driver file that does not compress."""
    return retyped(raw_file(guid, random.Random(seed).randbytes(size)), 0x07)


def retyped(ffs, kind):
    """GenFv would want a real executable in a core or PEI module, so the type is set afterwards."""
    return ffs[:16] + bytes([(ffs[16] + ffs[18] - kind) % 256, ffs[17], kind]) + ffs[19:]


def volume(files, size=None, options=()):
    """Without a size, it is as small as its files allow, as vendors' compressed volumes are."""
    settings = "[options]\nEFI_BLOCK_SIZE = 0x1000\n" + (f"EFI_NUM_BLOCKS = {size // 4096}\n" if size else "")
    settings += "[attributes]\nEFI_ERASE_POLARITY = 1\nEFI_FVB2_ALIGNMENT_16 = TRUE\n[files]\n"
    return _generate("GenFv", "-i", settings.encode(), *options, *(word for file in files for word in ("-f", file)))


def dxe_volume(*more, size=None):
    """A core, and a file whose alignment needs a pad file."""
    core = raw_file(UUID(int=1), b"core" * 500)
    aligned = raw_file(UUID(int=2), b"aligned" * 99, "FREEFORM", "-a", "512")
    data = volume([core, aligned, *more], size)
    start = data.index(core[:23])
    return data[:start] + retyped(data[start:], 0x05)


def compressed(inner):
    """A file that holds a volume, compressed with LZMA."""
    packed = _generate("LzmaCompress", "-e", _generate("GenSec", "-s", "EFI_SECTION_FIRMWARE_VOLUME_IMAGE", inner))
    options = ("-g", "ee4e5898-3914-4259-9d6e-dc7bd79403cf", "-r", "PROCESSING_REQUIRED")
    return _ffs(
        UUID(int=3), "FIRMWARE_VOLUME_IMAGE", _generate("GenSec", "-s", "EFI_SECTION_GUID_DEFINED", *options, packed)
    )


def outer_volume(*more):
    return volume([compressed(dxe_volume()), *more], 128 * KIB)


def boot_block(*files):
    """Ends in a raw file of erased bytes, where the FIT pointer goes, and a reset vector."""
    filled = volume([*files, raw_file(UUID(int=4), b"\xff" * 8)], 16 * KIB)
    last = filled.index(UUID(int=4).bytes_le)
    return volume([*files, raw_file(UUID(int=4), RESET_VECTOR.rjust(16 * KIB - last - 28, b"\xff"))], 16 * KIB)


def with_fit(image, *entries):
    """Put a Firmware Interface Table of (address, size, type) in the last 4 KiB."""
    table = b"_FIT_   " + struct.pack("<I4x", len(entries) + 1)
    table += b"".join(struct.pack("<QIHBx", address, size // 16, 0x100, kind) for address, size, kind in entries)
    patched = bytearray(image)
    patched[-4096 : -4096 + len(table)] = table
    patched[-0x40:-0x38] = struct.pack("<Q", (1 << 32) - 4096)
    return bytes(patched)


def intel_chip(bios, size=16 * MIB):
    """A descriptor, a Management Engine region of noise, and the BIOS region at the top."""
    base = (size - len(bios)) // 4096
    descriptor = bytearray(b"\xff" * 4096)
    struct.pack_into("<4I", descriptor, 0x10, 0x0FF0A55A, 0x02040003, 0x12100206, 0x00210120)
    struct.pack_into("<I", descriptor, 0x30, 0x64900024 | 5)
    struct.pack_into("<32H", descriptor, 0x40, 0, 0, base, size // 4096 - 1, 1, base - 1, *(0x7FFF, 0) * 13)
    struct.pack_into("<I", descriptor, 0xEFC, 0xDF)
    return bytes(descriptor) + random.Random(1).randbytes((base - 1) * 4096) + bios
