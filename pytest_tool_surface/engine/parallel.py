"""Capturing several of a session's programs at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from pytest_tool_surface.engine.results import Capture
from pytest_tool_surface.engine.session import Session
from pytest_tool_surface.system.process import Cancellation


class Captures(NamedTuple):
    first: Capture
    second: Capture | None = None


def capture_together(
    session: Session,
    surface_ids: Sequence[str],
    twice: Callable[[str], bool] = lambda _: False,
    progress: Callable[[int, int], None] = lambda _, __: None,
) -> dict[str, Captures]:
    """Run the sources `session.jobs` at a time. One surface's two captures never overlap."""

    def capture(surface_id: str) -> Captures:
        first = session.observe(surface_id)
        return Captures(
            first, session.observe_again(surface_id, first) if twice(surface_id) else None
        )

    programs = Cancellation()
    pool = ThreadPoolExecutor(session.jobs, "tool-surface", programs.adopt_thread)
    try:
        futures = {surface_id: pool.submit(capture, surface_id) for surface_id in surface_ids}
        for done, _ in enumerate(as_completed(futures.values()), 1):
            progress(done, len(futures))
    finally:
        # After Ctrl-C: start nothing more, end what is running, and wait until it has gone.
        pool.shutdown(wait=False, cancel_futures=True)
        programs.cancel()
        pool.shutdown()
    return {surface_id: future.result() for surface_id, future in futures.items()}
