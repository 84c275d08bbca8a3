"""Where a file's data lies, by the FIEMAP ioctl."""

import fcntl
import struct
from collections.abc import Iterator

_FS_IOC_FIEMAP, _FS_IOC_GETFLAGS = 0xC020660B, 0x80086601
_FS_ENCRYPT_FL = 0x800
_MAP = struct.Struct("=QQIIII")
_EXTENT = struct.Struct("=QQQ16xI12x")
_AT_ONCE = 256
_LAST, _UNPLACED, _ENCODED = 1, 2, 8


def _each(descriptor: int) -> Iterator[tuple[range, int]]:
    """Each extent's bytes of the device, and its flags."""
    start, flags = 0, 0
    while not flags & _LAST:
        request = bytearray(_MAP.pack(start, (1 << 63) - 1 - start, 0, 0, _AT_ONCE, 0) + bytes(_EXTENT.size * _AT_ONCE))
        fcntl.ioctl(descriptor, _FS_IOC_FIEMAP, request)
        count = _MAP.unpack_from(request)[3]
        if count == 0:
            return
        for logical, physical, length, flags in _EXTENT.iter_unpack(request[_MAP.size :][: count * _EXTENT.size]):
            start = logical + length
            yield range(physical, physical + length), flags


def places(descriptor: int) -> Iterator[range]:
    """Bytes of the device. Raises OSError on a file system that cannot tell."""
    return (place for place, flags in _each(descriptor) if not flags & _UNPLACED)


def is_encoded(descriptor: int) -> bool:
    """Whether the file system has compressed or encrypted any part."""
    try:
        # ext4 does not mark the extents of an encrypted file.
        (attributes,) = struct.unpack_from("=I", fcntl.ioctl(descriptor, _FS_IOC_GETFLAGS, bytes(8)))
        return bool(attributes & _FS_ENCRYPT_FL) or any(flags & _ENCODED for _, flags in _each(descriptor))
    except OSError:
        return False
