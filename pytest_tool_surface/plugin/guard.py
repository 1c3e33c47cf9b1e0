"""The boundary at which an exception loses its text, its frames and its causes."""

from collections.abc import Callable
from typing import TypeVar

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
