"""The pytest plugin. This module is all that a suite with no lock file pays for."""

import os
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_tool_surface.plugin.reporter import REPORTER, Reporter

if TYPE_CHECKING:
    from pytest_tool_surface.sources.agent.in_process import StandInModel

_SURFACE_FILES = (".surface.json", ".surface.yaml", ".surface.yml")
_TRAJECTORY_FILES = (".trajectory.yaml", ".trajectory.yml")
_APPROVAL_OPTIONS = (
    "surface_approve",
    "surface_approve_only",
    "surface_approve_tool",
    "surface_review",
)
_REVIEW_OPTIONS = ("surface_explain", "surface_html", *_APPROVAL_OPTIONS)


class _PlainFinder:
    """Imports the rest of our package without pytest's assertion rewriting.

    pytest rewrites every module of a plugin's distribution, and cannot use the installed bytecode
    for that. In a fresh CI job, the rewriting takes longer than checking the surfaces.
    """

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_tool_surface.") else None


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("tool-surface", "tool surfaces (*.surface.json)").addoption
    folder = "where the run's report goes (default: tool-surface-reports)"
    add("--surface-artifact-dir", metavar="DIR", help=folder)
    parser.addini("surface_artifact_dir", folder)
    for name, meaning in (
        ("require", "fail the run if a surface is skipped or not collected, or if there is none"),
        ("now", "judge a version 1 lock file's freshness by the clock"),
    ):
        add(f"--surface-{name}", action="store_true", help=meaning)
        parser.addini(f"surface_{name}", meaning, type="bool", default=False)
    add("--surface-revision", metavar="REV", help="the revision that the evidence must be of")
    add("--surface-explain", action="store_true", help="show what changed, on the terminal only")
    parser.addini(
        "surface_explain",
        "always show what changed, tool text included",
        type="bool",
        default=False,
    )
    add("--surface-review", action="store_true", help="accept or skip each change, on a terminal")
    add("--surface-html", metavar="FILE", help="write what changed as one offline page")
    add("--surface-approve", action="store_true", help="write the selected surfaces into the lock")
    add(
        "--surface-approve-only",
        metavar="CATEGORY,...",
        help="the same, for surfaces with no drift outside these categories or impacts",
    )
    add(
        "--surface-approve-tool",
        metavar="GLOB",
        action="append",
        help="write only the changes to these tools into the lock",
    )


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if _is_review(config):
        _check_review_options(config)
    # A review sees every surface at once, so this runs before xdist reads its options.
    if _is_review(config) and hasattr(config.option, "numprocesses"):
        config.option.numprocesses = 0
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    if _PlainFinder not in sys.meta_path:
        sys.meta_path.insert(0, _PlainFinder)
        config.add_cleanup(lambda: sys.meta_path.remove(_PlainFinder))
    config.addinivalue_line("markers", "tool_surface: a surface of a *.surface.json lock file")
    if config.getoption("surface_revision") == "":  # An unset variable must not switch it off.
        raise pytest.UsageError("--surface-revision is empty; give the revision")
    if not hasattr(config, "workerinput"):
        config.stash[REPORTER] = Reporter(config)
        config.pluginmanager.register(config.stash[REPORTER])
    if config.getoption("surface_require") or config.getini("surface_require"):
        from pytest_tool_surface.plugin.required import Required

        config.pluginmanager.register(Required(config))
    if _is_review(config) or config.getini("surface_explain"):
        from pytest_tool_surface.plugin.setup import run_of

        run_of(config)


@pytest.fixture
def stand_in_model() -> Iterator["StandInModel"]:
    """Answers this process's model clients, and records their requests."""
    from pytest_tool_surface.plugin.stand_in import redirect_clients

    with redirect_clients() as model:
        yield model


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name.endswith(_SURFACE_FILES):
        from pytest_tool_surface.plugin.files import collector_for

        return collector_for(file_path, parent)
    if file_path.name.endswith(_TRAJECTORY_FILES):
        from pytest_tool_surface.plugin.trajectory import TrajectoryFile

        return TrajectoryFile.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """pytest skips a broken link, so a lock in a missing submodule would be no failure."""
    report = yield
    if isinstance(collector, pytest.Directory) and report.passed:
        for path in _broken_links(collector.path):
            if not collector.ihook.pytest_ignore_collect(
                collection_path=path, config=collector.config
            ):
                report.result += filter(None, [pytest_collect_file(path, collector)])
    return report


def _broken_links(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [
            folder / name
            for name in sorted(os.listdir(folder))  # noqa: PTH208 (no Path for every other file)
            if name.endswith(_SURFACE_FILES + _TRAJECTORY_FILES)
            and not name.startswith(".#")  # How Emacs marks a file that it has open.
            and not (folder / name).exists()
        ]
    return []


def _check_review_options(config: pytest.Config) -> None:
    from pytest_tool_surface.system.agent_run import is_for_agent

    typed = {str(word).partition("=")[0] for word in config.invocation_params.args}
    preset = " ".join([*config.getini("addopts"), os.environ.get("PYTEST_ADDOPTS", "")])
    typed_only = typed - set(re.findall(r"--surface-[a-z-]+", preset))
    for name in _REVIEW_OPTIONS:
        option = f"--{name.replace('_', '-')}"
        if config.getoption(name) in (None, False):
            continue
        if option not in typed and is_for_agent():
            setattr(config.option, name, None)  # It would approve an agent's edit, or show it text.
        elif name in _APPROVAL_OPTIONS and option not in typed_only:
            raise pytest.UsageError(
                f"{option} is set in addopts or PYTEST_ADDOPTS, where it would approve every "
                "change; remove it there, and type it on the command line when you approve"
            )
        elif name in _APPROVAL_OPTIONS and "--surface-require" in typed:
            raise pytest.UsageError(
                f"{option} accepts drift, so it cannot be part of a run with --surface-require; "
                "approve in a separate run"
            )


def _is_review(config: pytest.Config) -> bool:
    return any(config.getoption(name) not in (None, False) for name in _REVIEW_OPTIONS)
