"""Finding the project that holds a folder, and reading its settings and checks."""

import os
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.gate.configuration import is_project
from pytest_tool_surface.gate.detect import detect
from pytest_tool_surface.gate.environment import check_environment
from pytest_tool_surface.gate.model import DEFAULT_TIMEOUT_MS, Check, Setup
from pytest_tool_surface.gate.worktrees import top_folder
from pytest_tool_surface.system.paths import SETTINGS_FILE, expand_user

# Each value is converted, because JSON Schema accepts 500.0 as an integer.
_FIELDS: dict[str, tuple[str, Any]] = {
    "enabled": ("enabled", bool),
    "maxReruns": ("max_reruns", int),
    "outputChars": ("output_chars", int),
    "includeSubagents": ("include_subagents", bool),
    "stopOnFirstFailure": ("stop_on_first_failure", bool),
}


def find_root(folder: Path) -> Path:
    """The nearest folder with settings, or else with a project, within the user's repository.

    Settings name commands to run, and anyone may have left a file further up, such as in /tmp.
    """
    folder = folder.resolve()
    if not folder.is_dir():
        raise InvalidInputError("MISSING_FOLDER", "the working folder does not exist")
    ancestors = [folder, *folder.parents]
    top = top_folder(folder)
    if top is None or (top / ".git").stat().st_uid != folder.stat().st_uid:
        return folder
    ancestors = ancestors[: ancestors.index(top) + 1]
    configured = (place for place in ancestors if (place / SETTINGS_FILE).exists())
    return next(configured, None) or next(filter(is_project, ancestors))


def read_setup(root: Path, settings_file: Path | None = None) -> Setup:
    """Raises `InvalidInputError` for settings that cannot be used."""
    path = (settings_file or root / SETTINGS_FILE).absolute()
    if not (settings_file or os.path.lexists(path)):
        return _setup(root, path, {})
    from pytest_tool_surface.system.settings import read_settings

    return _setup(root, path, read_settings(path, "gate"))


def read_setup_or_defaults(root: Path, settings_file: Path | None = None) -> Setup:
    """A mistake in the settings must not switch the gate off."""
    try:
        return read_setup(root, settings_file)
    except InvalidInputError as error:
        setup = _setup(root, (settings_file or root / SETTINGS_FILE).absolute(), {})
        names = ", ".join(check.name for check in setup.checks) or "none"
        problem = f"{error}\nUntil that is fixed, the gate runs the checks it detects: {names}."
        return setup._replace(problems=(problem, *setup.problems))


def _setup(root: Path, path: Path, settings: dict[str, Any]) -> Setup:
    cwd = (root / expand_user(settings.get("cwd", ""))).resolve()
    if not cwd.is_dir():
        raise InvalidInputError("INVALID_CONFIG", f"{path.name}: cwd is not an existing folder")
    found: list[Check | str] = [
        Check(entry["name"].strip(), entry["command"], entry.get("timeoutMs", DEFAULT_TIMEOUT_MS))
        for entry in settings.get("checks", ())
    ]
    if not found and settings.get("autoDetect", True):
        found += detect(cwd, root, check_environment(root, cwd)["PATH"])
    return Setup(
        str(root),
        str(path),
        str(cwd),
        checks=tuple(check for check in found if isinstance(check, Check)),
        problems=tuple(problem for problem in found if isinstance(problem, str)),
        **{field: kind(settings[key]) for key, (field, kind) in _FIELDS.items() if key in settings},
    )
