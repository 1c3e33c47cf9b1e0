"""The parts of a definition that drift separately.

A word is a keyword only where JSON Schema expects one: a parameter may be named `title`, and a
default may have a member named `description`.
"""

from collections.abc import Callable
from typing import Any

from pytest_tool_surface.core.observation import Tool

Path = tuple[str | int, ...]

SCHEMAS = ("inputSchema", "outputSchema")
# Each facet's key in a lock row, and the category of a change in it.
CATEGORIES = {
    "description": "description-changed",
    "schemaLabels": "schema-labels-changed",
    "inputSchema": "input-schema-changed",
    "outputSchema": "output-schema-changed",
    "annotations": "annotations-changed",
    "otherFields": "other-fields-changed",
}

_WORDS = {"description": "description", "title": "schemaLabels", "$schema": "schemaLabels"}
_BY_NAME = {
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions", "defs"),
}
_HOLDERS = _BY_NAME | {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("any_of", "additional_properties"),  # As Gemini's SDK dumps them.
}
_UNSETTLED = _HOLDERS | {"required"}


def settle(tool: Tool) -> tuple[Tool, dict[Path, list[str]]]:
    """The definition with every `required` sorted, and each object's parameters in their order."""
    orders: dict[Path, list[str]] = {}

    def visit(schema: Any, path: Path) -> Any:
        if type(schema) is not dict or _UNSETTLED.isdisjoint(schema):
            return schema
        schema = _map_subschemas(schema, path, visit)
        required, properties = schema.get("required"), schema.get("properties")
        if type(required) is list and set(map(type, required)) == {str}:
            schema["required"] = sorted(required)
        if type(properties) is dict and len(properties) > 1:
            orders[path] = list(properties)
        return schema

    settled = tool.copy()
    for key in SCHEMAS:
        if key in tool:
            settled[key] = visit(tool[key], (key,))
    return settled, dict(sorted(orders.items())) if len(orders) > 1 else orders


def split(settled: Tool) -> dict[str, dict[Path, Any]]:
    """For each facet that the tool has, its values by path. Together they are all but the name."""
    facets: dict[str, dict[Path, Any]] = {}

    def visit(schema: Any, path: Path) -> Any:
        if type(schema) is not dict:
            return schema
        schema = _map_subschemas(schema, path, visit)
        for keyword, facet in _WORDS.items():
            if type(schema.get(keyword)) is str:
                facets.setdefault(facet, {})[(*path, keyword)] = schema.pop(keyword)
        return schema

    for key, value in settled.items():
        if key in SCHEMAS:
            facets[key] = {(key,): visit(value, (key,))}
        elif key != "name":
            facet = key if key in ("description", "annotations") else "otherFields"
            facets.setdefault(facet, {})[(key,)] = value
    return facets


def _map_subschemas(
    schema: dict[str, Any], path: Path, visit: Callable[[Any, Path], Any]
) -> dict[str, Any]:
    """A copy with `visit` applied to each direct subschema."""
    copy = schema.copy()
    for keyword in filter(_HOLDERS.__contains__, schema):
        held = schema[keyword]
        if keyword in _BY_NAME:
            if type(held) is dict:
                copy[keyword] = {
                    key: visit(each, (*path, keyword, key)) for key, each in held.items()
                }
        elif type(held) is list:
            copy[keyword] = [visit(each, (*path, keyword, n)) for n, each in enumerate(held)]
        else:
            copy[keyword] = visit(held, (*path, keyword))
    return copy
