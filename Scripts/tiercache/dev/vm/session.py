"""A running machine: its serial console, its monitor and its power."""

import codecs
import contextlib
import fcntl
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable

from tiercache import process
from tiercache.dev.vm import accelerator
from tiercache.dev.vm.machine import Machine
from tiercache.errors import TierCacheError

DEFAULT_TIME_LIMIT = 900.0

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[^\[])|[\r\0]")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*)?\Z")


class VmError(TierCacheError):
    """The machine did not do what was expected. The message ends with its console."""


class Vm:
    """Starts QEMU at once. Use it in `with`: leaving the block, or the time limit, cuts the power.

    `output` is the console so far without escape sequences or carriage returns, and `raw` is every byte of it.
    `echo` is given each piece of `output` as it arrives. `monitor` is a socket that speaks QMP.
    """

    def __init__(
        self, machine: Machine, *, time_limit: float = DEFAULT_TIME_LIMIT, echo: Callable[[str], object] | None = None
    ) -> None:
        self.machine = machine
        self.output = ""
        self.raw = bytearray()
        self._echo = echo
        self._position = 0
        self._ended = False
        self._expired = False
        self._changed = threading.Condition()

        # setpriv makes QEMU die with us, however we end.
        command = [str(process.which("setpriv", "util-linux")), "--pdeathsig", "KILL"]
        command += machine.command(accelerator.choose())
        # Pipes, because a socket is full after some 280 of the UART's one-byte writes, and firmware then drops text.
        serial_in, keyboard = os.pipe()
        screen, serial_out = os.pipe()
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(screen, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._keyboard, self._screen = os.fdopen(keyboard, "wb", 0), os.fdopen(screen, "rb", 0)
        self.monitor, monitor = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        command += ["-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"]
        command += ["-chardev", f"socket,id=qmp,fd={monitor.fileno()}", "-mon", "chardev=qmp,mode=control"]
        with os.fdopen(serial_in) as stdin, os.fdopen(serial_out, "w") as stdout, monitor:
            self._process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=stdout,
                stderr=self._errors,
                pass_fds=(monitor.fileno(),),
            )
        self._reader = threading.Thread(target=self._read_console, daemon=True)
        self._reader.start()
        self._timer = threading.Timer(time_limit, self._expire)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> "Vm":
        return self

    def __exit__(self, *_: object) -> None:
        self.power_cut()
        for resource in (self.monitor, self._keyboard, self._screen, self._errors):
            resource.close()

    def expect(self, pattern: str, *, timeout: float | None = None, fail: str | None = None) -> re.Match[str]:
        """Wait for a regular expression after the previous match. Give up at once if `fail` comes first."""
        wanted = re.compile(pattern, re.MULTILINE)
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._changed:
            while True:
                match = wanted.search(self.output, self._position)
                failure = re.compile(fail, re.MULTILINE).search(self.output, self._position) if fail else None
                if failure and (match is None or failure.start() < match.start()):
                    raise self.error(f"The guest printed {failure[0]!r} instead of {pattern!r}.")
                if match:
                    self._position = match.end()
                    return match
                if self._ended:
                    raise self.error(f"The machine stopped before it printed {pattern!r}.")
                remaining = None if deadline is None else deadline - time.monotonic()
                if remaining is not None and remaining <= 0:
                    raise self.error(f"The guest did not print {pattern!r} within {timeout:g} s.")
                self._changed.wait(remaining)

    def send(self, keys: str | bytes) -> None:
        """Type on the serial console. Firmware takes "\\r" as Enter."""
        try:
            self._keyboard.write(keys.encode() if isinstance(keys, str) else keys)
        except OSError:
            raise self.error("The machine has stopped.") from None

    def power_cut(self) -> None:
        """Kill QEMU. Requests in flight may be lost; completed writes are not."""
        self._timer.cancel()
        self._process.kill()
        self._process.wait()
        self._reader.join()

    def wait(self, timeout: float | None = None) -> None:
        """Wait until the guest turns the machine off."""
        try:
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self.error(f"The machine was still running after {timeout:g} s.") from None
        self._reader.join()
        if status != 0:
            raise self.error(f"QEMU ended with status {status}.")

    def error(self, message: str) -> VmError:
        """An error to raise, with what QEMU and the console said last."""
        self._errors.seek(0)
        parts = [message, "It had reached its time limit." if self._expired else ""]
        parts += [self._errors.read().decode(errors="replace").strip(), process.tail(self.output, 40)]
        return VmError("\n".join(part for part in parts if part))

    def _expire(self) -> None:
        self._expired = True
        self._process.kill()

    def _read_console(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        held = ""
        try:
            while data := self._screen.read(65536):
                text = held + decoder.decode(data)
                unfinished = _UNFINISHED_ESCAPE.search(text)
                held = unfinished[0] if unfinished else ""
                text = _ESCAPE.sub("", text.removesuffix(held))
                with self._changed:
                    self.raw += data
                    self.output += text
                    self._changed.notify_all()
                if self._echo:
                    self._echo(text)
                # The UART sends single bytes; let them gather.
                time.sleep(0.005)
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()
