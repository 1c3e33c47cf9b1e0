"""Compare two definitions of a tool, field by field."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pytest_tool_surface.core.impact.budget import Work
from pytest_tool_surface.core.impact.characters import compare_characters
from pytest_tool_surface.core.impact.hints import (
    compare_annotations,
    compare_declaration,
    compare_title,
    describe_new_tool,
)
from pytest_tool_surface.core.impact.model import (
    MISSING,
    Assessment,
    Reason,
    identical,
    locate,
    same_value,
    verb,
)
from pytest_tool_surface.core.impact.places import Place
from pytest_tool_surface.core.impact.prose import apply_prose_rule
from pytest_tool_surface.core.impact.schemas import compare_schemas
from pytest_tool_surface.core.impact.steering import compare_steering
from pytest_tool_surface.core.surface.observation import Tool

# Fields that need no closer look. A change to any field that is not handled is `unknown`.
_FIELDS = {
    "description": ("wording", "The description"),
    "modelDescription": ("wording", "The description for the model"),  # VS Code's.
    "input_examples": ("wording", "The list of example calls"),
    "icons": ("cosmetic", "The list of icons"),
    "cache_control": ("cosmetic", "The prompt caching marker"),
}
# Hosts act on some `_meta` keys, but FastMCP's own only label a tool.
_FASTMCP_KEYS = ("fastmcp", "_fastmcp")
_FASTMCP_LABELS = {"tags", "version", "versions"}
_TASK_MODES = {"forbidden": {"direct"}, "optional": {"direct", "task"}, "required": {"task"}}


def assess(
    old: Tool | None,
    new: Tool | None,
    work: Work | None = None,
    read_only_tools: Sequence[str] = (),
) -> Assessment:
    """`old` is None for an added tool and `new` for a removed one. Different names are a rename."""
    if new is None:
        return Assessment([Reason("breaking", "", "The tool was removed.")] if old else [])
    if old is None:
        alarms = [*compare_characters("", None, new), *compare_steering(None, new)]
        return Assessment([describe_new_tool(new, read_only_tools), *alarms])
    reasons, places, work = list[Reason](), list[Place](), work or Work()
    for key in _changed_fields(old, new):
        was, now = old.get(key), new.get(key)
        if key in ("inputSchema", "outputSchema"):
            found, paired = compare_schemas(key, was, now, new["name"], work)
            reasons += found
            places += paired
        elif key == "annotations":
            reasons += compare_annotations(old, new)
        elif key == "title":
            reasons.append(compare_title((key,), old, new))
        else:
            reasons += (
                replace(one, at=one.at or ((key,),)) for one in _compare_field(key, was, now)
            )
    reasons += compare_declaration(old, new, read_only_tools)
    assessment = conclude(reasons, old, new, places)
    if not assessment.reasons and list(old) != list(new):
        return Assessment([Reason("cosmetic", "", "The fields are in a different order.")])
    return assessment


def assess_text(old: str | None, new: str | None) -> Assessment:
    """Assess a change to a server's instructions."""
    key, reasons = "instructions", []
    if (old or "").split() != (new or "").split():
        change = verb(old is not None, new is not None).replace("was", "were")
        reasons.append(Reason("wording", key, f"The instructions {change}.", ((key,),)))
    return conclude(reasons, {} if old is None else {key: old}, {} if new is None else {key: new})


def conclude(
    reasons: list[Reason], old: dict[str, Any], new: dict[str, Any], places: Sequence[Place] = ()
) -> Assessment:
    """Apply the rules about text, which hold for every field of everything that is locked."""
    changed = _changed_fields(old, new)
    edited = {key: new[key] for key in changed if key in new}
    reasons = apply_prose_rule(reasons, old, edited, places, str(new.get("name", "")))
    explained = {path[0] for reason in reasons for path in reason.at}
    explained.update(  # A new order of members is no edit at any path.
        "outputSchema" if reason.path.startswith("outputSchema") else "inputSchema"
        for reason in reasons
        if not reason.at
    )
    for key in changed:
        before, after = ({key: side[key]} if key in side else {} for side in (old, new))
        if key not in explained:
            text = f"`{key}` is written differently but means the same."
            if isinstance(old.get(key), str) and isinstance(new.get(key), str):
                text = f"Only whitespace changed in the {key}."
            reasons.append(Reason("cosmetic", key, text, ((key,),)))
        reasons += [*compare_characters(key, before, after), *compare_steering(before, after)]
    return Assessment(locate(reason, old, new) for reason in reasons)


def _changed_fields(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if not identical(old.get(key, MISSING), new.get(key, MISSING))]


def _compare_field(key: str, old: Any, new: Any) -> Iterator[Reason]:
    if old is None and new is None:
        return
    if key == "description" and str(old or "").split() == str(new or "").split():
        return
    change = verb(old is not None, new is not None)
    if key == "name":
        yield Reason("breaking", key, f"The tool was renamed from `{old}` to `{new}`.")
    elif key in _FIELDS:
        impact, subject = _FIELDS[key]
        yield Reason(impact, key, f"{subject} {change}.")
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
        change, at = verb(was is not None, now is not None), ((field, key),)
        if key in _FASTMCP_KEYS and _only_labels(was) and _only_labels(now):
            yield Reason("cosmetic", field, "FastMCP's tags or version labels changed.", at)
        else:
            yield Reason("unknown", path, f"`{path}` {change}, and a host may act on it.", at)


def _only_labels(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and value.keys() <= _FASTMCP_LABELS)


def _task_modes(execution: Any) -> set[str] | None:
    """The ways in which MCP's `execution` field lets a tool be called, if it says nothing else."""
    if execution is None:
        return _TASK_MODES["forbidden"]
    if not isinstance(execution, dict) or execution.keys() - {"taskSupport"}:
        return None
    return _TASK_MODES.get(str(execution.get("taskSupport") or "forbidden"))
