"""The boundary at which an exception loses its text, its frames and its causes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pytest

from pytest_tool_surface.core.errors import SurfaceError, as_ours

_T = TypeVar("_T")


def attempt(work: Callable[[], _T]) -> _T | SurfaceError:
    """What `work` returns, or an error that is safe to raise whatever pytest is asked to show."""
    try:
        return work()
    except Exception as error:
        error.__context__ = error.__cause__ = None
        return as_ours(error).with_traceback(None)
    except KeyboardInterrupt:
        pass
    raise KeyboardInterrupt


def message_only(excinfo: pytest.ExceptionInfo[BaseException], path: Path) -> Any:
    """The message alone: no frames, no locals, and no class name ahead of the categories."""
    shown: Any = excinfo.getrepr(style="value", chain=False)
    shown.reprcrash.path, shown.reprcrash.lineno = str(path), 1
    shown.reprcrash.message = str(excinfo.value)
    return shown
