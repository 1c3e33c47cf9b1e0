"""The boundary at which an exception loses its text, its frames and its causes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pytest

from pytest_tool_surface.core.errors import SurfaceError, describe_foreign

_T = TypeVar("_T")


def attempt(work: Callable[[], _T]) -> _T | SurfaceError:
    """What `work` returns, or an error that is safe to raise whatever pytest is asked to show."""
    try:
        return work()
    except SurfaceError as error:
        error.__traceback__ = error.__context__ = error.__cause__ = None
        return error
    except Exception as error:
        return SurfaceError("INTERNAL_ERROR", f"{describe_foreign(error)}; please report it")
    except KeyboardInterrupt:
        pass
    raise KeyboardInterrupt


def message_only(excinfo: pytest.ExceptionInfo[BaseException], path: Path) -> Any:
    """The message alone: no frames, no locals, and no class name ahead of the categories."""
    shown: Any = excinfo.getrepr(style="value", chain=False)
    shown.reprcrash.path, shown.reprcrash.lineno = str(path), 1
    shown.reprcrash.message = str(excinfo.value)
    return shown
