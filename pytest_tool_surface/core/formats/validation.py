"""Validation by the shipped schemas, worded without quoting the input.

jsonschema's messages quote values and its paths quote keys, so a problem is described from the
schema's side alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from pytest_tool_surface import schemas
from pytest_tool_surface.core.formats.fast_validator import Validator, compile_validator
from pytest_tool_surface.core.pointers import Path

if TYPE_CHECKING:
    from jsonschema import ValidationError


_TYPES = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "minItems": "must have at least {} entries",
    "maxItems": "must have at most {} entries",
    "minProperties": "must have at least {} keys",
    "maxProperties": "must have at most {} keys",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "const": "must be {}",
    "uniqueItems": "must not repeat an entry",
}


@dataclass(frozen=True)
class Problem:
    location: Path  # May hold the user's keys: for finding a line, never for printing.
    message: str


def problems(value: Any, schema: str, definition: str = "", where: str = "") -> Iterator[Problem]:
    """What the shipped schema of that name finds wrong with `value`, found lazily.

    `definition` picks one of the schema's `$defs`, for the part of a file that is at `where`.
    A subschema's `title` words what it accepts: "must be <title>".
    """
    if _fast_validator(schema, definition)(value):
        return
    from jsonschema import Draft202012Validator

    root = _load(schema, definition)
    for error in Draft202012Validator(root).iter_errors(value):
        yield _describe(error, where, root.get("$defs", {}))


def _load(schema: str, definition: str) -> dict[str, Any]:
    root = schemas.load(schema)
    return {**root["$defs"][definition], "$defs": root["$defs"]} if definition else root


@cache
def _fast_validator(schema: str, definition: str) -> Validator:
    return compile_validator(_load(schema, definition))


def _describe(error: "ValidationError", where: str, definitions: dict[str, Any]) -> Problem:
    # Of the alternatives that failed, the user meant the one of the right type.
    for meant in error.context:
        if not any(
            other.validator == "type" and not other.path
            for other in error.context
            if other.schema_path[0] == meant.schema_path[0]
        ):
            return _describe(meant, where, definitions)
    location = tuple(error.absolute_path)
    subject = (where + _safe_path(error)).lstrip(".") or "the top level"
    schema: Any = error.schema
    instance: Any = error.instance
    rule: Any = error.validator_value
    if error.validator == "additionalProperties":
        known = schema.get("properties", {})
        key = next(key for key in instance if key not in known)
        advice = _place_of(key, known, definitions) or suggest(key, list(known))
        return Problem((*location, key), f"{subject} has an unknown key; {advice}")
    if error.validator == "required":
        missing = next(key for key in rule if key not in instance)
        return Problem((*location, missing), f"{subject} needs the key '{missing}'")
    if "propertyNames" in error.absolute_schema_path:
        location, subject = (*location, instance), f"each key of {subject}"
    if error.validator == "enum":
        # The nearest value can mean another thing, as claude-code does beside claude-desktop.
        advice = suggest(instance, list(map(str, rule)), list_all=True)
        return Problem(location, f"{subject} is unknown; {advice}")
    if "title" in schema:
        return Problem(location, f"{subject} must be {schema['title']}")
    if error.validator == "type":
        kinds = [rule] if isinstance(rule, str) else rule
        return Problem(location, f"{subject} must be {' or '.join(_TYPES[k] for k in kinds)}")
    wording = _BOUNDS.get(str(error.validator), "is not of a form that the schema allows")
    return Problem(location, f"{subject} {wording.format(rule)}")


def _place_of(key: object, known: dict[str, Any], definitions: dict[str, Any]) -> str:
    """Advice for a key that was written one level too high."""
    for parent, child in known.items():
        entries = child.get("additionalProperties") if isinstance(child, dict) else None
        for place, schema in ((parent, child), (f"an entry of {parent}", entries)):
            if isinstance(schema, dict):
                resolved = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
                if key in resolved.get("properties", ()):
                    return f"move {key} under {place}"
    return ""


def suggest(typed: object, known: list[str], list_all: bool = False) -> str:
    import difflib

    by_lower = {name.lower(): name for name in known}
    close = (
        difflib.get_close_matches(typed.lower()[:100], by_lower, 1, 0.7)
        if type(typed) is str
        else []
    )
    choices = f"use one of: {', '.join(known)}"
    if not close:
        return choices
    return f"did you mean '{by_lower[close[0]]}'?" + (f" If not, {choices}" if list_all else "")


def _safe_path(error: "ValidationError") -> str:
    """The path, with `*` for each key that the schema itself does not name."""
    named = set(error.absolute_schema_path)
    parts = (
        f"[{part}]" if isinstance(part, int) else f".{part if part in named else '*'}"
        for part in error.absolute_path
    )
    return "".join(parts)
