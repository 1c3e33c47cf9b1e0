"""Making up the required values that a plan leaves out of a call or a reply."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_tool_surface.core.pointers import follow_reference

_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00",
    "email": "x@example.invalid",
    "uri": "https://example.invalid/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_MOST_VALUES = 500  # A schema can refer to itself.
_DEEPEST = 40
_LONGEST = 1000


def complete(given: Mapping[str, Any], schema: Any) -> dict[str, Any]:
    """`given`, plus the simplest value for each required property that it lacks."""
    return _Maker(schema).make_object(schema, given, 0)


def simplest_value(schema: Any) -> Any:
    return _Maker(schema).make(schema, 0)


def listed_values(schema: Any, root: Any, depth: int = 4) -> Iterator[Any]:
    """The values that a schema enumerates, which for a boolean are false and true."""
    if not isinstance(schema, dict) or depth == 0:
        return
    if "const" in schema or "enum" in schema:
        yield from [schema["const"]] if "const" in schema else _items(schema["enum"])
    elif _type(schema) == "boolean":
        yield from (False, True)
    for option in [*_alternatives(schema)[:64], _referenced_schema(schema, root)]:
        yield from listed_values(option, root, depth - 1)


def properties_of(schema: Any) -> dict[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def required_by(schema: Any) -> list[str]:
    required = _items(schema.get("required")) if isinstance(schema, dict) else []
    return [name for name in required if isinstance(name, str)]


class _Maker:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._budget = _MOST_VALUES

    def make_object(self, schema: Any, given: Mapping[str, Any], depth: int) -> dict[str, Any]:
        schema = self._resolve(schema)
        properties = properties_of(schema)
        made = dict(given)
        for name, value in given.items():
            if isinstance(value, dict):
                made[name] = self.make_object(properties.get(name), value, depth + 1)
        for name in required_by(schema):
            if name not in made:
                made[name] = self.make(properties.get(name), depth + 1)
        return made

    def make(self, schema: Any, depth: int) -> Any:
        self._budget -= 1
        if self._budget < 0 or depth > _DEEPEST:
            return None
        schema = self._resolve(schema)
        if "const" in schema:
            return schema["const"]
        if values := _items(schema.get("enum")):
            return values[0]
        kind = _type(schema)
        if kind == "object":
            return self.make_object(schema, {}, depth)
        if kind == "array":
            size = _size(schema.get("minItems"))
            return [self.make(schema.get("items"), depth + 1) for _ in range(size)]
        if kind in ("integer", "number"):
            return _number(schema)
        length = _size(schema.get("minLength")) or 1
        text = _FORMATS.get(str(schema.get("format"))) or "x" * length
        return {"boolean": False, "null": None}.get(kind, text)

    def _resolve(self, schema: Any) -> dict[str, Any]:
        """Follow references, and take the first of several alternatives."""
        for _ in range(_DEEPEST):
            if not isinstance(schema, dict):
                break
            options = _alternatives(schema)
            if "$ref" in schema:
                schema = _referenced_schema(schema, self._root)
            elif options and "properties" not in schema:
                schema = options[0]
            else:
                return schema
        return {}


def _alternatives(schema: dict[str, Any]) -> list[Any]:
    return [option for key in ("anyOf", "oneOf", "allOf") for option in _items(schema.get(key))]


def _referenced_schema(schema: Mapping[str, Any], root: Any) -> Any:
    """What a schema's local `$ref` points at, or None."""
    found = follow_reference(root, schema.get("$ref"))
    return found[1] if found else None


def _type(schema: dict[str, Any]) -> str:
    kind = schema.get("type", "object" if "properties" in schema else "string")
    return str(next(iter(_items(kind)), kind)).lower()  # Gemini writes types in capitals.


def _number(schema: dict[str, Any]) -> float:
    """Zero, or the nearest value that the bounds allow."""
    bounds = {
        key: value
        for key, value in schema.items()
        if type(value) is int or (type(value) is float and math.isfinite(value))
    }
    lowest = math.ceil(bounds.get("minimum", 0))
    if "exclusiveMinimum" in bounds:
        lowest = math.floor(bounds["exclusiveMinimum"]) + 1
    value = max(lowest, 0)
    if "exclusiveMaximum" in bounds:
        value = min(value, math.ceil(bounds["exclusiveMaximum"]) - 1)
    return min(value, bounds.get("maximum", value))


def _size(value: Any) -> int:
    return min(max(value, 0), _LONGEST) if isinstance(value, int) else 0


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
