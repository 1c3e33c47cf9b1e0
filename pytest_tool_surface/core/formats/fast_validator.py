"""A fast validator made from a schema, so that valid files never wait for jsonschema.

jsonschema takes longer to import than a small run takes, and seconds to validate a large lock. This
accepts only what jsonschema would. It rejects a keyword that it does not know, and whatever it
rejects goes to jsonschema, which decides.
"""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

Validator = Callable[[Any], object]

_TYPES: dict[str, set[type]] = {
    "object": {dict},
    "array": {list},
    "string": {str},
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "null": {type(None)},
}
_NOT_ASSERTIONS = {"$schema", "$id", "$defs", "$comment", "title", "description", "default"}
_MAX_REMEMBERED = 4096


def compile_validator(root: dict[str, Any]) -> Validator:
    """`root` may refer to its own `$defs`, without cycles."""

    def build(schema: Any) -> Validator:
        if isinstance(schema, bool):
            return lambda _: schema
        keywords = schema.keys() - _NOT_ASSERTIONS
        # Digests and positions are most of any lock, so each is one call.
        if keywords == {"type", "pattern"} and schema["type"] == "string":
            search = re.compile(schema["pattern"]).search
            return lambda value: type(value) is str and search(value)
        if keywords == {"type", "minimum", "maximum"} and schema["type"] == "integer":
            least, most = schema["minimum"], schema["maximum"]
            return lambda value: type(value) is int and least <= value <= most
        if keywords & _MEMBER_KEYWORDS and schema.get("type") == "object":
            keywords.remove("type")
        checks = [keyword(name, schema[name]) for name in keywords - _MEMBER_KEYWORDS]
        if keywords & _MEMBER_KEYWORDS:
            checks.append(_members(schema, build))
        return checks[0] if len(checks) == 1 else _all_of(checks)

    def keyword(name: str, rule: Any) -> Validator:
        if name == "$ref" and rule.startswith("#/$defs/"):
            return build(root["$defs"][rule.removeprefix("#/$defs/")])
        if name == "anyOf":
            options = [build(option) for option in rule]
            return lambda value: any(option(value) for option in options)
        if name == "items" and (accept_all := _digest_rows(rule, root.get("$defs", {}))):
            return accept_all
        if name in ("items", "propertyNames"):
            kind, accept = list if name == "items" else dict, build(rule)
            return lambda value: type(value) is not kind or all(map(accept, value))
        return _assertion(name, rule)

    return build(root)


_MEMBER_KEYWORDS = {"properties", "additionalProperties", "required"}


def _members(schema: dict[str, Any], build: Callable[[Any], Validator]) -> Validator:
    named = {key: build(member) for key, member in schema.get("properties", {}).items()}
    other = build(schema.get("additionalProperties", True))
    required, other_types = set(schema.get("required", ())), schema.get("type") != "object"

    def accept(value: Any) -> bool:
        if type(value) is not dict:
            return other_types
        for key, member in value.items():
            if not named.get(key, other)(member):
                return False
        return value.keys() >= required

    return accept


def _digest_rows(row: Any, definitions: dict[str, Any]) -> Validator | None:
    """For a list of closed objects whose members all have one pattern, as the rows of a lock do.

    It makes no Python call for each row.
    """
    if not isinstance(row, dict) or row.keys() != {"type", *_MEMBER_KEYWORDS}:
        return None
    first, *others = [*row["properties"].values()] or [None]
    if row["type"] != "object" or row["additionalProperties"] is not False:
        return None
    if (
        not isinstance(first, dict)
        or first.keys() != {"$ref"}
        or any(other != first for other in others)
    ):
        return None
    member = definitions.get(first["$ref"].removeprefix("#/$defs/"), {})
    if member.keys() - _NOT_ASSERTIONS != {"type", "pattern"} or member["type"] != "string":
        return None
    search, allowed, required = (
        re.compile(member["pattern"]).search,
        set(row["properties"]),
        set(row["required"]),
    )

    matched: set[str] = set()  # Surfaces share most of their digests.

    def accept(rows: Any) -> bool:
        if type(rows) is not list:
            return True
        try:
            values = set(chain.from_iterable(map(dict.values, rows))) - matched
            if not all(map(search, values)):
                return False
        except TypeError:  # A row that is not an object, or a member that is not a string.
            return False
        if len(matched) + len(values) < _MAX_REMEMBERED:
            matched.update(values)
        return all(required <= keys <= allowed for keys in set(map(frozenset, rows)))

    return accept


def _all_of(checks: list[Validator]) -> Validator:
    def accept(value: Any) -> bool:
        for check in checks:  # noqa: SIM110 (twice as fast as a generator)
            if not check(value):
                return False
        return True

    return accept


def _assertion(name: str, rule: Any) -> Validator:
    if name == "type":
        kinds = set().union(*(_TYPES[kind] for kind in ([rule] if type(rule) is str else rule)))
        return lambda value: type(value) in kinds
    if name in ("enum", "const"):
        allowed = {(type(item), item) for item in (rule if name == "enum" else [rule])}
        return lambda value: type(value) not in (dict, list) and (type(value), value) in allowed
    if name == "pattern":
        return lambda value: type(value) is not str or re.search(rule, value)
    if name == "minimum":
        return lambda value: type(value) not in (int, float) or value >= rule
    if name == "maximum":
        return lambda value: type(value) not in (int, float) or value <= rule
    sized = {"Items": list, "Length": str, "Properties": dict}.get(name[3:])
    if sized and name.startswith("min"):
        return lambda value: type(value) is not sized or len(value) >= rule
    if sized and name.startswith("max"):
        return lambda value: type(value) is not sized or len(value) <= rule
    return lambda _: False
