"""What the items of one process share."""

from collections.abc import Callable
from pathlib import Path

import pytest

from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.engine.discovery import LogCache
from pytest_tool_surface.engine.results import Capture, Decision, Result
from pytest_tool_surface.engine.session import Session, SessionOptions
from pytest_tool_surface.plugin.boundary import sanitized
from pytest_tool_surface.plugin.reporter import SCRATCH
from pytest_tool_surface.system.agent_run import is_for_agent
from pytest_tool_surface.system.progress import Progress


class Run:
    def __init__(self, config: pytest.Config, options: SessionOptions) -> None:
        self.options = options
        self.for_agent = is_for_agent()
        self.sessions: dict[Path, Session] = {}  # By the lock file's path.
        # pytest ends by searching all objects for cycles, which is slow while these are held.
        config.add_cleanup(self.sessions.clear)
        self.unusable: dict[Path, SurfaceError] = {}
        # Review and approval subscribe to these. A plain run keeps no result and no output.
        self.on_result: list[Callable[[Result, Decision | None], None]] = []
        self.on_output: list[Callable[[pytest.Item, str], None]] = []
        # Interactive review replaces this, to ask before it approves.
        self.approve: Callable[[Session, Result, Capture | None], Decision] = Session.approve
        self.progress = Progress(lambda: _is_on_terminal(config))
        # A private folder that xdist's workers share. It may not exist yet.
        scratch = getattr(config, "workerinput", {}).get(SCRATCH)
        self.scratch = Path(scratch) if scratch else None
        self._logs = LogCache(self.scratch, self.progress.show)

    def load(self, manifest: Path) -> Session:
        """Raises `SurfaceError`."""
        if manifest not in self.sessions:
            with self.progress:
                self.sessions[manifest] = sanitized(
                    lambda: Session.load(manifest, self.options, self._logs)
                )
        return self.sessions[manifest]

    def publish(self, result: Result, decision: Decision | None) -> None:
        for subscriber in self.on_result:
            subscriber(result, decision)

    def keep_output(self, item: pytest.Item, text: str) -> None:
        for subscriber in self.on_output if text else ():
            subscriber(item, text)


def _is_on_terminal(config: pytest.Config) -> bool:
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    return bool(reporter and reporter.isatty and reporter.hasmarkup)


RUN = pytest.StashKey[Run]()
