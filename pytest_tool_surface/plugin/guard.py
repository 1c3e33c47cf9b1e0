"""The boundary at which an exception loses its text, its frames and its causes."""

from collections.abc import Callable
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
