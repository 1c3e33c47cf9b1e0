"""`--surface-require`: a lock file that pytest never looked at must not pass in silence."""

import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.reporter import REPORTER, Reporter
from pytest_tool_surface.system.agent_run import are_files_listed
from pytest_tool_surface.system.git import SURFACE_ENDINGS, surface_files

_WORKER_OUTPUT = "tool_surface_required"
_SELECTING = re.compile(
    r"-[km].*|--(deselect(=.*)?|lf|last-failed|(sw|stepwise)(-\w+)?)", re.DOTALL
)


class Required:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._uncollected: list[str] = []
        self._all_ignored = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, Any, Any]:
        """This sees the items before any are deselected, as for one shard of a suite."""
        paths = {item.path for item in items if item.get_closest_marker("tool_surface")}
        # Naming a file overrides `--ignore`, which a program that lists every file does not intend.
        if are_files_listed():
            ignored = {path for path in paths if _is_ignored(session, path)}
            items[:] = [item for item in items if item.path not in ignored]
            self._all_ignored = bool(paths) and ignored == paths
        collected = set(map(_manifest_of, paths))
        missed = [path for path in self._tracked_files() if _manifest_of(path) not in collected]
        excused = {_manifest_of(path) for path in missed if _is_ignored(session, path)}
        reported = {_manifest_of(path): str(path) for path in reversed(missed)}
        self._uncollected = sorted(path for key, path in reported.items() if key not in excused)
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_WORKER_OUTPUT] = self._uncollected, self._all_ignored
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if found := getattr(node, "workeroutput", {}).get(_WORKER_OUTPUT):
            self._uncollected, self._all_ignored = found

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        reporter = self._config.stash.get(REPORTER, None)
        if reporter and reporter.runs_tests and not self._all_ignored:
            self._report(session, reporter)
        yield
        if self._all_ignored and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def _report(self, session: pytest.Session, reporter: Reporter) -> None:
        for path in map(Path, self._uncollected):
            reporter.add_unusable(path.with_suffix(".json"), "NOT_COLLECTED")
            reporter.fail(
                session,
                f"{reporter.shown(path)} was not collected by pytest; add it to "
                "testpaths or move it there, or leave it out with --ignore",
            )
        outcomes = [row["outcome"] for row in reporter.rows]
        if skipped := outcomes.count("skipped"):
            reporter.fail(
                session,
                f"{skipped} of the surfaces were skipped, and --surface-require needs "
                "them all; remove the skip mark",
            )
        elif not self._uncollected and not {"conformant", "approved", "drift", "fault"} & set(
            outcomes
        ):
            reporter.fail(
                session,
                "no surface was checked; check that a lock file is in testpaths and is selected",
            )

    def _tracked_files(self) -> list[Path]:
        """Those in the folders that the run is about, unless it selects tests in another way."""
        config, start = self._config, self._config.invocation_params.dir
        typed = list(map(str, config.invocation_params.args))
        if any(map(_SELECTING.fullmatch, typed)):
            return []
        # Paths in addopts hide a lock just as testpaths does.
        named = [argument for argument in config.args if argument in typed] or ["."]
        folders = [path.resolve() for name in named if os.path.isdir(path := start / name)]  # noqa: PTH112
        tracked = surface_files(config.rootpath, untracked=False) if folders else []
        if tracked is None:  # As in a container that was built without the repository.
            tracked = [path for folder in folders for path in _files_below(folder)]
        return [path for path in tracked if any(map(path.parent.resolve().is_relative_to, folders))]


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
        folders[:] = sorted(set(folders) - {".git", "node_modules"})
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(SURFACE_ENDINGS))


def _manifest_of(path: Path) -> Path:
    return path.parent.resolve() / path.with_suffix(".json").name


def _is_ignored(session: pytest.Session, path: Path) -> bool:
    """Whether the project leaves it out on purpose, as with `--ignore` or `collect_ignore`."""
    config = session.config
    below_root = [step for step in (path, *path.parents) if config.rootpath in step.parents]
    with compat.without_default_norecursedirs(config):
        return any(
            session.gethookproxy(step.parent).pytest_ignore_collect(
                collection_path=step, config=config
            )
            for step in below_root
        )
