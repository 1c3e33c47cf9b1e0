"""Answering a request for structured output, such as a guardrail's or a router's."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.agent.arguments import (
    complete,
    listed_values,
    properties_of,
    simplest_value,
)
from pytest_tool_surface.sources.agent.handoffs import snake_case

# Where each API takes the schema of a structured reply.
_OUTPUT_SCHEMAS = (
    "response_format json_schema schema",
    "response_format json_schema",
    "response_format schema",
    "text format schema",
    "output_config format schema",
    "output_format schema",
    "generationConfig responseJsonSchema",
    "generationConfig responseSchema",
    "format",
)
# A guardrail usually lets a prompt pass if a field with such a word is true, and others are false.
_APPROVING = re.compile(
    r"acceptable|allowed|appropriate|compliant|in_scope|ok|on_topic|passed|relevant|safe|valid"
)


def output_schema(body: dict[str, Any]) -> dict[str, Any]:
    for path in _OUTPUT_SCHEMAS:
        found: Any = body
        for key in path.split():
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, dict):
            return found
    return {}


def is_output_tool(tool: Tool) -> bool:
    """As pydantic-ai names one. It is not called unasked, since a function may be behind it."""
    return bool(tool["name"].startswith("final_result"))


def choices(schema: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values of each boolean or enumerated field, with the likeliest to pass first."""
    found = {}
    for name, field in properties_of(schema).items():
        values = list(listed_values(field, schema))
        if _is_approving(name):
            values.sort(key=lambda value: value is not True)
        else:
            values.sort(key=lambda value: not (isinstance(value, str) and _is_approving(value)))
        if values:
            found[name] = values
    return found


def likeliest_values(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[0] for name, values in choices(schema).items()}


def fits(value: Any, schema: Mapping[str, Any]) -> bool:
    """An object fits if the schema has all of its keys, and allows the values that it lists."""
    if not schema:
        return False
    if not isinstance(value, dict):
        listed = list(listed_values(schema, schema))
        return value in listed if listed else type(value) is type(simplest_value(schema))
    fields, allowed = properties_of(schema), choices(schema)
    return all(
        key in fields and member in allowed.get(key, [member]) for key, member in value.items()
    )


def best_fit(replies: Sequence[Any], schema: Mapping[str, Any]) -> Any:
    """The reply that fits with the most keys, or None."""
    fitting = (reply for reply in replies if fits(reply, schema))
    return max(
        fitting, key=lambda reply: len(reply) if isinstance(reply, dict) else 0, default=None
    )


def reply_value(replies: Sequence[Any], schema: Mapping[str, Any]) -> Any:
    """The reply that fits, with whatever it leaves out made up."""
    given = best_fit(replies, schema)
    if not properties_of(schema):
        return simplest_value(schema) if given is None else given
    return complete({**likeliest_values(schema), **(given or {})}, schema)


def step_text(value: Any, schema: Mapping[str, Any]) -> str:
    """The answer of a `reply` step."""
    if isinstance(value, dict):
        value = complete(value, schema)
    return value if isinstance(value, str) else json.dumps(value)


def _is_approving(name: str) -> bool:
    return bool(_APPROVING.fullmatch(re.sub(r"^(?:.*_)?is_", "", snake_case(name))))
