"""The parts of a definition that drift separately.

A word is a keyword only where JSON Schema expects one: a parameter may be named `title`, and a
default may have a member named `description`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pytest_tool_surface.core.pointers import Path
from pytest_tool_surface.core.surface.observation import Tool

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
_WITH_REQUIRED = _HOLDERS | {"required"}
_SPLIT = _HOLDERS | _WORDS.keys()

Orders = dict[Path, list[str]]
Facets = dict[str, dict[Path, Any]]


def normalize_required(tool: Tool) -> tuple[Tool, Orders]:
    """The definition with every `required` sorted, and each object's parameters in their order."""
    normalized, orders = tool.copy(), Orders()
    for key in SCHEMAS:
        if type(tool.get(key)) is dict:
            normalized[key] = _sort_required(tool[key], (key,), orders)
    return normalized, dict(sorted(orders.items())) if len(orders) > 1 else orders


def split(normalized: Tool) -> Facets:
    """For each facet that the tool has, its values by path. Together they are all but the name."""
    facets = Facets()
    for key, value in normalized.items():
        if key in SCHEMAS:
            facets[key] = {(key,): _split(value, (key,), facets) if type(value) is dict else value}
        elif key != "name":
            facet = key if key in ("description", "annotations") else "otherFields"
            facets.setdefault(facet, {})[(key,)] = value
    return facets


def map_schemas(
    schema: dict[str, Any], change: Callable[[dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """A copy in which `change` has edited a copy of each subschema, the innermost first."""
    schema = schema.copy()
    for holder, key, _ in _subschemas(schema, (), None):
        holder[key] = map_schemas(holder[key], change)
    return change(schema)


def _sort_required(schema: dict[str, Any], path: Path, orders: Orders) -> dict[str, Any]:
    schema = schema.copy()
    for holder, key, place in _subschemas(schema, path, _WITH_REQUIRED):
        holder[key] = _sort_required(holder[key], place, orders)
    required, properties = schema.get("required"), schema.get("properties")
    if type(required) is list and set(map(type, required)) == {str}:
        schema["required"] = sorted(required)
    if type(properties) is dict and len(properties) > 1:
        orders[path] = list(properties)
    return schema


def _split(schema: dict[str, Any], path: Path, facets: Facets) -> dict[str, Any]:
    schema = schema.copy()
    for keyword, facet in _WORDS.items():
        if type(schema.get(keyword)) is str:
            facets.setdefault(facet, {})[(*path, keyword)] = schema.pop(keyword)
    for holder, key, place in _subschemas(schema, path, _SPLIT):
        holder[key] = _split(holder[key], place, facets)
    return schema


def _subschemas(
    schema: dict[str, Any], path: Path, wanted: set[str] | None
) -> Iterator[tuple[Any, str | int, Path]]:
    """Where each direct subschema is held, and its path. `wanted` keywords filter them.

    `schema` is a copy, and so is each holder, so the caller may replace what they hold.
    """
    for keyword in filter(_HOLDERS.__contains__, schema):
        held, by_name = schema[keyword], keyword in _BY_NAME
        if type(held) is (dict if by_name else list):
            schema[keyword] = held.copy()
            for key, part in schema[keyword].items() if by_name else enumerate(held):
                if type(part) is dict and not (wanted and wanted.isdisjoint(part)):
                    yield schema[keyword], key, (*path, keyword, key)
        elif type(held) is dict and not (wanted and wanted.isdisjoint(held)):
            yield schema, keyword, (*path, keyword)
