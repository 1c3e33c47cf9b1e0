"""Tool lists in every provider's shape, brought to MCP's field names.

Only wrappers and spellings are removed. A field that we do not know stays in the definition, so
that it is locked too. A hosted tool's credentials are dropped, so they are neither hashed nor kept.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.saved.places import definitions_in

_SPELLINGS = {
    "inputSchema": ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"),
    "outputSchema": ("output_schema", "responseJsonSchema", "response_json_schema", "response"),
}
INPUT_SCHEMA_KEYS = ("inputSchema", *_SPELLINGS["inputSchema"])
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_LABELS = ("server_label", "mcp_server_name")
# A built-in tool may be named by its key, but these keys are a function that lacks its name.
_FUNCTION_FIELDS = {"name", "description", "annotations", "function", *_SPELLINGS}.union(
    *_SPELLINGS.values()
)
_SERVERS = ("mcpServers", "mcp_servers")
_ALWAYS_DROPPED = re.compile(r"(?i)authorization(_?token)?")
_HEADERS = re.compile(r"(?i)((extra|http|custom)_?)?headers")
_DROPPED_IF_TEXT = re.compile(
    r"(?i)api_?key(_?string)?|(access|id|refresh|auth|bearer)_?token|client_?secret|password"
)
# What is below these describes a tool's arguments, where `headers` may be a parameter's name.
_SCHEMA = re.compile(r"(?i).*schema|parameters|properties|input_examples|format|spec")
_URL = re.compile(r"(?i)(https?|wss?)://\S+")


def invalid(problem: str) -> SourceError:
    return SourceError(problem, category="invalid-observation")


def too_many_tools() -> SourceError:
    return invalid(f"there are more than {MAX_TOOLS} tools; split the surface")


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(entry: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


def read_tools(entries: Any) -> list[Tool]:
    if not isinstance(entries, list):
        raise invalid("the tools are not a list")
    if len(entries) <= MAX_TOOLS and all(map(_is_mcp_tool, entries)):  # The usual list, as it is.
        return entries.copy()
    found = (tool for number, entry in enumerate(entries, 1) for tool in _tools(entry, number))
    tools = list(islice(found, MAX_TOOLS + 1))
    if len(tools) > MAX_TOOLS:
        raise too_many_tools()
    return tools


def _is_mcp_tool(entry: Any) -> bool:
    return (
        type(entry) is dict
        and "inputSchema" in entry
        and type(name := entry.get("name")) is str
        and name != ""
    )


def _tools(entry: Any, number: int) -> Iterator[Tool]:
    if not isinstance(entry, dict) or not entry:
        raise invalid(f"entry {number} of the list is not a tool definition")
    kind = entry.get("type")
    if "inputSchema" in entry:
        yield _named(entry, number)
    elif _is_group(entry):
        space = _named(_hosted_without_credentials(without(entry, ["tools"])), number)
        yield space
        yield from within(space["name"], entry["tools"])
    elif kind in ("function", "custom") and isinstance(entry.get(kind), dict):
        yield _named(_respell(_unwrap(entry, kind)), number)
    elif kind is None and "name" not in entry and isinstance(entry.get("function"), dict):
        yield _named(_respell(_unwrap(entry, "function")), number)  # Mistral leaves out the type.
    elif "name" in entry or isinstance(kind, str):
        tool = _named(_respell(_hosted_without_credentials(entry)), number)
        if "inputSchema" not in tool:
            _refuse_members(without(tool, ["outputSchema"]), number)
        yield tool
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


def _is_group(entry: dict[str, Any]) -> bool:
    kind, members = entry.get("type"), entry.get("tools")
    if not isinstance(members, list) or any(entry.get(key) for key in INPUT_SCHEMA_KEYS):
        return False
    # A hosted tool may name the tools that it allows.
    return kind == "namespace" or bool(members if kind is None else objects(members))


def _refuse_members(entry: Any, number: int) -> None:
    """Rules go by name, so they would miss a tool that is locked as a part of another."""
    if any(definitions_in(entry)):
        raise invalid(
            f"entry {number} of the list has tools inside it; give a group a `name`, and put its "
            "members in a list under `tools`"
        )


def within(space: Any, entries: Any) -> list[Tool]:
    if not isinstance(space, str):
        raise invalid("a hosted server's listing does not name its server; fix the request")
    tools = []
    for tool in read_tools(entries):
        is_nested = tool["name"].startswith(f"{tool.get('namespace')}.")
        namespace = f"{space}.{tool['namespace']}" if is_nested else space
        tools.append({**tool, "name": f"{space}.{tool['name']}", "namespace": namespace})
    return tools


def _keyed_tools(entry: dict[str, Any], number: int) -> Iterator[Tool]:
    for key, value in entry.items():
        if value is None:  # How the SDK dumps a tool that is not in use.
            continue
        if key in _DECLARATIONS:
            yield from read_tools(value)
        elif key in _SERVERS or (isinstance(value, dict) and key not in _FUNCTION_FIELDS):
            if key != "compound_custom":  # Groq calls its settings `tools`.
                _refuse_members(value, number)
            yield {"name": f"<{key}>", "settings": _without_credentials(value)}
        else:
            raise invalid(f"entry {number} of the list has no name and no type")


def _unwrap(entry: dict[str, Any], key: str) -> Tool:
    inner, outer = entry[key], without(entry, [key])
    if inner.keys().isdisjoint(outer):
        return {**inner, **outer}
    return {**inner, "wrapper": entry}  # Merging would hide one of the two values.


def _respell(entry: dict[str, Any]) -> Tool:
    tool = without(entry, ["type"] if entry.get("type") == "function" and "name" in entry else [])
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


def _hosted_without_credentials(entry: dict[str, Any]) -> dict[str, Any]:
    """A function is left as it is: the model sees all of it, so a credential there is a fault."""
    if entry.get("type") in (None, "function", "custom", "namespace"):
        return entry
    kept: dict[str, Any] = _without_credentials(entry)
    return kept


def _without_credentials(value: Any) -> Any:
    """A hosted tool's settings without their credentials, at any depth and for any provider."""
    # Imported here, because few lists have settings.
    from pytest_tool_surface.core.surface.secret_settings import mask_headers, mask_url

    if isinstance(value, str):
        return mask_url(value) if _URL.fullmatch(value) else value
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {
        key: member if _SCHEMA.fullmatch(key) else _without_credentials(member)
        for key, member in value.items()
        if not (_ALWAYS_DROPPED.fullmatch(key) or _HEADERS.fullmatch(key))
        and not (isinstance(member, str) and _DROPPED_IF_TEXT.fullmatch(key))
    }
    # A header that is no credential can choose the server's tools.
    for key in filter(_HEADERS.fullmatch, value):
        if headers := mask_headers(_header_pairs(value[key])):
            kept[key] = headers
    # Which secret a container may use, and where, stays locked.
    if secrets := objects(kept.get("domain_secrets")):
        kept["domain_secrets"] = [without(secret, ["value"]) for secret in secrets]
    return kept


def _header_pairs(headers: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(headers, dict):
        return headers.items()
    entries = objects(headers)
    if headers and (
        entries != headers or any(pair.keys() != {"name", "value"} for pair in entries)
    ):
        raise invalid("a hosted tool's headers are not a map from name to value; fix the request")
    return [(str(pair["name"]), pair["value"]) for pair in entries]
