"""Tool lists in every provider's shape, brought to MCP's field names.

Only wrappers and spellings are removed. A field that we do not know stays in the definition, so
that it is locked too.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.observation import Tool

_SPELLINGS = {
    "inputSchema": ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"),
    "outputSchema": ("output_schema", "responseJsonSchema", "response_json_schema", "response"),
}
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_NOT_DEFINITIONS = ("tool_choice", "capabilities", "metadata", "_meta")
_LABELS = ("server_label", "mcp_server_name")
_CREDENTIALS = ("authorization", "authorization_token", "headers")
# A built-in tool may be named by its key, but these keys are a function that lacks its name.
_FUNCTION_FIELDS = {"name", "description", "annotations", "function", *_SPELLINGS}.union(
    *_SPELLINGS.values()
)


def invalid(problem: str) -> SourceError:
    return SourceError(problem, category="invalid-observation")


def tools_in_request(body: Any) -> list[Tool] | None:
    """The tools in a request body or a list result; None if it has no place that holds any."""
    if not isinstance(body, dict):
        return None
    places, items = [body.get("tools"), body.get("functions")], body.get("input")
    # Bedrock's `toolConfig`, and any other part that a client or a provider puts tools in.
    parts = (part for key, part in body.items() if key not in _NOT_DEFINITIONS)
    places += [part.get("tools") for part in parts if isinstance(part, dict)]
    if isinstance(items, list):
        places += [
            item.get("tools")
            for item in items
            if isinstance(item, dict)
            and item.get("type") in ("additional_tools", "tool_search_output")
        ]
    places.append(_hosted(body) or None)
    lists = [place for place in places if place is not None]
    return [tool for entries in lists for tool in normalise(entries)] if lists else None


def _hosted(body: dict[str, Any]) -> list[Any]:
    """Tools that a request switches on outside its list."""
    servers, search = body.get("mcp_servers"), body.get("web_search_options")
    entries: list[Any] = [] if search is None else [{"web_search_options": search}]
    return entries + ([{"mcp_servers": servers}] if servers else [])


def normalise(entries: Any) -> list[Tool]:
    if not isinstance(entries, list):
        raise invalid("the tools are not a list")
    tools = [tool for index, entry in enumerate(entries) for tool in _tools(entry, index + 1)]
    if len(tools) > MAX_TOOLS:
        raise invalid(f"more than {MAX_TOOLS} tools; split the surface")
    return tools


def _tools(entry: Any, number: int) -> Iterator[Tool]:
    if not isinstance(entry, dict) or not entry:
        raise invalid(f"entry {number} of the list is not a tool definition")
    kind = entry.get("type")
    if "inputSchema" in entry:
        yield _named(entry, number)
    elif kind == "namespace" and isinstance(entry.get("tools"), list):
        space = _named(_without(entry, ["tools"]), number)
        yield space
        for tool in normalise(entry["tools"]):
            yield {**tool, "name": f"{space['name']}.{tool['name']}", "namespace": space["name"]}
    elif kind in ("function", "custom") and isinstance(entry.get(kind), dict):
        yield _named(_respell(_unwrap(entry, kind)), number)
    elif "name" in entry or isinstance(kind, str):
        yield _named(_respell(_without(entry, _CREDENTIALS) if kind == "mcp" else entry), number)
    elif isinstance(entry.get("toolSpec"), dict):
        tool = _unwrap(entry, "toolSpec")
        schema = tool.get("inputSchema")
        if isinstance(schema, dict) and schema.keys() == {"json"}:
            tool["inputSchema"] = schema["json"]
        yield _named(tool, number)
    elif isinstance(entry.get("systemTool"), dict):
        yield _named({"type": "systemTool", **_unwrap(entry, "systemTool")}, number)
    elif entry.keys() != {"cachePoint"}:
        yield from _keyed_tools(entry, number)


def _keyed_tools(entry: dict[str, Any], number: int) -> Iterator[Tool]:
    for key, value in entry.items():
        if value is None:  # How the SDK dumps a tool that is not in use.
            continue
        if key in _DECLARATIONS:
            yield from normalise(value)
        elif key in ("mcpServers", "mcp_servers"):
            yield {"name": f"<{key}>", "settings": _without_credentials(value)}
        elif isinstance(value, dict) and key not in _FUNCTION_FIELDS:
            yield {"name": f"<{key}>", "settings": value}
        else:
            raise invalid(f"entry {number} of the list has no name and no type")


def _unwrap(entry: dict[str, Any], key: str) -> Tool:
    inner, outer = entry[key], _without(entry, [key])
    if inner.keys().isdisjoint(outer):
        return {**inner, **outer}
    return {**inner, "wrapper": entry}  # Merging would hide one of the two values.


def _respell(entry: dict[str, Any]) -> Tool:
    tool = _without(entry, ["type"] if entry.get("type") == "function" and "name" in entry else [])
    for field, spellings in _SPELLINGS.items():
        found = next((key for key in (field, *spellings) if tool.get(key) is not None), field)
        if found != field and field not in tool:
            tool[field] = tool.pop(found)
    return tool


def _named(tool: Tool, number: int) -> Tool:
    kind = tool.get("type")
    if "name" not in tool and isinstance(kind, str) and kind != "function":
        labels = [tool[key] for key in _LABELS if isinstance(tool.get(key), str)]
        return {"name": f"<{':'.join([kind, *labels])}>", **tool}
    if not isinstance(tool.get("name"), str) or not tool["name"]:
        raise invalid(f"entry {number} of the list has no name")
    return tool


def _without(entry: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


def _without_credentials(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    if isinstance(value, dict):
        return {
            key: _without_credentials(item) for key, item in _without(value, _CREDENTIALS).items()
        }
    return value
