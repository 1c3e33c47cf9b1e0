"""What a request says about which of its tools the model may call.

A tool that is held back stays in the list, because the model still reads it. It gains a field that
says so, and lifting the restriction is then a change to that tool.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.saved.shapes import invalid, objects

EVERY_TOOL = "*"
_FIELD = "requestRestrictions"
_SERVER_KEYS = ("server_label", "server_name", "mcp_server_name")


class TurnChange(NamedTuple):
    """A turn of the conversation offers a tool, or takes it away."""

    reference: str
    removes: bool = False


class _AllowList(NamedTuple):
    key: str
    references: frozenset[str]
    functions_only: bool = False


def reference_to(entry: Any) -> str:
    """Any provider's reference to tools, as `name`, `group.name`, `group.*` or `<type>`."""
    if isinstance(entry, str):
        return entry
    if not isinstance(entry, dict) or not isinstance(kind := entry.get("type", ""), str):
        raise _malformed()
    name = (entry[kind] if isinstance(entry.get(kind), dict) else entry).get("name")
    group = _server_of(entry) or entry.get("namespace")
    if kind == "namespace":
        group, name = name, None
    if group or name:
        return f"{group}.{name or '*'}" if group else str(name)
    if not kind:
        raise _malformed()
    return f"<{kind}>"


def restricted(
    tools: list[Tool], parts: list[dict[str, Any]], changes: list[TurnChange]
) -> list[Tool]:
    """`tools`, each with what the parts of a request and its conversation hold back of it."""
    allow_lists = [found for part in parts for found in _allow_lists(part)]
    if not (allow_lists or any(change.removes for change in changes)):
        return tools
    known = {reference for tool in tools for reference in _references(tool)}
    result = []
    for tool in tools:
        notes = [*_exclusions(tool, allow_lists, known), *_removals(tool, changes)]
        is_marked = notes and tool.get("type") != "namespace"
        result.append({**tool, _FIELD: notes} if is_marked else tool)
    return result


def _malformed() -> Exception:
    return invalid("a restriction on the request's tools is malformed; fix the request")


def _server_of(entry: dict[str, Any]) -> Any:
    return next(filter(None, map(entry.get, _SERVER_KEYS)), None)


def _references(tool: Tool) -> set[str]:
    """Each reference that covers the whole of this tool."""
    references = {tool["name"]}
    if group := _server_of(tool) or tool.get("namespace"):
        references.add(f"{group}.*")
    return references


def _allow_lists(part: dict[str, Any]) -> Iterator[_AllowList]:
    for choice in objects([part.get("tool_choice")]):
        for allowed in objects([choice, choice.get("allowed_tools")]):
            if allowed.get("tools") is not None:
                yield _AllowList("allowed_tools", _read_references(allowed["tools"]))
    settings = objects([part, part.get("toolConfig"), part.get("tool_config")])
    keys = ("functionCallingConfig", "function_calling_config")
    for calling in objects([setting.get(key) for setting in settings for key in keys]):
        names = calling.get("allowedFunctionNames") or calling.get("allowed_function_names")
        # Gemini applies the names only in these modes. Its REST client sends a mode's number.
        if names and str(calling.get("mode")).upper() in ("ANY", "VALIDATED", "2", "4"):
            yield _AllowList("allowedFunctionNames", _read_references(names), functions_only=True)


def _read_references(entries: Any) -> frozenset[str]:
    if not isinstance(entries, list):
        raise _malformed()
    return frozenset(map(reference_to, entries))


def _exclusions(tool: Tool, allow_lists: list[_AllowList], known: set[str]) -> Iterator[str]:
    for key, references, functions_only in dict.fromkeys(allow_lists):
        is_exempt = functions_only and tool["name"].startswith("<")
        if not is_exempt and references.isdisjoint(_references(tool)):
            # A reference to no entry, such as one tool of a hosted server, may allow part of this.
            others = ", ".join(sorted(references - known))
            yield f"not in {key}" + (f", which also names {others}" if others else "")


def _removals(tool: Tool, changes: list[TurnChange]) -> Iterator[str]:
    references, server = {EVERY_TOOL, *_references(tool)}, _server_of(tool)
    is_removed, members = False, dict[str, bool]()
    for reference, removes in changes:
        if reference in references:
            is_removed, members = removes, {}
        elif server and reference.startswith(f"{server}."):
            members[reference] = removes
    if is_removed:
        yield "removed in the conversation"
    for reference, removes in sorted(members.items()):
        if removes != is_removed:
            yield f"{reference} is {'removed' if removes else 'offered again'} in the conversation"
