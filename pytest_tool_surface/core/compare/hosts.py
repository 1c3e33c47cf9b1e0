"""What makes a model provider reject a whole request. docs/impacts.md gives the sources."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.facets import map_schemas
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Tool

MAX_NAME_LENGTH = 64
MAX_REQUEST_TOOLS = 128

_NAME = re.compile("[A-Za-z0-9_-]+")
_COMBINATORS = ("oneOf", "anyOf", "allOf", "one_of", "any_of", "all_of")
_MESSAGES = {
    "top-level-combinator": (
        "The input schema has oneOf, anyOf or allOf at its top level, which Anthropic rejects,"
        " as does OpenAI in strict mode. Move the alternatives into a parameter."
    ),
    "array-without-items": (
        "The input schema has an array without items, which OpenAI and Gemini reject."
        " Give the array an items schema."
    ),
    "name-too-long": (
        f"The name is longer than {MAX_NAME_LENGTH} characters, which OpenAI and Amazon Bedrock"
        " reject. Shorten it."
    ),
    "name-characters": (
        "The name has characters that OpenAI, Anthropic and Amazon Bedrock reject."
        " Use only ASCII letters, digits, underscores and hyphens."
    ),
    "name-start": (
        "The name starts with a digit or a hyphen, which Gemini rejects."
        " Start it with a letter or an underscore."
    ),
    "too-many-tools": (
        f"There are more than {MAX_REQUEST_TOOLS} tools, which OpenAI's Chat Completions API"
        " rejects. Offer fewer tools in one request."
    ),
}


@dataclass(frozen=True)
class ProviderWarning:
    code: str
    tool_name: str | None  # None if the warning is about the whole list.
    message: str  # Fixed words without tool text, so it is safe in default output.


def provider_warnings(tools: Sequence[Tool]) -> list[ProviderWarning]:
    found: list[tuple[str, str | None]] = []
    # The members of a namespace or of a hosted server are not entries of the request's list.
    if sum(not _namespace(tool) for tool in tools) > MAX_REQUEST_TOOLS:
        found.append(("too-many-tools", None))
    found += [(code, tool["name"]) for tool in tools for code in _problems(tool)]
    return [ProviderWarning(code, name, _MESSAGES[code]) for code, name in found]


def _problems(tool: Tool) -> Iterator[str]:
    if not _is_hosted(tool):
        name = tool["name"].removeprefix(_namespace(tool))
        if len(name) > MAX_NAME_LENGTH:
            yield "name-too-long"
        if not _NAME.fullmatch(name):
            yield "name-characters"
        elif name[0] in "0123456789-":
            yield "name-start"
    schema = tool.get("inputSchema")
    if isinstance(schema, dict):
        if any(schema.get(keyword) is not None for keyword in _COMBINATORS):
            yield "top-level-combinator"
        subschemas: list[dict[str, Any]] = []

        def collect(subschema: dict[str, Any]) -> dict[str, Any]:
            subschemas.append(subschema)
            return subschema

        map_schemas(schema, collect)
        if any(map(_lacks_items, subschemas)):
            yield "array-without-items"


def _namespace(tool: Tool) -> str:
    """The prefix that we added to the name of a tool in a namespace, or nothing."""
    prefix = f"{tool.get('namespace')}."
    return prefix if "namespace" in tool and tool["name"].startswith(prefix) else ""


def _is_hosted(tool: Tool) -> bool:
    """Whether the name is the `<type>` that we give to a provider's own, nameless tool."""
    name: str = tool["name"]
    return name.startswith("<") and name.endswith(">") and ("type" in tool or "settings" in tool)


def _lacks_items(schema: dict[str, Any]) -> bool:
    kind = schema.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    return ("array" in kinds or "ARRAY" in kinds) and schema.get("items") is None


class SurfaceWarning(NamedTuple):
    message: str  # The cause, who it affects and its effect. It holds no tool text.
    places: tuple[tuple[str, str], ...] = ()  # Each tool's name, and the place in it or "".
    fix: str = ""


def surface_warnings(surface: Surface, old: Surface | None = None) -> list[SurfaceWarning]:
    """About the known definitions of any list, grouped by cause."""
    places: dict[str, dict[tuple[str, str], None]] = {}
    for tools in surface.lists:
        for warning in provider_warnings([entry.definition for entry in tools if entry.definition]):
            concerned = places.setdefault(warning.message, {})
            if warning.tool_name:
                concerned[warning.tool_name, ""] = None
    return [SurfaceWarning(message, tuple(concerned)) for message, concerned in places.items()]
