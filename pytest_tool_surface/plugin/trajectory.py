"""`NAME.trajectory.yaml` as tests: one for each log. No output holds any reasoning."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.monitor.trajectory import judge, read_trajectory
from pytest_tool_surface.plugin.boundary import message_only, sanitized


class TrajectoryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        read = partial(read_trajectory, self.path, self.config.rootpath)
        try:
            trajectory = sanitized(read)
        except SurfaceError:
            # An item, because a collection error would stop the rest of the suite.
            yield TrajectoryItem.from_parent(self, name="trajectory", verdict=read)
            return
        for name in trajectory.logs:
            verdict = partial(judge, trajectory, name)
            yield TrajectoryItem.from_parent(self, name=name, verdict=verdict)


class TrajectoryItem(pytest.Item):
    def __init__(self, *, verdict: Callable[[], object], **node: Any) -> None:
        super().__init__(**node)
        self._verdict = verdict

    def runtest(self) -> None:
        if verdict := sanitized(self._verdict):
            pytest.skip(f"{self.name}: {verdict}")  # The summary of skips names no test.

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return message_only(excinfo, self.path)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"[trajectory] {self.name}"
