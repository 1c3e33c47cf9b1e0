"""Capturing several of a session's programs at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import NamedTuple

from pytest_tool_surface.engine.results import Capture
from pytest_tool_surface.engine.session import Session
from pytest_tool_surface.system.process import Cancellation

_MOST_WAITING = 7


class _Turns:
    """A limited number of turns, which a thread may give up before its work has ended."""

    def __init__(self, count: int) -> None:
        self.overlapped = self.are_over = False
        self._free = threading.Semaphore(count)
        self._holders: set[int] = set()

    @contextmanager
    def taking(self) -> Iterator[None]:
        self._free.acquire()
        self._holders.add(threading.get_ident())
        try:
            if self.are_over:
                raise CancelledError
            yield
        finally:
            self._release()

    def give_up(self) -> None:
        self.overlapped = True
        self._release()

    def _release(self) -> None:
        if threading.get_ident() in self._holders:
            self._holders.remove(threading.get_ident())
            self._free.release()


class Captures(NamedTuple):
    first: Capture
    second: Capture | None = None


def capture_together(
    session: Session,
    surface_ids: Sequence[str],
    twice: Callable[[str], bool] = lambda _: False,
    progress: Callable[[int, int], None] = lambda _, __: None,
) -> dict[str, Captures]:
    """Run the sources `session.jobs` at a time, not counting those that only wait for late tools.

    One surface's two captures never overlap.
    """
    turns = _Turns(session.jobs)
    session.on_idle = turns.give_up if session.overlaps_waits else lambda: None

    def capture(surface_id: str) -> Captures:
        with turns.taking():
            first = session.observe(surface_id)
        if not twice(surface_id):
            return Captures(first)
        with turns.taking():
            return Captures(first, session.observe_again(surface_id, first))

    programs = Cancellation()
    threads = session.jobs + (_MOST_WAITING if session.overlaps_waits else 0)
    pool = ThreadPoolExecutor(threads, "tool-surface", programs.adopt_thread)
    try:
        futures = {surface_id: pool.submit(capture, surface_id) for surface_id in surface_ids}
        for done, _ in enumerate(as_completed(futures.values()), 1):
            progress(done, len(futures))
    finally:
        # After Ctrl-C: start nothing more, end what is running, and wait until it has gone.
        pool.shutdown(wait=False, cancel_futures=True)
        turns.are_over = True
        programs.cancel()
        pool.shutdown()
        turns.are_over = False
    captures = {surface_id: future.result() for surface_id, future in futures.items()}
    if session.jobs == 1 and turns.overlapped:  # A waiting server may have held a port or a file.
        for surface_id, (first, second) in captures.items():
            if first.error or (second and second.error):
                captures[surface_id] = capture(surface_id)
    return captures
