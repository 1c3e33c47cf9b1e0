"""The ways in which people save tools: lists, requests, single definitions and maps by name."""

import io
import re
from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.formats.jsontext import decode, parse_json, parse_json_sequence
from pytest_tool_surface.sources.saved.requests import WRAPPERS
from pytest_tool_surface.sources.saved.shapes import INPUT_SCHEMA_KEYS, invalid, objects

# All but the JSON of an event stream, which is what curl saves of an MCP server's answer.
_FRAMING = r"(?:data:|(?:event|id|retry)?:[^\r\n]*)"
_EVENT_STREAM = re.compile(rf"\s*{_FRAMING}")
_FRAMING_OF_LINE = re.compile(rf"(?<![^\r\n]){_FRAMING}")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
# What marks a request to a model, whose `instructions` are a prompt and not tool text.
REQUEST_KEYS = frozenset(["model", "modelId", "messages", "input", "contents"])
# In a list, these tell a request or a response from a tool that has no name.
_MESSAGE_KEYS = REQUEST_KEYS | {"tools", "jsonrpc"}
_LIST_KEYS = ("tools", "functions")
_TOOL_WRAPPERS = ("function", "custom", "toolSpec")


def json_values(data: bytes | str, what: str) -> Iterator[Any]:
    """Each value in JSON, JSON Lines or an event stream. Raises `InvalidInputError`."""
    text = decode(data, "INVALID", what) if isinstance(data, bytes) else data.removeprefix("\ufeff")
    if _EVENT_STREAM.match(text):
        text = _without_framing(text)
    return parse_json_sequence(text, "INVALID", what)


def _without_framing(stream: str) -> str:
    # `re.sub` would hold a string for each of what may be millions of lines.
    kept, end = io.StringIO(), 0
    for framing in _FRAMING_OF_LINE.finditer(stream):
        kept.write(stream[end : framing.start()])
        end = framing.end()
    return kept.getvalue() + stream[end:]


def no_tools() -> SourceError:
    return invalid(
        "found no tools: expected a tool, a list or map of tools, a response, a request body, "
        "a VCR cassette or a HAR file"
    )


def is_lock_file(value: Any) -> bool:
    """Whether a value is a lock file of any version, or a recording, which includes one."""
    return isinstance(value, dict) and "schemaVersion" in value and "approvedSurfaces" in value


def not_an_observation(what: str) -> SourceError:
    return invalid(
        f"the source is {what}, which holds what was approved and not what is shown; "
        "point the source at the tools that your server or agent gives now"
    )


def messages_in(value: Any) -> Iterator[dict[str, Any]]:
    """Each request or listing in a saved value. A bare list or map becomes `{"tools": [...]}`."""
    if isinstance(value, dict):
        yield _unwrap(value)
    elif not isinstance(value, list):
        raise no_tools()
    elif value and all(map(_is_message, value)):
        yield from map(_unwrap, value)
    else:
        yield {"tools": value}


def with_parsed_body(message: dict[str, Any]) -> dict[str, Any]:
    """A log, or a call of Bedrock's `invoke_model`, has the request as text in a member."""
    for key in WRAPPERS:
        text = message.get(key)
        is_body = key == "body" and "modelId" in message
        if isinstance(text, str) and (is_body or _JSON_OBJECT.match(text)):
            message = {**message, key: parse_json(text, "INVALID", f"the text in `{key}`")}
    return message


def is_one_tool(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if value.get("type") == "namespace":
        return "name" in value
    return _is_definition(value) and _has_name(value) and REQUEST_KEYS.isdisjoint(value)


def server_instructions(message: dict[str, Any]) -> str | None:
    if not REQUEST_KEYS.isdisjoint(message):
        return None
    # `fastmcp inspect` puts them under `server`.
    for part in objects([message, message.get("server")]):
        if isinstance(text := part.get("instructions"), str):
            return text
        if text is not None:
            raise invalid("the instructions are not text")
    return None


def _is_message(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and entry.keys().isdisjoint(("name", "type"))
        and not entry.keys().isdisjoint(_MESSAGE_KEYS)
    )


def _unwrap(message: dict[str, Any]) -> dict[str, Any]:
    # This comes first, because a tool in a map may be named `error`, `result` or `tools`.
    if message and all(map(_is_definition, message.values())):
        return {"tools": _from_map(message)}
    if "tools" not in message:
        if message.get("error") is not None:
            raise SourceError("the saved response is an error; save a successful one")
        if isinstance(message.get("result"), dict):
            message = message["result"]
    if message.get("resultType", "complete") != "complete":
        raise SourceError("the saved response is not complete; save a successful one")
    tools = message.get("tools")
    if isinstance(tools, dict):
        return {**message, "tools": _from_map(tools)}
    if isinstance(tools, list) and isinstance(message.get("server"), dict):
        return {**message, "tools": list(map(_with_sorted_tags, tools))}
    return message


def _is_definition(value: Any) -> bool:
    """Whether a value describes a tool, with or without a name, and holds no list of others."""
    if not isinstance(value, dict) or not value.keys().isdisjoint(_LIST_KEYS):
        return False
    if any(isinstance(value.get(key), dict) for key in (*INPUT_SCHEMA_KEYS, *_TOOL_WRAPPERS)):
        return True
    # A description alone is weak evidence: errors and packages have one too.
    return "description" in value and value.keys().isdisjoint(("code", "message", "version"))


def _has_name(definition: dict[str, Any]) -> bool:
    parts = objects([definition, *map(definition.get, _TOOL_WRAPPERS)])
    return any(isinstance(part.get("name"), str) for part in parts)


def _from_map(definitions: dict[str, Any]) -> list[dict[str, Any]]:
    tools = []
    for number, (key, definition) in enumerate(definitions.items(), 1):
        if not isinstance(definition, dict):
            raise invalid(f"entry {number} of the map of tools is not a tool definition")
        parts = objects([definition, *map(definition.get, _TOOL_WRAPPERS)])
        if not _has_name(definition):
            definition = {**definition, "name": key}
        elif all(part.get("name") != key for part in parts):
            # The model may be shown either name, so both are locked.
            definition = {**definition, "mapKey": key}
        tools.append(definition)
    return tools


def _with_sorted_tags(tool: Any) -> Any:
    """`fastmcp inspect` writes a set of tags in an order that changes with each run."""
    tags = tool.get("tags") if isinstance(tool, dict) and "key" in tool else None
    return {**tool, "tags": sorted(tags, key=str)} if isinstance(tags, list) else tool
