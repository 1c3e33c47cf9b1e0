"""`tool-surface.yaml`, which the gate and the monitor share."""

from pathlib import Path
from typing import Any

from pytest_tool_surface.core.formats.validation import suggest
from pytest_tool_surface.core.formats.yamltext import parse_yaml
from pytest_tool_surface.system.files import read_file

_SECTIONS = ["gate", "monitor"]


def read_settings(path: Path, section: str) -> dict[str, Any]:
    """What the file says under `section`, valid by the shipped schema of that name."""
    document = parse_yaml(read_file(path, path.name), "INVALID_CONFIG", path.name)
    if not isinstance(document.value, dict):
        raise document.error((), "must be a mapping with the keys gate and monitor")
    for key in document.value.keys() - _SECTIONS:
        raise document.error((key,), f"unknown key; {suggest(key, _SECTIONS)}")
    if document.value.get(section) is None:
        return {}
    document.validate(section, section)
    return dict(document.value[section])
