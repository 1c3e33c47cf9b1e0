"""Tool lists in every provider's shape, brought to MCP's field names.

Only wrappers and spellings are removed. A field that we do not know stays in the definition, so
that it is locked too.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.observation import Tool
from pytest_tool_surface.core.union import ToolUnion

_SPELLINGS = {
    "inputSchema": ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"),
    "outputSchema": ("output_schema", "responseJsonSchema", "response_json_schema", "response"),
}
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_NOT_DEFINITIONS = (
    *("tool_choice", "capabilities"),
    *("metadata", "_meta", "requestMetadata", "labels"),  # Their keys are the user's own.
)
_LABELS = ("server_label", "mcp_server_name")
_CREDENTIALS = ("authorization", "authorization_token", "headers")
# Gemini's built-in tools that call another service, and the fields that hold its key.
_GROUNDING = re.compile(r"retrieval|google_?maps|(exa|parallel)_?ai_?search", re.IGNORECASE)
_GROUNDING_KEY = re.compile(r"api_?key(_?string)?|(access|id)_?token", re.IGNORECASE)
_PROMPT_ARN = re.compile(r":bedrock:[^:]*:[0-9]*:prompt/")
_SEND_INLINE = "send the prompt and its tools in the request itself for this run"
# A built-in tool may be named by its key, but these keys are a function that lacks its name.
_FUNCTION_FIELDS = {"name", "description", "annotations", "function", *_SPELLINGS}.union(
    *_SPELLINGS.values()
)


def invalid(problem: str) -> SourceError:
    return SourceError(problem, category="invalid-observation")


def held_by_provider(what: str, advice: str) -> SourceError:
    return SourceError(
        f"a request refers to {what}, which the provider holds and which can bring tools that "
        f"we cannot read; {advice}"
    )


def tools_in_request(body: Any) -> list[Tool] | None:
    """The tools in a request body or a list result; None if it has no place that holds any."""
    if not isinstance(body, dict):
        return None
    # Bedrock's `toolConfig`, and any other part that a client or a provider puts tools in.
    parts = [body, *objects(list(_without(body, _NOT_DEFINITIONS).values()))]
    refuse_stored_prompt(body.get("modelId"))
    for part in parts:
        _refuse_references(part)
    places = [body.get("tools"), body.get("functions"), *(part.get("tools") for part in parts[1:])]
    lists = [normalise(place) for place in places if place is not None]
    added = list(_added_in_conversation(body))
    hosted = normalise([entry for part in parts for entry in _hosted(part)])
    if not (lists or added or hosted):
        return None
    declared = [tool for tools in lists for tool in tools]
    return (_merged([declared, *added]) if added else declared) + hosted


def refuse_stored_prompt(model: Any) -> None:
    """Bedrock takes a stored prompt's ARN in place of a model's."""
    if isinstance(model, str) and _PROMPT_ARN.search(model):
        raise held_by_provider("a stored prompt", _SEND_INLINE)


def _refuse_references(part: dict[str, Any]) -> None:
    if isinstance(part.get("prompt"), dict) and "id" in part["prompt"]:
        raise held_by_provider("a stored prompt", _SEND_INLINE)
    if part.get("cachedContent") or part.get("cached_content"):
        raise held_by_provider("cached content", _SEND_INLINE)


def _hosted(part: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Tools that a request switches on outside its list."""
    container, agents = part.get("container"), part.get("multi_agent")
    if part.get("web_search_options") is not None:
        yield {"web_search_options": part["web_search_options"]}
    if part.get("mcp_servers"):
        yield {"mcp_servers": part["mcp_servers"]}
    if isinstance(container, dict) and container.get("skills"):
        yield {"container": _without(container, ["id"])}  # The id is new in each conversation.
    if isinstance(agents, dict) and agents.get("enabled"):
        yield {"multi_agent": agents}


def _added_in_conversation(body: dict[str, Any]) -> Iterator[list[Tool]]:
    """Each group of definitions among the messages. Removals and references define nothing."""
    for item in objects(body.get("input")) + objects(body.get("messages")):
        tools = item.get("tools")
        if item.get("type") == "mcp_list_tools":
            yield _within(item.get("server_label"), tools or [])
        elif item.get("type") == "configuration_update" and isinstance(tools, dict):
            for entries in _without(tools, ["remove"]).values():
                yield _defined(entries or [])
        elif tools is not None:  # `additional_tools`, `tool_search_output`, Kimi's system message.
            yield normalise(tools)
        for block in objects(item.get("content")):
            if block.get("type") == "mcp_tool_listing":
                yield _within(block.get("mcp_server_name"), block.get("tools"))
            # A compaction block carries the changes of the turns that it replaced.
            for change in [block, *objects(block.get("tool_changes"))]:
                if change.get("type") == "tool_addition":
                    yield _defined([change.get("tool")])


def _defined(entries: Any) -> list[Tool]:
    if not isinstance(entries, list) or objects(entries) != entries:
        raise invalid("a change of tools in the conversation is malformed; mend the request")
    return normalise([entry.get("definition") for entry in entries if not _is_reference(entry)])


def _is_reference(entry: dict[str, Any]) -> bool:
    refers = "reference" in entry or str(entry.get("type")).endswith("_reference")
    return refers and entry.get("definition") is None


def _merged(lists: list[list[Tool]]) -> list[Tool]:
    """A conversation may show a tool again, as when a search loads one that was deferred."""
    union = ToolUnion()
    for tools in lists:
        union.add(tools)
    if union.unstable:
        raise SourceError(
            "a request redefines a tool in the middle of its conversation; "
            "give the new definition a name of its own, or lock each in a surface of its own",
            category="unstable-observation",
        )
    return union.tools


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
        yield from _within(space["name"], entry["tools"])
    elif kind in ("function", "custom") and isinstance(entry.get(kind), dict):
        yield _named(_respell(_unwrap(entry, kind)), number)
    elif "name" in entry or isinstance(kind, str):
        yield _named(_respell(_without_secrets(entry)), number)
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


def _within(space: Any, entries: Any) -> list[Tool]:
    if not isinstance(space, str):
        raise invalid("a hosted server's listing does not name its server; mend the request")
    return [
        {**tool, "name": f"{space}.{tool['name']}", "namespace": space}
        for tool in normalise(entries)
    ]


def _keyed_tools(entry: dict[str, Any], number: int) -> Iterator[Tool]:
    for key, value in entry.items():
        if value is None:  # How the SDK dumps a tool that is not in use.
            continue
        if key in _DECLARATIONS:
            yield from normalise(value)
        elif key in ("mcpServers", "mcp_servers"):
            yield {"name": f"<{key}>", "settings": _without_credentials(value)}
        elif isinstance(value, dict) and key not in _FUNCTION_FIELDS:
            settings = _without_keys(value) if _GROUNDING.fullmatch(key) else value
            yield {"name": f"<{key}>", "settings": settings}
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


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _without(entry: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


def _without_secrets(entry: dict[str, Any]) -> dict[str, Any]:
    if entry.get("type") == "mcp":
        return _without(entry, _CREDENTIALS)
    if entry.get("type") in ("shell", "code_interpreter"):
        return _without_domain_secrets(entry)
    return entry


def _without_domain_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    """Which secret a container may use, and where, stays locked."""
    kept: dict[str, Any] = {
        key: _without_domain_secrets(item) if isinstance(item, dict) else item
        for key, item in settings.items()
    }
    if secrets := objects(kept.get("domain_secrets")):
        kept["domain_secrets"] = [_without(secret, ["value"]) for secret in secrets]
    return kept


def _without_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: _without_keys(item)
        for key, item in value.items()
        if not (isinstance(item, str) and _GROUNDING_KEY.fullmatch(key))
    }


def _without_credentials(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    if isinstance(value, dict):
        return {
            key: _without_credentials(item) for key, item in _without(value, _CREDENTIALS).items()
        }
    return value
