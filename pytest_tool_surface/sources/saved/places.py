"""Places in a saved value: where it holds tool definitions, and JSON Pointers to them."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from pytest_tool_surface.core.pointers import Path, pointer

LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")
# What these hold is never offered to a model as a tool.
NOT_DEFINITIONS = (
    *("tool_choice", "capabilities"),
    *("metadata", "_meta", "requestMetadata", "labels"),  # Their keys are the user's own.
)
_DATA_KEYS = frozenset(
    [
        *NOT_DEFINITIONS,
        *("arguments", "tool_calls", "tool_results", "toolUse", "toolResult", "documents"),
        *("functionCall", "function_call", "functionResponse", "function_response"),
        *("json_schema", "schema", "responseSchema", "response_schema"),
        *("responseJsonSchema", "response_json_schema", "templates", "resourceTemplates"),
    ]
)
# Below these, a string is what a person or a model wrote, even if it is JSON.
_PROSE_KEYS = frozenset(
    [
        *("messages", "input", "contents", "chat_history", "message", "prompt", "content", "text"),
        *("system", "instructions", "systemInstruction", "system_instruction", "preamble"),
        *("output", "output_text", "choices"),
    ]
)
_CONTENT_TYPE = re.compile(
    r"^tool$|(?:^|[-_])(?:text|call|use|result|output|return|reference|error)s?$"
)
_JSON_START = re.compile(r'\s*[\[{"]')
TOOLS_IN_TEXT = re.compile(
    r'(?:"|%22)(?:tools|functions|toolConfig|mcp_servers|input_?[sS]chema)\\*(?:"|%22)'
)
# Any other key may be a user's own text, such as the name of a tool.
_PUBLIC_KEYS = frozenset(
    [
        *LIST_KEYS,
        *_PROSE_KEYS,
        *("body", "request", "requests", "params", "config", "extra_body", "result", "data"),
        *("fallbacks", "contributes", "languageModelTools", "toolConfig", "toolsets", "tool_ids"),
        *("allowed_tools", "tool_resources"),
    ]
)


def definitions_in(
    value: Any, skipped: Collection[int] = (), place: Path = (), *, in_prose: bool = False
) -> Iterator[tuple[Path, Any]]:
    """Each part that holds tool definitions, or may hold them in an encoded form.

    `skipped` has the `id` of each list or object that is not to be searched.
    """
    if isinstance(value, str):
        if not in_prose and _JSON_START.match(value) and TOOLS_IN_TEXT.search(value):
            yield place, value
        return
    if not isinstance(value, dict | list) or id(value) in skipped:
        return
    if in_prose and is_content(value):
        return
    is_encoded = not in_prose and isinstance(value, dict) and "base64_string" in value
    if is_encoded or _is_definition(value) or _is_collection(value, place):
        yield place, value
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in _DATA_KEYS:
            is_prose = in_prose or key in _PROSE_KEYS
            if not (is_prose and isinstance(member, str)):
                yield from definitions_in(member, skipped, (*place, key), in_prose=is_prose)


def is_content(item: Any) -> bool:
    """Whether a part of a conversation is text or the use of a tool, whose data can be anything."""
    return isinstance(item, dict) and (
        item.get("role") == "tool" or _is_content_type(str(item.get("type")))
    )


@lru_cache(256)
def _is_content_type(kind: str) -> bool:
    return _CONTENT_TYPE.search(kind) is not None


def _is_definition(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "inputSchema" in value or "input_schema" in value or "toolSpec" in value:
        return True
    function = value["function"] if isinstance(value.get("function"), dict) else value
    parameters = function.get("parameters")
    return "name" in function and isinstance(parameters, dict) and "properties" in parameters


def _is_collection(value: list[Any] | dict[str, Any], place: Path) -> bool:
    members = value.values() if isinstance(value, dict) else value
    if place and place[-1] in LIST_KEYS:
        return any(isinstance(member, dict) for member in members)
    if isinstance(value, list):
        return any(map(_is_definition, members))
    return len(value) > 1 and all(map(_is_definition, members))


def public_pointer(value: Any, place: Path) -> str:
    """A pointer for a message. A key that we do not know is given by its position."""
    keys = []
    for key in place:
        is_public = isinstance(key, int) or key in _PUBLIC_KEYS
        keys.append(key if is_public else f"<key {list(value).index(key) + 1}>")
        value = value[key]
    return pointer(tuple(keys))
