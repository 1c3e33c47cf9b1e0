"""`NAME.trajectory.yaml` as tests: one for each log. No output holds any reasoning."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.monitor.trajectory import judge, read_trajectory
from pytest_tool_surface.plugin.guard import attempt, message_only


class TrajectoryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        trajectory = attempt(partial(read_trajectory, self.path, self.config.rootpath))
        if isinstance(trajectory, SurfaceError):
            # An item, because a collection error would stop the rest of the suite.
            yield TrajectoryItem.from_parent(self, name="trajectory", verdict=lambda: trajectory)
            return
        for name in trajectory.logs:
            verdict = partial(attempt, partial(judge, trajectory, name))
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
        return message_only(excinfo, self.path)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"[trajectory] {self.name}"
