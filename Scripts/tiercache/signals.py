"""What ends a command, and what then becomes of the programs that work for it."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

_ENDING = (signal.SIGHUP, signal.SIGTERM)
_INTERRUPTING = (*_ENDING, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_PR_SET_PDEATHSIG = 1


def _exit(number: int, _: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)


def clean_up_when_killed() -> None:
    """Make `kill` and a closed terminal unwind the stack, as Ctrl-C does. What `nohup` ignores stays ignored."""
    for number in _ENDING:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit)


def ignore_until_exit() -> None:
    """From here on the work must be finished, and the exit status must tell how it went. Programs inherit this."""
    for number in _INTERRUPTING:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def restored() -> Iterator[None]:
    """Undo what the block did to the handlers."""
    handlers = {number: signal.getsignal(number) for number in _INTERRUPTING}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:
                signal.signal(number, handler)


def _end_with_parent(mask: Iterable[int]) -> Callable[[], None]:
    import ctypes

    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
        if os.getppid() != parent:
            os._exit(1)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    return in_child


@contextmanager
def worker(
    command: Sequence[str | os.PathLike[str]], *, stdout: int | None = None, stderr: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A program that ends with the block, or with this process, even after `kill -9`."""
    # Signals wait while the program starts, because until then nothing could stop it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTING)
    try:
        program = subprocess.Popen(command, stdout=stdout, stderr=stderr, preexec_fn=_end_with_parent(mask))
    except BaseException:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        raise
    with program:
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            yield program
        except BaseException:
            # Unlike SIGKILL, this lets it remove its drafts and restore the terminal.
            program.terminate()
            program.communicate()
            raise
