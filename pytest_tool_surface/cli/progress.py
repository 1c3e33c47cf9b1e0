"""One line of progress, for a person at a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_INTERVAL_SECONDS = 0.25
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A function that shows its text on stderr. Quick work and pipes show nothing."""
    due, shown = time.monotonic() + _INTERVAL_SECONDS, False

    def show(text: str) -> None:
        nonlocal due, shown
        if time.monotonic() >= due and sys.stderr.isatty():
            print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
            due, shown = time.monotonic() + _INTERVAL_SECONDS, True

    try:
        yield show
    finally:
        if shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
