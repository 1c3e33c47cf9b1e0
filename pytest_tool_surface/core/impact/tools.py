"""Compare two definitions of a tool, field by field."""

from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.impact.characters import compare_characters
from pytest_tool_surface.core.impact.hints import (
    compare_annotations,
    compare_title,
    describe_new_tool,
)
from pytest_tool_surface.core.impact.model import Assessment, Reason, identical, same_value, verb
from pytest_tool_surface.core.impact.schemas import compare_inputs, compare_outputs
from pytest_tool_surface.core.surface.observation import Tool

# Fields that need no closer look. A change to any field that is not handled is `unknown`.
_FIELDS = {
    "description": ("wording", "The description"),
    "input_examples": ("wording", "The list of example calls"),
    "icons": ("cosmetic", "The list of icons"),
    "cache_control": ("cosmetic", "The prompt caching marker"),
}
# Hosts act on some `_meta` keys, but FastMCP's own only label a tool.
_FASTMCP_KEYS = ("fastmcp", "_fastmcp")
_FASTMCP_LABELS = {"tags", "version", "versions"}
_TASK_MODES = {"forbidden": {"direct"}, "optional": {"direct", "task"}, "required": {"task"}}


def assess(old: Tool | None, new: Tool | None) -> Assessment:
    """`old` is None for an added tool and `new` for a removed one. Different names are a rename."""
    if new is None:
        return Assessment([Reason("breaking", "", "The tool was removed.")] if old else [])
    if old is None:
        return Assessment([describe_new_tool(new), *compare_characters("", None, new)])
    reasons = list[Reason]()
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if (key in old) == (key in new) and identical(was, now):
            continue
        if key == "inputSchema":
            found = compare_inputs(was, now, new["name"])
        elif key == "outputSchema":
            found = compare_outputs(was, now, new["name"])
        elif key == "annotations":
            found = list(compare_annotations(old, new))
        else:
            found = list(_compare_field(key, was, now))
        reasons += found or [
            Reason("cosmetic", key, f"`{key}` is written differently but means the same.")
        ]
        reasons += compare_characters(key, [key if key in old else None, was], [key, now])
    if not reasons and list(old) != list(new):
        reasons.append(Reason("cosmetic", "", "The fields are in a different order."))
    return Assessment(reasons)


def assess_text(old: str | None, new: str | None) -> Assessment:
    """Assess a change to a server's instructions."""
    if old == new:
        return Assessment()
    change = verb(old is not None, new is not None).replace("was", "were")
    reason = Reason("wording", "instructions", f"The instructions {change}.")
    return Assessment([reason, *compare_characters("instructions", old, new)])


def _compare_field(key: str, old: Any, new: Any) -> Iterator[Reason]:
    if old is None and new is None:
        return
    change = verb(old is not None, new is not None)
    if key == "name":
        yield Reason("breaking", key, f"The tool was renamed from `{old}` to `{new}`.")
    elif key in _FIELDS:
        impact, subject = _FIELDS[key]
        yield Reason(impact, key, f"{subject} {change}.")
    elif key == "title":
        yield compare_title(key, old, new)
    elif key == "strict" and new is True:
        yield Reason("compatible", key, "The provider now holds calls to the schema (`strict`).")
    elif key == "strict" and old is True:
        yield Reason("unknown", key, "Calls may no longer follow the schema: `strict` is not set.")
    elif key in ("_meta", "meta") and isinstance(old, dict | None) and isinstance(new, dict | None):
        yield from _compare_meta(key, old or {}, new or {})
    elif key == "execution" and (was := _task_modes(old)) and (now := _task_modes(new)):
        for mode, how in (("direct", "directly"), ("task", "as a task")):
            if mode in was - now:
                yield Reason("breaking", key, f"The tool can no longer be called {how}.")
            elif mode in now - was:
                yield Reason("compatible", key, f"The tool can now be called {how}.")
    elif not same_value(old, new):
        yield Reason("unknown", key, f"The field `{key}` {change}.")


def _compare_meta(field: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Reason]:
    for key in old | new:
        was, now, path = old.get(key), new.get(key), f"{field}.{key}"
        if same_value(was, now):
            continue
        change = verb(was is not None, now is not None)
        if key in _FASTMCP_KEYS and _only_labels(was) and _only_labels(now):
            yield Reason("cosmetic", field, "FastMCP's tags or version labels changed.")
        else:
            yield Reason("unknown", path, f"`{path}` {change}, and a host may act on it.")


def _only_labels(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and value.keys() <= _FASTMCP_LABELS)


def _task_modes(execution: Any) -> set[str] | None:
    """The ways in which MCP's `execution` field lets a tool be called, if it says nothing else."""
    if execution is None:
        return _TASK_MODES["forbidden"]
    if not isinstance(execution, dict) or execution.keys() - {"taskSupport"}:
        return None
    return _TASK_MODES.get(str(execution.get("taskSupport") or "forbidden"))
