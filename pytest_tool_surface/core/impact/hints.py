"""MCP's annotations. A hint that is left out has the default that the specification gives it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pytest_tool_surface.core.compare.rules import can_write
from pytest_tool_surface.core.impact.model import Reason, identical, show, verb
from pytest_tool_surface.core.impact.prose import has_prose, is_label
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


def describe_new_tool(tool: Tool, read_only_tools: Iterable[str] = ()) -> Reason:
    if _annotations(tool).get("destructiveHint") is True:
        return Reason("escalation", "", "The tool is new and is marked destructive.")
    if can_write(tool, read_only_tools):
        return Reason("escalation", "", "The tool is new and is not marked read-only.")
    impact = "wording" if has_prose(tool) else "compatible"
    if can_write(tool):
        return Reason(impact, "", "The tool is new, and `readOnlyTools` declares it read-only.")
    return Reason(impact, "", "The tool is new and is marked read-only.")


def compare_declaration(old: Tool, new: Tool, read_only_tools: Iterable[str]) -> Iterator[Reason]:
    """A tool that only `readOnlyTools` called read-only may gain a hint, or lose its name."""
    if can_write(old) and not can_write(old, read_only_tools) and can_write(new, read_only_tools):
        yield Reason(
            "escalation", "", "`readOnlyTools` no longer covers the tool, so it can write."
        )


def compare_annotations(old: Tool, new: Tool) -> Iterator[Reason]:
    if not all(isinstance(tool.get("annotations"), dict | None) for tool in (old, new)):
        yield Reason(
            "unknown",
            "annotations",
            "The annotations changed and are not an object.",
            (("annotations",),),
        )
    before, after = _annotations(old), _annotations(new)
    for key in before | after:
        was, now, path = before.get(key), after.get(key), f"annotations.{key}"
        if identical(was, now):
            continue
        if key in _HINTS:
            at = ("annotations", key), ("annotations", _HINTS[key].snake_case)
            impact, text = _compare_hint(key, before, after)
            yield Reason(impact, path, text, at)
        elif key == "title":
            yield compare_title(("annotations", key), old, new)
        else:
            text = f"The annotation `{key}` {verb(was is not None, now is not None)}."
            yield Reason("unknown", path, text, (("annotations", key),))


def compare_title(at: tuple[str, ...], old: Tool, new: Tool) -> Reason:
    """A tool can have its title in two places, and moving it says nothing new."""
    was, now = (
        tool.get("title") if len(at) == 1 else _annotations(tool).get("title")
        for tool in (old, new)
    )
    impact, text = "wording", f"The tool's title {verb(was is not None, now is not None)}"
    known = [
        str(title).split() for title in (old.get("title"), _annotations(old).get("title")) if title
    ]
    if now is None:
        impact = "cosmetic"
    elif str(now).split() in known:
        impact, text = "cosmetic", f"{text}, and its words are not new"
    elif is_label(str(now), new["name"]):
        impact, text = "cosmetic", f"{text}, and it only repeats the name"
    return Reason(impact, ".".join(at), f"{text}.", (at,))


def _compare_hint(key: str, before: dict[str, Any], after: dict[str, Any]) -> tuple[str, str]:
    claim = _HINTS[key].claim
    was, now = (show(hints[key]) if key in hints else "unset" for hints in (before, after))
    change = f"`{key}` changed from {was} to {now}"
    was_safe, is_safe = _is_safe(key, before), _is_safe(key, after)
    if was_safe and not is_safe:
        if key == "destructiveHint" and after.get(key) is True:
            return "escalation", f"The tool now says that it is destructive: {change}."
        return "escalation", f"The tool no longer says that it {claim}: {change}."
    if not isinstance(after.get(key), bool | None):
        return "unknown", f"{change}, which is neither true nor false."
    if is_safe and not was_safe:
        return "compatible", f"The tool now says that it {claim}: {change}."
    return "cosmetic", f"{change}, which means the same for this tool."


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
