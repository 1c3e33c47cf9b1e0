"""The monitor's settings: the shipped schema's defaults, overridden by the user's."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pytest_tool_surface import schemas
from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.monitor.lexicon import Lexicon
from pytest_tool_surface.system.paths import SETTINGS_FILE
from pytest_tool_surface.system.settings import read_settings

Settings = dict[str, Any]


def find_settings(path: Path | None) -> Path | None:
    """That file, or else the settings file in the working directory, if there is one."""
    if path is None and not Path(SETTINGS_FILE).exists():
        return None
    return (path or Path(SETTINGS_FILE)).absolute()


def read_own(path: Path | None) -> Settings:
    """The user's own settings, without the defaults."""
    found = find_settings(path)
    return read_settings(found, "monitor") if found else {}


def complete(own: Settings) -> Settings:
    """Every setting, with `own` in place of the defaults. Raises `InvalidInputError`."""
    for problem in problems(own, "monitor"):
        raise _invalid(problem.message)
    settings = _fill(schemas.load("monitor"), own)
    if settings["bands"]["spec_max"] > settings["bands"]["react_min"]:
        raise _invalid("bands.spec_max must not be above bands.react_min")
    if settings["threshold"]["baseline_min_samples"] > settings["threshold"]["baseline_window"]:
        raise _invalid("threshold.baseline_min_samples must not be above threshold.baseline_window")
    Lexicon(settings["features"])  # Refuses a broken pattern now, not at the first block.
    return settings


def merge(base: Settings, changes: Settings) -> Settings:
    """Mappings merge; lists and everything else replace."""
    return base | {
        key: merge(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def with_interventions(settings: Settings, enabled: bool) -> Settings:
    return merge(settings, {"intervention": {"enabled": enabled}})


def numeric_limits(schema: dict[str, Any] | None = None, prefix: str = "") -> dict[str, Any]:
    """The bounds of each numeric setting, by its dotted path."""
    limits: dict[str, Any] = {}
    for key, member in (schema or schemas.load("monitor"))["properties"].items():
        if "properties" in member:
            limits |= numeric_limits(member, f"{prefix}{key}.")
        elif "minimum" in member:
            whole = "integer" in member["type"]
            limits[prefix + key] = [member["minimum"], member.get("maximum"), whole]
    return limits


def config_hash(settings: Settings) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _fill(schema: dict[str, Any], own: Settings) -> Settings:
    settings: Settings = {}
    for key, member in schema["properties"].items():
        if "properties" in member:
            settings[key] = _fill(member, own.get(key, {}))
        elif "default" in member:
            value = own.get(key, member["default"])
            # JSON Schema takes 20.0 for an integer, and a slice does not.
            settings[key] = int(value) if member.get("type") == "integer" else value
    return settings


def _invalid(problem: str) -> InvalidInputError:
    return InvalidInputError("INVALID_CONFIG", f"in the monitor's settings, {problem}")
