"""The check that runs every lock file and plan of a project, wherever pytest would look."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_tool_surface.gate import tree
from pytest_tool_surface.gate.configuration import is_project, tool_settings
from pytest_tool_surface.gate.environment import own_environment
from pytest_tool_surface.gate.model import Check
from pytest_tool_surface.system.paths import SURFACE_ENDINGS, is_editor_marker
from pytest_tool_surface.system.process import shell_line
from pytest_tool_surface.system.surface_files import one_for_each_lock, surface_files

# --surface-require also makes pytest fail if the project's environment lacks the plugin.
_COMMAND = "python -m pytest -q --surface-require"
_MAX_ARGUMENT_CHARS = 6000  # cmd accepts a line of 8,191.

CHECK = Check("surfaces", f"{_COMMAND} <every lock file and plan>", 600_000, surfaces=True)


def find_surfaces(folder: Path) -> list[Path]:
    """One file for each lock: the lock file, or its plan if there is no lock file yet."""
    paths = surface_files(folder, untracked=True)
    if paths is None or (not paths and tree.is_ignored(folder)):
        paths = _outside_git(folder)
    found = (
        path
        for path in paths
        if not (tree.is_cache(path.relative_to(folder)) or is_editor_marker(path))
    )
    return sorted(one_for_each_lock(found).values())


def surface_commands(folder: Path) -> Iterator[tuple[Path, str]]:
    """The commands of `CHECK`, each with the folder in which it runs.

    They are built when the check runs, because the agent may have added or moved a plan.
    """
    projects: dict[Path, list[str]] = {}
    for path in find_surfaces(folder):
        project = _subproject(path, folder)
        projects.setdefault(project, []).append(f"./{path.relative_to(project).as_posix()}")
    for project, names in projects.items():
        # The surfaces alone cannot reach a coverage threshold that is meant for the whole suite.
        measured = re.search(r"(?m)^[^#;\n]*--cov\b", tool_settings(project, "pytest") or "")
        command, arguments = _COMMAND + (" --no-cov" if measured else ""), ""
        for name in names:
            if len(arguments) > _MAX_ARGUMENT_CHARS:
                yield project, command + arguments
                arguments = ""
            arguments += f" {shell_line([name])}"
        yield project, command + arguments


def _outside_git(folder: Path) -> list[Path]:
    if is_project(folder):
        return [folder / name for name in tree.walk(folder) if name.endswith(SURFACE_ENDINGS)]
    # A session may start in any folder, such as the home folder, which must not be searched.
    patterns = (f"{place}*{ending}" for place in ("", "tests/**/") for ending in SURFACE_ENDINGS)
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _subproject(path: Path, top: Path) -> Path:
    """In a monorepo, the nearest folder with pytest settings or an environment of its own."""
    for folder in path.parents:
        if folder == top or tool_settings(folder, "pytest") is not None or own_environment(folder):
            return folder
    return top
