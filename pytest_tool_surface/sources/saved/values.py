"""Picking JSON values apart, whatever their shape turns out to be."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.formats.jsontext import decode, parse_json_sequence

# All but the JSON of an event stream, which is what curl saves of an MCP server's answer.
_FRAMING = r"(?:data:|(?:event|id|retry)?:[^\r\n]*)"
_EVENT_STREAM = re.compile(rf"\s*{_FRAMING}")
_FRAMING_OF_LINE = re.compile(rf"(?<![^\r\n]){_FRAMING}")


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(entry: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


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
