"""A line of progress on the terminal, which leaves nothing behind."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

# Save the cursor and turn wrapping off; then clear the rest of the line and undo both.
_BEFORE, _AFTER = "\x1b7\x1b[?7l", "\x1b[K\x1b[?7h\x1b8"


class Progress:
    """As a context manager it gives `show`, and erases the line at the end."""

    def __init__(self, is_on_terminal: Callable[[], bool] = lambda: sys.stderr.isatty()) -> None:
        self._is_on_terminal = is_on_terminal
        self._shown = ""

    def __enter__(self) -> Callable[[str], None]:
        return self.show

    def __exit__(self, *_: object) -> None:
        self.show("")

    def show(self, text: str) -> None:
        if text == self._shown or not self._is_on_terminal():
            return
        self._shown = text
        # The terminal is opened by name, because pytest captures the standard streams.
        name = "CONOUT$" if sys.platform == "win32" else os.ctermid()
        with suppress(OSError), os.fdopen(os.open(name, os.O_WRONLY), "wb") as terminal:
            terminal.write(f"{_BEFORE} {text}{_AFTER}".encode(errors="replace"))
