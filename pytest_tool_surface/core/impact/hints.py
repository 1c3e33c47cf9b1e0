"""MCP's annotations. A hint that is left out has the default that the specification gives it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_tool_surface.core.impact.model import Reason, identical, show, verb
from pytest_tool_surface.core.surface.observation import Tool


class _Hint(NamedTuple):
    snake_case: str  # As the Python SDK dumps it without aliases.
    safe_value: bool  # Every default is the less safe value.
    claim: str


_HINTS = {
    "readOnlyHint": _Hint("read_only_hint", True, "is read-only"),
    "destructiveHint": _Hint("destructive_hint", False, "is not destructive"),
    "idempotentHint": _Hint("idempotent_hint", True, "is safe to repeat"),
    "openWorldHint": _Hint("open_world_hint", False, "does not reach outside systems"),
}
_IMPLIED_BY_READ_ONLY = ("destructiveHint", "idempotentHint")


def can_write(tool: Tool) -> bool:
    """Whether the tool does not declare itself read-only."""
    return _annotations(tool).get("readOnlyHint") is not True


def describe_new_tool(tool: Tool) -> Reason:
    if _annotations(tool).get("destructiveHint") is True:
        return Reason("escalation", "", "The tool is new and is marked destructive.")
    if not can_write(tool):
        return Reason("compatible", "", "The tool is new and is marked read-only.")
    return Reason("escalation", "", "The tool is new and is not marked read-only.")


def compare_annotations(old: Tool, new: Tool) -> Iterator[Reason]:
    if not all(isinstance(tool.get("annotations"), dict | None) for tool in (old, new)):
        yield Reason("unknown", "annotations", "The annotations changed and are not an object.")
    before, after = _annotations(old), _annotations(new)
    for key in before | after:
        was, now, path = before.get(key), after.get(key), f"annotations.{key}"
        if identical(was, now):
            continue
        if key in _HINTS:
            yield _compare_hint(key, before, after)
        elif key == "title":
            yield compare_title(path, was, now)
        else:
            change = verb(was is not None, now is not None)
            yield Reason("unknown", path, f"The annotation `{key}` {change}.")


def compare_title(path: str, old: Any, new: Any) -> Reason:
    change = verb(old is not None, new is not None)
    return Reason("cosmetic" if new is None else "wording", path, f"The tool's title {change}.")


def _compare_hint(key: str, before: dict[str, Any], after: dict[str, Any]) -> Reason:
    path, claim = f"annotations.{key}", _HINTS[key].claim
    was, now = (show(hints[key]) if key in hints else "unset" for hints in (before, after))
    change = f"`{key}` changed from {was} to {now}"
    was_safe, is_safe = _is_safe(key, before), _is_safe(key, after)
    if key == "destructiveHint" and after.get(key) is True:
        # Even where that was the default: the author has said so, and a reviewer should see it.
        return Reason("escalation", path, f"The tool now says that it is destructive: {change}.")
    if was_safe and not is_safe:
        return Reason("escalation", path, f"The tool no longer says that it {claim}: {change}.")
    if not isinstance(after.get(key), bool | None):
        return Reason("unknown", path, f"{change}, which is neither true nor false.")
    if is_safe and not was_safe:
        return Reason("compatible", path, f"The tool now says that it {claim}: {change}.")
    return Reason("cosmetic", path, f"{change}, which means the same for this tool.")


def _is_safe(key: str, annotations: dict[str, Any]) -> bool:
    if key in _IMPLIED_BY_READ_ONLY and annotations.get("readOnlyHint") is True:
        # These mean nothing for a read-only tool, unless it contradicts itself.
        return key != "destructiveHint" or annotations.get(key) is not True
    return annotations.get(key) is _HINTS[key].safe_value


def _annotations(tool: Tool) -> dict[str, Any]:
    given = tool.get("annotations")
    if not isinstance(given, dict):
        return {}
    annotations = {key: value for key, value in given.items() if value is not None}
    for key, hint in _HINTS.items():
        if hint.snake_case in annotations and key not in annotations:
            annotations[key] = annotations.pop(hint.snake_case)
    return annotations
