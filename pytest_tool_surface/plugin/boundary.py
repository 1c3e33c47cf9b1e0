"""How the plugin calls the engine: an exception loses its text, its frames and its causes."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pytest

from pytest_tool_surface.core.errors import as_ours
from pytest_tool_surface.plugin import compat

_T = TypeVar("_T")


def sanitized(work: Callable[[], _T]) -> _T:
    """Run `work`. What it raises becomes an error that is safe whatever pytest is asked to show."""
    failure: BaseException
    try:
        return work()
    except Exception as error:
        error.__context__ = error.__cause__ = None
        failure = as_ours(error).with_traceback(None)
    except KeyboardInterrupt:
        failure = KeyboardInterrupt()
    raise failure  # Outside the handlers, so that it has no context.


def message_only(excinfo: pytest.ExceptionInfo[BaseException], path: Path) -> Any:
    """The message alone: no frames, no locals, and no class name ahead of the categories."""
    shown = excinfo.getrepr(style="value", chain=False)
    compat.set_crash_line(shown, str(path), str(excinfo.value))
    return shown


@contextmanager
def gc_paused() -> Iterator[None]:
    """For work that runs none of the user's code. Parsed JSON has no cycles, and searching it for
    them takes a sixth of a large run. The engine never does this, since it runs in services too."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
