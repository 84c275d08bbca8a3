"""In a guest: replaces files in a folder for ever, reads others back, and reports on the second serial port.

A file starts with a line that has its version, and ends with the MD5 of the rest in hexadecimal.
"""

import hashlib
import itertools
import mmap
import os
import random
import sys
import time

SIZE, FILES, SUM = 65536, 16, 32


def version_of(path):
    """Read past the page cache. A file that is not whole has version -1."""
    buffer = mmap.mmap(-1, SIZE)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    try:
        os.readv(descriptor, [buffer])
    finally:
        os.close(descriptor)
    return int(buffer.readline()) if hashlib.md5(buffer[:-SUM]).hexdigest().encode() == buffer[-SUM:] else -1


def replace(folder, number, version):
    data = (f"{version}\n".encode() + random.randbytes(SIZE))[: SIZE - SUM]
    with open(f"{folder}/new", "wb") as file:
        file.write(data + hashlib.md5(data).hexdigest().encode())
        file.flush()
        os.fsync(file.fileno())
    os.rename(f"{folder}/new", f"{folder}/{number}")
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def run(folder, first, notes):
    os.makedirs(folder, exist_ok=True)
    known = {}
    for version in itertools.count(first):
        number, other = version % FILES, random.randrange(FILES)
        known.pop(number, None)
        try:
            replace(folder, number, version)
            known[number] = version
            os.write(notes, f"{folder} flushed {version}\n".encode())
            if other in known and version_of(f"{folder}/{other}") != known[other]:
                os.write(notes, f"{folder} wrong {other}\n".encode())
        except OSError as error:
            os.write(notes, f"{folder} failed {error.errno}\n".encode())
        # An emulated CPU has little to spare.
        time.sleep(1 if version >= first + FILES else 0)


if __name__ == "__main__":
    run(sys.argv[1], int(sys.argv[2]), os.open("/dev/ttyS1", os.O_WRONLY | os.O_NOCTTY))
