"""A plan's `normalize`: removing the differences that were approved as harmless.

Changing what any of these steps does to a text breaks the locks that use the step.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.placeholders import map_strings
from pytest_tool_surface.core.surface import facets
from pytest_tool_surface.core.surface.digests import Memo
from pytest_tool_surface.core.surface.observation import (
    Observation,
    Tool,
    join_instructions,
    split_instructions,
)

Normalization = Mapping[str, Any]

_UNORDERED = ("enum", "type", "anyOf", "oneOf", "any_of", "one_of")
_BLANK_LINE = re.compile(r"^ +$", re.MULTILINE)


def tool_normalizer(options: Normalization, memo: Memo) -> Callable[[Tool], Tool]:
    """A tool that needs no change stays the same object. `ignore` applies later, to findings."""
    if options.keys() <= {"dedent", "ignore"}:  # It takes less time than looking the result up.
        return lambda tool: normalize_tool(tool, options)
    purpose = repr(options)

    def changed(tool: Tool) -> Tool:
        return {} if (new := normalize_tool(tool, options)) is tool else new

    return lambda tool: memo.by_value(purpose, changed, tool) or tool


def normalize_texts(observation: Observation, options: Normalization) -> Observation:
    """With what it has besides the tools normalized."""
    if not (observation.texts and options.keys() - {"ignore"}):
        return observation
    texts = split_instructions(observation.instructions)
    return replace(
        observation,
        instructions=join_instructions(normalize_text(text, options) for text in texts),
        prompts=tuple(normalize_tool(prompt, options) for prompt in observation.prompts),
        resources=tuple(normalize_tool(item, options) for item in observation.resources),
    )


def normalize_tool(tool: Tool, options: Normalization) -> Tool:
    if options.get("dedent"):
        tool = _dedent_descriptions(tool)
    if options.get("replace"):
        replaced = map_strings(tool, lambda text: replace_all(text, options))
        if "name" in tool:
            replaced["name"] = replaced["name"] or tool["name"]
        tool = tool if replaced == tool else replaced
    if options.get("sortLists"):
        tool = tool | {
            key: facets.map_schemas(tool[key], _sort_lists)
            for key in facets.SCHEMAS
            if type(tool.get(key)) is dict
        }
    return tool


def normalize_text(text: str, options: Normalization) -> str:
    return replace_all(_dedent(text) if options.get("dedent") else text, options)


def replace_all(text: str, options: Normalization) -> str:
    for pattern, replacement in options.get("replace", ()):
        text = re.sub(pattern, replacement.replace("\\", r"\\"), text)
    return text


def is_regex(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return False
    return True


def _dedent(text: str) -> str:
    """The same for a docstring before Python 3.13 and after, when the compiler dedents it."""
    if "\n " in text or "\t" in text:
        text = inspect.cleandoc(_BLANK_LINE.sub("", text.expandtabs()))
    return text.strip(" \n")


def _dedent_descriptions(value: Any) -> Any:
    """Only what changes is copied, because most descriptions are not indented."""
    result = value
    for key, member in value.items() if type(value) is dict else enumerate(value):
        kind = type(member)
        if kind is dict or kind is list:
            new = _dedent_descriptions(member)
        elif key == "description" and kind is str:
            new = _dedent(member)
        else:
            continue
        if new is not member:
            if result is value:
                result = value.copy()
            result[key] = new
    return result


def _sort_lists(schema: dict[str, Any]) -> dict[str, Any]:
    for keyword in _UNORDERED:
        if type(schema.get(keyword)) is list:
            schema[keyword] = sorted(schema[keyword], key=_sort_key)
    return schema


def _sort_key(item: Any) -> tuple[bytes, bytes]:
    """Structure comes first, so that a reworded description does not also move an alternative."""
    if type(item) is not dict:
        return canonical(item), b""
    whole = facets.normalize_required({"inputSchema": item})[0]
    return canonical(list(facets.split(whole)["inputSchema"].values())), canonical(whole)
