"""`NAME.trajectory.yaml` as tests: one for each log. No output holds any reasoning."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pytest

from pytest_tool_surface.core.errors import DriftError, SurfaceError, describe_foreign
from pytest_tool_surface.monitor.trajectory import judge, read_trajectory

_T = TypeVar("_T")


class TrajectoryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        trajectory = _attempt(partial(read_trajectory, self.path, self.config.rootpath))
        if isinstance(trajectory, SurfaceError):
            # An item, because a collection error would stop the rest of the suite.
            yield TrajectoryItem.from_parent(self, name="trajectory", verdict=lambda: trajectory)
            return
        for name in trajectory.logs:
            verdict = partial(_attempt, partial(judge, trajectory, name))
            yield TrajectoryItem.from_parent(self, name=name, verdict=verdict)


class TrajectoryItem(pytest.Item):
    def __init__(self, *, verdict: Callable[[], SurfaceError | str | None], **node: Any) -> None:
        super().__init__(**node)
        self._verdict = verdict

    def runtest(self) -> None:
        verdict = self._verdict()
        if isinstance(verdict, SurfaceError):
            raise verdict
        if verdict:
            pytest.skip(f"{self.name}: {verdict}")  # The summary of skips names no test.

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return excinfo.getrepr(style="value", chain=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"trajectory {self.name}"


def _attempt(work: Callable[[], _T]) -> _T | SurfaceError:
    """An error comes back as a fresh one, since the frames of the first hold the log's text."""
    try:
        return work()
    except SurfaceError as error:
        kind = DriftError if isinstance(error, DriftError) else SurfaceError
        return kind(error.code, error.message)
    except Exception as error:
        return SurfaceError("INTERNAL_ERROR", f"{describe_foreign(error)}; please report it")
    except KeyboardInterrupt:
        pass
    raise KeyboardInterrupt
