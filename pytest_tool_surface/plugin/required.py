"""`--surface-require`: a surface that pytest never looked at must not pass in silence."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.reporter import REPORTER, Reporter
from pytest_tool_surface.system.agent_run import are_files_listed
from pytest_tool_surface.system.paths import is_folder
from pytest_tool_surface.system.surface_files import (
    lock_file_of,
    one_for_each_lock,
    surface_files,
    walk,
)

_WORKER_OUTPUT = "tool_surface_required"
_SELECTING = (
    "keyword",
    "markexpr",
    "deselect",
    "lf",
    "stepwise",
    "stepwise_skip",
    "stepwise_reset",
)

SurfaceIds = dict[str, list[str]]  # By the lock file's path.


@dataclass
class _Omissions:
    """Plain data, which an xdist worker can send to its controller."""

    uncollected: list[str] = field(default_factory=list)
    by_addopts: SurfaceIds = field(default_factory=dict)
    on_purpose: SurfaceIds = field(default_factory=dict)  # No ids stand for the whole file.
    all_ignored: bool = False


class Required:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._typed = compat.typed_options(config)
        self._collected: list[pytest.Item] = []
        self._omitted = _Omissions()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, Any, Any]:
        """This sees the items before any are deselected, as for one shard of a suite."""
        paths = {item.path for item in _surfaces(items)}
        # Naming a file overrides `--ignore`, which a program that lists every file does not intend.
        if are_files_listed():
            ignored = {path for path in paths if self._is_ignored(session, path)}
            items[:] = [item for item in items if item.path not in ignored]
            self._omitted.all_ignored = bool(paths) and ignored == paths
            self._omitted.on_purpose = {str(path.with_suffix(".json")): [] for path in ignored}
        self._collected = _surfaces(items)
        tracked, collected = self._tracked_files(), set(map(lock_file_of, paths))
        missed = [path for path in tracked if lock_file_of(path) not in collected]
        selects = any(getattr(self._typed, name, None) for name in _SELECTING)
        excused = {lock_file_of(p) for p in missed if self._is_ignored(session, p, selects)}
        for lock_file, path in sorted(one_for_each_lock(missed).items()):
            if lock_file in excused:
                self._omitted.on_purpose[str(path.with_suffix(".json"))] = []
            else:
                self._omitted.uncollected.append(str(path))
        return (yield)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        real = cache(lock_file_of)
        kept = {(real(item.path), item.name) for item in _surfaces(session.items)}
        dropped = [item for item in self._collected if (real(item.path), item.name) not in kept]
        by_addopts = compat.deselected_by(self._config, self._preset_selection(), dropped)
        self._omitted.by_addopts = _ids(by_addopts)
        all_ids = _ids(self._collected)
        for path, ids in _ids(set(dropped) - by_addopts).items():
            self._omitted.on_purpose[path] = [] if ids == all_ids[path] else ids
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_WORKER_OUTPUT] = asdict(self._omitted)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if found := getattr(node, "workeroutput", {}).get(_WORKER_OUTPUT):
            self._omitted = _Omissions(**found)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        reporter, all_ignored = self._config.stash.get(REPORTER, None), self._omitted.all_ignored
        if reporter and reporter.runs_tests:
            reporter.left_out = self._omitted.on_purpose
            if not all_ignored:
                self._report(session, reporter)
        elif reporter and not any(getattr(self._typed, name) for name in compat.DRY_RUN_OPTIONS):
            reporter.fail(session, "no surface was checked, because addopts lets no test run")
        yield
        if all_ignored and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def _report(self, session: pytest.Session, reporter: Reporter) -> None:
        omitted = self._omitted
        for path in map(Path, omitted.uncollected):
            reporter.add_unusable(path.with_suffix(".json"), "NOT_COLLECTED")
            reporter.fail(
                session,
                f"{reporter.shown(path)} was not collected by pytest; add it to testpaths or move "
                "it there, take it out of addopts, or leave it out with collect_ignore",
            )
        for name, ids in omitted.by_addopts.items():
            reporter.add_unchecked(Path(name), ids)
            reporter.fail(
                session,
                f"{reporter.shown(Path(name))}::{', '.join(ids)} was deselected by addopts or "
                "PYTEST_ADDOPTS; remove that -k, -m or --deselect, or type it on the command line",
            )
        outcomes = [row["outcome"] for row in reporter.rows]
        checked = {"conformant", "approved", "drift", "fault"}.intersection(outcomes)
        if skipped := outcomes.count("skipped"):
            reporter.fail(
                session,
                f"{skipped} of the surfaces were skipped, and --surface-require needs "
                "them all; remove the skip mark",
            )
        elif not (checked or omitted.uncollected or omitted.by_addopts):
            advice = "check that a lock file is in testpaths and is selected"
            if reporter.has_unusable:
                advice = "correct the unusable files"
            reporter.fail(session, f"no surface was checked; {advice}")

    def _preset_selection(self) -> dict[str, object]:
        """A typed -k or -m replaces the one in addopts, and a typed --deselect adds to it."""
        given, typed = self._config.option, self._typed
        return {
            "keyword": "" if typed.keyword else given.keyword,
            "markexpr": "" if typed.markexpr else given.markexpr,
            "deselect": list(set(given.deselect or ()) - set(typed.deselect or ())),
        }

    def _tracked_files(self) -> list[Path]:
        """Those in the folders that the run is about."""
        config, start = self._config, self._config.invocation_params.dir
        typed = list(map(str, config.invocation_params.args))
        # Paths in addopts hide a lock just as testpaths does.
        named = [argument for argument in config.args if argument in typed] or ["."]
        folders = [path.resolve() for name in named if is_folder(path := start / name)]
        tracked = surface_files(config.rootpath, untracked=False) if folders else []
        if tracked is None:  # As in a container that was built without the repository.
            tracked = [path for folder in folders for path in walk(folder)]
        return [path for path in tracked if any(map(path.parent.resolve().is_relative_to, folders))]

    def _is_ignored(self, session: pytest.Session, path: Path, selects: bool = False) -> bool:
        """Whether the project leaves it out on purpose, as with `collect_ignore`.

        addopts may ignore a folder. If it ignores the file itself, that is a selection like `-k`.
        A run that `selects` tests on the command line need not reach beyond testpaths.
        """
        config = self._config

        def is_ignored(step: Path) -> bool:
            hook = session.gethookproxy(step.parent)
            return bool(hook.pytest_ignore_collect(collection_path=step, config=config))

        with compat.without_default_norecursedirs(config), pytest.MonkeyPatch.context() as patch:
            if any(is_ignored(up) for up in path.parents if config.rootpath in up.parents):
                return True
            if not is_ignored(path):
                return selects
            for name in ("ignore", "ignore_glob"):
                patch.setattr(config.option, name, getattr(self._typed, name))
            return is_ignored(path)


def _surfaces(items: list[pytest.Item]) -> list[pytest.Item]:
    return [item for item in items if item.get_closest_marker("tool_surface")]


def _ids(items: Iterable[pytest.Item]) -> SurfaceIds:
    found = defaultdict[str, set[str]](set)
    for item in items:
        found[str(item.path.with_suffix(".json"))].add(item.name)
    return {path: sorted(ids) for path, ids in sorted(found.items())}
