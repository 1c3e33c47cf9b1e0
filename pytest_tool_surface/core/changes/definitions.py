"""Assessing two texts of one tool, each distinct pair once."""

from typing import Any, NamedTuple

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.impact import Assessment, assess
from pytest_tool_surface.core.surface.digests import Hashed
from pytest_tool_surface.core.surface.facets import normalize_required
from pytest_tool_surface.core.surface.normalize import normalize_tool
from pytest_tool_surface.core.surface.observation import Tool

_NORMALIZATIONS = (("dedent",), ("sortLists",), ("dedent", "sortLists"))


class Assessed(NamedTuple):
    assessment: Assessment
    normalized_by: tuple[str, ...] = ()


class Assessor:
    """Many surfaces of one program usually share a change."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, bytes], Assessed] = {}

    def assess(self, old: Hashed | None, new: Hashed | None) -> Assessed:
        key = old.text if old else b"", new.text if new else b""
        if key not in self._known:
            self._known[key] = _assess(old, new)
        return self._known[key]


def _assess(old: Hashed | None, new: Hashed | None) -> Assessed:
    if old is None or new is None:
        return Assessed(assess(old.tool if old else None, new.tool if new else None))
    # A formatter may have sorted either text, so only the digests can tell of a new order.
    assessment = assess(_ordered_like(old.tool, new.tool), new.tool)
    if _unspaced_length(old.text) != _unspaced_length(new.text) or old.text == new.text:
        return Assessed(assessment)
    same = (keys for keys in _NORMALIZATIONS if _text(old.tool, keys) == _text(new.tool, keys))
    return Assessed(assessment, next(same, ()))


def _ordered_like(value: Any, model: Any) -> Any:
    if type(value) is dict and type(model) is dict:
        shared = {
            key: _ordered_like(value[key], each) if type(each) in (dict, list) else value[key]
            for key, each in model.items()
            if key in value
        }
        return shared if len(shared) == len(value) else {**shared, **value, **shared}
    if type(value) is list and type(model) is list and len(value) == len(model):
        return list(map(_ordered_like, value, model))
    return value


def _unspaced_length(text: bytes) -> int:
    """Neither indentation nor order changes it, so it rules most changes out quickly."""
    return len(text) - text.count(b" ") - 2 * (text.count(b"\\n") + text.count(b"\\t"))


def _text(tool: Tool, keys: tuple[str, ...]) -> bytes:
    return canonical(normalize_required(normalize_tool(tool, dict.fromkeys(keys, True)))[0])
