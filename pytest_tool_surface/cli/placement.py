"""Where `init` may put a plan so that plain `pytest` collects it and it can see its fixture."""

import ast
import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pytest_tool_surface.core.errors import usage_error
from pytest_tool_surface.system.paths import absolute


@dataclass
class Settings:
    root: Path
    testpaths: list[str] = field(default_factory=list)
    norecursedirs: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # Patterns of absolute paths.
    measures_coverage: bool = False
    is_configured: bool = False


class _SettingsReadError(Exception):
    """Stops pytest before it imports a conftest.py."""


def place_plan(named: Path, settings: Settings, *, has_folder: bool, fixture: str | None) -> Path:
    """The plan's path. A bare name goes in the first folder of `testpaths`, if there is one.

    If `fixture` is not visible from there, it goes beside the conftest.py that defines it.
    """
    here = Path.cwd()
    # In another folder than its root, pytest collects that folder and disregards `testpaths`.
    from_root = here == settings.root or not absolute(named).is_relative_to(here)
    patterns = [settings.root / pattern for pattern in settings.testpaths] if from_root else []
    starts = [path for pattern in patterns for path in _expand(pattern)]
    starts = starts or [settings.root if from_root else here]
    folders = [path for path in starts if path.is_dir()]
    path = named
    if folders and not has_folder:
        candidates = [folders[0]]
        if fixture and not sees_fixture(folders[0], fixture, settings):
            candidates[:0] = fixture_folders(folders, fixture, settings)
        path = Path(os.path.relpath(candidates[0] / named))
    target = absolute(path)
    if any(target.match(str(pattern)) for pattern in patterns):
        return path
    reasons = [
        _skip_reason(target, folder, settings) for folder in folders if folder in target.parents
    ]
    if None in reasons:
        return path
    if reasons:
        reason = reasons[0]
    else:
        reason = "it is outside testpaths" if patterns else "it is outside this project"
    raise usage_error(
        f"pytest would not collect {path}, because {reason}; choose another folder, or change "
        "pytest's configuration first"
    )


def uses_pytest(settings: Settings) -> bool:
    """Whether the project has a file that pytest reads its settings from, or tests for it."""
    return settings.is_configured or any(
        any(folder.glob(pattern))
        for folder in _collected_folders(settings.root, settings)
        for pattern in ("conftest.py", "test_*.py", "*_test.py")
    )


def sees_fixture(folder: Path, name: str, settings: Settings) -> bool:
    """Whether a conftest.py in or above `folder` has it. A plugin's fixtures are not known."""
    folder = absolute(folder)
    above = (parent for parent in folder.parents if parent.is_relative_to(settings.root))
    return any(_has_fixture(place / "conftest.py", name) for place in (folder, *above))


def fixture_folders(starts: list[Path], name: str, settings: Settings) -> list[Path]:
    """The folders that pytest collects whose conftest.py has the fixture, the outermost first."""
    folders = (folder for start in starts for folder in _collected_folders(start, settings))
    found = [folder for folder in folders if _has_fixture(folder / "conftest.py", name)]
    return sorted(found, key=lambda folder: (len(folder.parts), folder))


def _collected_folders(start: Path, settings: Settings) -> Iterator[Path]:
    for folder, names, _ in os.walk(start):
        parent = Path(folder)
        yield parent
        names[:] = [n for n in names if not _skip_reason(parent / n / "plan", parent, settings)]


def _has_fixture(conftest: Path, name: str) -> bool:
    """The file is only parsed, because importing it could start anything."""
    try:
        module = ast.parse(conftest.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return False
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom):
            if name in (alias.asname or alias.name for alias in node.names):
                return True
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.decorator_list:
            renamed = [
                keyword.value.value
                for decorator in node.decorator_list
                for keyword in getattr(decorator, "keywords", ())
                if keyword.arg == "name" and isinstance(keyword.value, ast.Constant)
            ]
            if name in (renamed or [node.name]):
                return True
    return False


def _skip_reason(target: Path, start: Path, settings: Settings) -> str | None:
    for path in [target, *target.parents[: target.parents.index(start)]]:
        if any(fnmatch(str(path), pattern) for pattern in settings.ignored):
            return "addopts tells it to ignore that path"
        if path == target:
            continue
        if path.name == "__pycache__" or any(
            fnmatch(str(path), f"*/{pattern}") if "/" in pattern else fnmatch(path.name, pattern)
            for pattern in settings.norecursedirs
        ):
            return f"it does not look in folders named {path.name} (see norecursedirs)"
        if (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists():
            return f"{path.name} is a virtual environment"
    return None


def read_settings() -> Settings:
    """Only pytest knows all the files and spellings that its configuration can have."""
    settings = Settings(Path.cwd())

    class Reader:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(
            self, early_config: pytest.Config, args: list[str]
        ) -> Generator[None, None, None]:
            options = early_config.known_args_namespace
            settings.root = early_config.rootpath
            settings.is_configured = early_config.inipath is not None
            settings.testpaths = early_config.getini("testpaths")
            settings.norecursedirs = early_config.getini("norecursedirs")
            ignored = [*(options.ignore or ()), *(options.ignore_glob or ())]
            settings.ignored = [str(absolute(Path(path))) for path in ignored]
            settings.measures_coverage = any(
                argument.partition("=")[0] == "--cov" for argument in args
            )
            raise _SettingsReadError
            yield

    with suppress(_SettingsReadError):
        pytest.main([], plugins=[Reader()])
    return settings


def _expand(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [absolute(pattern)]
    anchor = Path(pattern.anchor)
    return sorted(map(absolute, anchor.glob(str(pattern.relative_to(anchor)))))
