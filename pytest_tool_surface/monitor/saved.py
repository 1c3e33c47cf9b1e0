"""The settings that a user changed on the page, kept across restarts of the monitor."""

import hashlib
import json
import os
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.monitor.settings import Settings
from pytest_tool_surface.system.files import read_file, replace_file
from pytest_tool_surface.system.state import state_folder

_WHAT = "the file of saved settings"


def saved_path(settings_file: Path | None) -> Path:
    """Changes are relative to a settings file, so each settings file has its own.

    They are stored outside the project, so that a repository cannot bring its own.
    """
    if settings_file is None:
        return state_folder() / "monitor" / "default.json"
    digest = hashlib.sha256(os.fsencode(settings_file.resolve())).hexdigest()
    return state_folder() / "monitor" / f"{digest[:16]}.json"


def load_changes(path: Path) -> Settings:
    """Raises `InvalidInputError` if the file exists and cannot be read."""
    if not os.path.lexists(path):
        return {}
    changes = parse_json(read_file(path, _WHAT), "INVALID_CONFIG", _WHAT)
    if not isinstance(changes, dict) or not isinstance(changes.get("intervention", {}), dict):
        raise InvalidInputError("INVALID_CONFIG", f"{_WHAT} does not hold settings")
    return changes


def save_changes(path: Path, changes: Settings) -> None:
    replace_file(path, json.dumps(changes, indent=2).encode(), _WHAT, private=True)
