"""Drives that QEMU reaches over NBD, and one ordered log of what they were asked and when they answered.

They are SCSI drives, because QEMU then passes on all that the guest may rely on: a flush arrives as a flush, and
while the guest has the write cache off, each write arrives with NBD's FUA flag.
"""

import errno
import itertools
import math
import os
import random
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from tiercache.dev.vm import Drive, new_image

FAST, SLOW, NOTES = "fast", "slow", "notes"
SUPERBLOCK = 4096

_GREETING = struct.Struct(">8sQQI124x")
_REQUEST = struct.Struct(">4xHH8sQI")
_READ, _WRITE, _DISCONNECT, _FLUSH = range(4)
_HAS_FLUSH_AND_FUA = 0b1101
_SUCCESS, _FAILURE = (struct.pack(">II", 0x67446698, error) for error in (0, errno.EIO))


@dataclass(eq=False)
class Request:
    """A write, or with no data a flush. Times count the log's events."""

    drive: str
    offset: int
    data: bytes
    cache_off: bool
    sent: int
    done: float = math.inf

    @property
    def is_superblock(self):
        return self.offset <= SUPERBLOCK < self.offset + len(self.data)


class Pace(NamedTuple):
    """The least and the most seconds that a request takes. Slow requests leave time for others to overtake them."""

    fast: tuple[float, float] = (0, 0.002)
    slow: tuple[float, float] = (0.002, 0.03)
    # Linux does not wait for some of its writes to the slow drive's superblock.
    superblock: tuple[float, float] = (0.1, 0.2)


@dataclass
class Log:
    pace: Pace
    chance: random.Random
    requests: list[Request] = field(default_factory=list)
    # When the workload reported a flush, and the (first, count, version) of each write that it covered.
    notes: list[tuple[int, list[tuple[int, ...]]]] = field(default_factory=list)
    clock: itertools.count = field(default_factory=itertools.count)

    def now(self):
        return next(self.clock)

    def delay(self, request):
        if request.drive == FAST:
            return self.chance.uniform(*self.pace.fast)
        return self.chance.uniform(*(self.pace.superblock if request.is_superblock else self.pace.slow))


class Server:
    """One drive. Its image file holds every completed write. While `log` is None, it answers at once."""

    def __init__(self, name, folder, size=None):
        """Without a size, it serves the image that is there."""
        self.name = name
        self.image = folder / f"{name}.img" if size is None else new_image(folder / f"{name}.img", size)
        self.log = None
        self._timers = []
        self._sending = threading.Lock()
        self._file = os.open(self.image, os.O_RDWR)
        # An abstract name, because a test's folder can be too long for a socket's address.
        self._address = f"tiercache-judge-{os.urandom(8).hex()}"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self._address}")
        self._listener.listen()
        threading.Thread(target=self._serve_each, daemon=True).start()

    @property
    def drive(self):
        source = f"file.driver=nbd,file.server.type=unix,file.server.abstract=on,file.server.path={self._address}"
        return Drive(self.name, self.image, "scsi", source=source)

    def put(self, content):
        """Replace the contents. Linux can have stopped with a write under way, which must not land on the new ones."""
        while self._timers:
            self._timers.pop().join()
        os.pwrite(self._file, content, 0)

    def close(self):
        self._listener.close()
        os.close(self._file)

    def fails(self, _offset, _length, *, write):
        """Whether a request is to get an error. A flush is a write of no length."""
        return False

    def _serve_each(self):
        with suppress(OSError):
            while True:
                self._serve(self._listener.accept()[0], self.image.stat().st_size)

    def _serve(self, peer, size):
        # QEMU is killed at the end, perhaps in the middle of a request.
        with suppress(OSError, struct.error), peer, peer.makefile("rb") as stream:
            peer.sendall(_GREETING.pack(b"NBDMAGIC", 0x420281861253, size, _HAS_FLUSH_AND_FUA))
            while True:
                flags, kind, handle, offset, length = _REQUEST.unpack(stream.read(_REQUEST.size))
                if kind == _DISCONNECT:
                    return
                data = stream.read(length) if kind == _WRITE else b""
                if self.fails(offset, length, write=kind != _READ):
                    self._answer(peer, handle, status=_FAILURE)
                elif kind == _READ:
                    self._answer(peer, handle, os.pread(self._file, length, offset))
                else:
                    self._accept(peer, handle, offset, data, bool(flags & 1))

    def _accept(self, peer, handle, offset, data, cache_off):
        log = self.log
        request = Request(self.name, offset, data, cache_off, log.now() if log else 0)

        def complete():
            os.pwrite(self._file, data, offset)
            request.done = log.now() if log else 0
            self._answer(peer, handle)

        if log is None:
            complete()
        elif self.name == NOTES:
            log.notes.append((request.sent, [tuple(map(int, line.split())) for line in data.strip(b"\0").splitlines()]))
            complete()
        else:
            log.requests.append(request)
            timer = threading.Timer(log.delay(request), complete)
            timer.start()
            self._timers.append(timer)

    def _answer(self, peer, handle, data=b"", status=_SUCCESS):
        with self._sending, suppress(OSError):
            peer.sendall(status + handle + data)
