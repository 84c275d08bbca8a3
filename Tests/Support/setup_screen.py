"""Drive firmware setup by keystrokes, and read its 80x25 screen from the serial console."""

import re
import time

import pyte

from Support.uefi_shell import CRASH

ENTER, ESCAPE, UP, DOWN = "\r", "\x1b", "\x1b[A", "\x1b[B"

# A form's statements are left of its help, between its title and its key legend.
_ROWS, _COLUMNS = slice(3, 20), slice(1, 56)
_PATIENCE = 120
_QUIET = 0.15


def _words(lines):
    return " ".join(" ".join(lines).split())


class Screen:
    """What a terminal on the machine's serial port shows, from now on."""

    def __init__(self, vm):
        self.vm = vm
        self._screen = pyte.Screen(80, 25)
        self._stream = pyte.Stream(self._screen)
        self._fed = len(vm.raw)

    def _feed(self):
        """Take in new output, and tell whether there was any."""
        data = bytes(self.vm.raw[self._fed :])
        self._fed += len(data)
        # pyte does not know the PC-ANSI sequence that sets the mode.
        self._stream.feed(data.decode("cp437").replace("=3h", "m"))
        return bool(data)

    def __str__(self):
        return "\n".join(self._screen.display)

    @property
    def text(self):
        """The whole screen's words, without boxes."""
        return _words([re.sub(r"[^ -~]", " ", str(self))])

    @property
    def form(self):
        """The words of the form's statements, with wrapped lines joined."""
        return _words(line[_COLUMNS] for line in self._screen.display[_ROWS])

    @property
    def help(self):
        """The words right of the form."""
        return _words(line[_COLUMNS.stop :] for line in self._screen.display[_ROWS])

    @property
    def popup(self):
        """The words in the box over the form."""
        return _words(found[1] for line in self._screen.display[_ROWS] if (found := re.search("│(.*)│", line)))

    def _highlighted_row(self):
        columns = range(3, _COLUMNS.stop)
        rows = range(_ROWS.start, _ROWS.stop)
        return next((row for row in rows if any(self._screen.buffer[row][x].bg == "black" for x in columns)), None)

    @property
    def selected(self):
        """The words of the highlighted statement's first line, with its prompt."""
        row = self._highlighted_row()
        return "" if row is None else _words([self._screen.display[row][3 : _COLUMNS.stop]])

    def until(self, condition, what, *, settle=True):
        """Wait until the condition holds and, with `settle`, drawing has paused."""
        deadline = time.monotonic() + _PATIENCE
        while (self._feed() and settle) or not condition():
            assert not re.search(CRASH, self.vm.output), self.vm.output[-2000:]
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self}"
            time.sleep(_QUIET if settle else 0.02)

    def wait(self, words):
        """Wait for words in the form, in a popup or on one line of the screen."""
        self.until(lambda: any(words in part for part in (self.form, self.popup, self.text)), repr(words))

    def _step(self):
        before = len(self.vm.raw)
        self.vm.send(DOWN)
        self.until(lambda: self._fed > before, "the highlight to move")

    def move_to(self, words):
        """Move down to the statement that starts with these words. The highlight wraps round."""
        self.until(lambda: self.selected, "a highlight")
        assert any(self.selected.startswith(words) for _ in self.statements()), f"{words!r} is not in:\n{self}"

    def statements(self):
        """Move down until the form comes round again, and yield at each stop."""
        views = []
        while (view := (self.form, self._highlighted_row())) not in views:
            views.append(view)
            yield
            self._step()

    def scroll(self):
        """The words of every view of the form."""
        return " | ".join(self.form for _ in self.statements())

    def choose(self, words, then):
        """Press Enter on a statement, and wait for what follows."""
        self.move_to(words)
        self.press(ENTER, then)

    def press(self, keys, then):
        """Type, and wait for what follows."""
        self.vm.send(keys)
        self.wait(then)
