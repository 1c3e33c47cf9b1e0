"""The pytest session that `check` and `approve` run."""

import argparse
import os
from collections.abc import Generator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from pytest_tool_surface.core.errors import usage_error
from pytest_tool_surface.system.surface_files import find_surface_files

_OPTIONS = (
    *("-p", "pytest_tool_surface.plugin", "-p", "pytest_tool_surface.plugin.command"),
    "--assert=plain",  # Our package is imported already, so pytest would warn that it is too late.
    *("--verbosity=-1", "-rN"),
)
_EXIT_CODES: dict[int, int] = {pytest.ExitCode.OK: 0, pytest.ExitCode.TESTS_FAILED: 1}


class _Startup:
    """Notes whether pytest could load the project's configuration and conftest.py."""

    succeeded = False

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, pytest.Config, pytest.Config]:
        config = yield
        self.succeeded = True
        return config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a plan, a lock file, a folder or FILE::SURFACE; default: the whole repository",
    )
    add("--explain", action="store_true", help="show what changed, with tool text")
    add("--html", metavar="FILE", help="write what changed as one offline page")
    add("--junitxml", metavar="FILE", help="write one JUnit test case for each surface")
    add("--artifact-dir", metavar="DIR", help="write the run's report into this folder")
    add("--revision", metavar="REV", help="the revision that stored evidence must be of")
    add("--now", action="store_true", help="judge a version 1 lock file's freshness by the clock")


def run(arguments: argparse.Namespace, options: Sequence[str]) -> int:
    shared = {
        "--surface-explain": arguments.explain,
        "--surface-html": arguments.html,
        "--junitxml": arguments.junitxml,
        "--surface-artifact-dir": arguments.artifact_dir,
        "--surface-revision": arguments.revision,
        "--surface-now": arguments.now,
    }
    given = [
        name if value is True else f"{name}={value}"
        for name, value in shared.items()
        if value not in (None, False)
    ]
    targets, startup = _targets(arguments.paths), _Startup()
    with TemporaryDirectory(prefix="tool-surface-", ignore_cleanup_errors=True) as cache:
        words = [*_OPTIONS, f"--override-ini=cache_dir={cache}", *options, *given, *targets]
        code = pytest.main(words, [startup])
    if not startup.succeeded:
        raise usage_error(
            "pytest could not load this project's configuration; if that needs the project's "
            "packages, install pytest-tool-surface beside them and run tool-surface from there"
        )
    return _EXIT_CODES.get(code, 2)


def _targets(arguments: Sequence[str]) -> list[str]:
    """Each file by name, which overrides testpaths and whatever makes pytest ignore a file."""
    whole = [argument for argument in arguments if "::" not in argument]
    files = find_surface_files(whole) if whole or not arguments else []
    targets = list(map(_relative, files))
    for name, _, surface_id in (argument.partition("::") for argument in arguments):
        if name not in whole:
            targets += (f"{_relative(path)}::{surface_id}" for path in find_surface_files([name]))
    return targets


def _relative(path: Path) -> str:
    """pytest would read a "[" in a folder above as parameters, and a first "-" as an option."""
    return f"{os.curdir}{os.sep}{os.path.relpath(path)}"
