"""Read a schema of any draft or spelling into one form that separates rules from prose."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.impact import keywords
from pytest_tool_surface.core.impact.budget import Undecidable
from pytest_tool_surface.core.impact.model import value_at
from pytest_tool_surface.core.pointers import Path, follow_reference

# "fraction" is a number that is not an integer, so that no two types overlap.
TYPES = ("string", "integer", "fraction", "boolean", "array", "object", "null")
_TYPES = {name: frozenset([name]) for name in TYPES if name != "fraction"}
_TYPES["number"] = frozenset(["integer", "fraction"])
_PLAIN_NOTES = {*keywords.PROSE, "title"}
_BRANCHES = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}


class Node(dict[str, Any]):
    """A schema's rules, with the keywords of draft 2020-12. Equal nodes accept the same values.

    `type` is a set of TYPES, `enum` maps `value_key` to values and stands for `const` too, `$ref`
    is a `Reference`, and `externalRef` is a reference that leads outside the schema.
    """

    __slots__ = ("at", "name", "notes", "source")
    at: Path  # Where the definition has it. Empty for `true`, `false` and other shared nodes.
    source: dict[str, Any]  # As it is written.
    name: str  # Its name under `$defs`, if it has one.
    notes: dict[str, Any]  # Prose, and keywords that we do not know or that are malformed.

    def __init__(self, **rules: Any) -> None:
        if rules:
            self.update(rules)
        self.at, self.source, self.name, self.notes = (), {}, "", {}


class Reference:
    """Compared by identity, so that comparing two nodes never follows a cycle."""

    node: Node


ANYTHING = Node()
NOTHING = Node(type=frozenset())
NULL = Node(type=_TYPES["null"])


def value_key(value: Any) -> str | bytes:
    """A key under which `1` and `1.0` are the same value, and `1` and `true` are not."""
    return value if type(value) is str else canonical(value)


def with_branches(nodes: Iterable[Node]) -> list[Node]:
    """The nodes, and every node that says something about the same value."""
    found = list(nodes)
    if len(found) == 1 and _BRANCHES.isdisjoint(found[0]):
        return found
    seen = set(map(id, found))
    for node in found:
        for branch in _branches(node):
            if id(branch) not in seen:
                seen.add(id(branch))
                found.append(branch)
    return found


def _branches(node: Node) -> Iterator[Node]:
    for keyword in filter(_BRANCHES.__contains__, node):
        held = node[keyword]
        if isinstance(held, Reference):
            yield held.node
        elif isinstance(held, Node):
            yield held
        else:
            yield from held.values() if isinstance(held, dict) else held


class SchemaDocument:
    """A whole schema. Only references into the schema itself are followed."""

    def __init__(self, schema: Any, field: str) -> None:
        self.schema = {} if schema is None else schema
        self.draft = keywords.draft_of(schema)
        self.size = 0
        self._rules = keywords.RULES_BY_DRAFT[self.draft or keywords.LATEST]
        self._references: dict[Path, Reference] = {}
        self._unread: list[Path] = []
        if not _is_schema(self.schema):
            raise Undecidable("it is not a JSON Schema")
        self.root = self._read(self.schema, (field,))
        for path in self._unread:
            node = self._read(value_at(self.schema, path), (field, *path))
            self._references[path].node = node
            if node.at and path:
                node.name = str(path[-1])

    def _read(self, schema: dict[str, Any] | bool, at: Path) -> Node:
        if isinstance(schema, bool):
            return ANYTHING if schema else NOTHING
        self.size += len(schema) + 1
        fields, spellings = schema, {}
        if None in schema.values() or not keywords.GEMINI_SPELLINGS.keys().isdisjoint(schema):
            fields = keywords.respell(schema)
            spellings = {keywords.GEMINI_SPELLINGS.get(key): key for key in schema.keys() - fields}
        node = Node()
        node.at, node.source = at, schema
        # Before draft 2019-09, the keywords beside a `$ref` have no effect.
        rules = {"$ref"} if "$ref" in fields and self._is_before(2019) else self._rules
        for key, value in fields.items():
            if key in _PLAIN_NOTES:
                node.notes[key] = value
            elif key not in rules or not self._read_rule(
                node, key, value, fields, (*at, spellings.get(key, key))
            ):
                self._read_other(node, key, value, schema is self.schema)
        if fields.get("nullable") is True and self._has_nullable(schema, node):
            del node.notes["nullable"]
            optional = Node(anyOf=[node, NULL])
            optional.at, optional.source = at, schema
            return optional
        return node

    def _has_nullable(self, schema: dict[str, Any], node: Node) -> bool:
        """No draft has it. Gemini's dialect does, but OpenAPI says that an `enum` overrules it."""
        is_gemini = str(schema.get("type")).isupper() or schema.get("any_of") is not None
        return is_gemini and "$schema" not in self.schema and "enum" not in node

    def _read_rule(
        self, node: Node, key: str, value: Any, fields: dict[str, Any], at: Path
    ) -> bool:
        """Add a rule to the node. Return False if its value is malformed."""
        rule: Any = None
        if key == "type":
            rule = _read_type(value)
        elif key in ("enum", "const"):
            key, rule = "enum", _read_values([value] if key == "const" else value, node)
            self.size += len(rule or ())
        elif key == "required":
            rule = dict.fromkeys(value) if _is_list_of_names(value) else None
        elif key in keywords.NUMBERS:
            if key.startswith("exclusive") and isinstance(value, bool) == self._is_before(6):
                if not isinstance(value, bool):
                    rule = _read_number(key, value)
                elif value:
                    rule = _read_number(key, fields.get(key.removeprefix("exclusive").lower()))
                else:
                    return True
            elif not key.startswith("exclusive"):
                rule = _read_number(key, value)
        elif key in ("pattern", "format"):
            rule = value if isinstance(value, str) else None
        elif key == "uniqueItems":
            rule = value if isinstance(value, bool) else None
        elif key == "$ref":
            rule = self._resolve(value) if isinstance(value, str) else None
            if rule is None and isinstance(value, str):
                key, rule = "externalRef", value
        elif key in ("dependencies", "dependentRequired"):
            return isinstance(value, dict) and self._read_dependencies(node, key, value, at)
        elif key == "items" and isinstance(value, list) and self._is_before(2020):
            key, rule = "prefixItems", self._read_schemas("prefixItems", value, at)
        elif key == "additionalItems":
            if not isinstance(fields.get("items"), list):
                return False
            key, rule = "items", self._read_schemas("items", value, at)
        else:
            rule = self._read_schemas(key, value, at)
        if rule is not None:
            node[key] = rule
        return rule is not None

    def _read_schemas(self, key: str, value: Any, at: Path) -> Any:
        if key in keywords.SCHEMA_MAPS:
            if isinstance(value, dict) and all(map(_is_schema, value.values())):
                return {name: self._read(schema, (*at, name)) for name, schema in value.items()}
        elif key in keywords.SCHEMA_LISTS:
            if isinstance(value, list) and all(map(_is_schema, value)):
                return [self._read(schema, (*at, index)) for index, schema in enumerate(value)]
        elif _is_schema(value):
            return self._read(value, at)
        return None

    def _read_dependencies(self, node: Node, key: str, value: dict[str, Any], at: Path) -> bool:
        """A list of names means the same as a schema that requires them."""
        schemas = {
            name: {"required": dependency} if isinstance(dependency, list) else dependency
            for name, dependency in value.items()
        }
        rule = self._read_schemas("dependentSchemas", schemas, at)
        if rule is not None:
            node["dependentRequired" if key == "dependentRequired" else "dependentSchemas"] = rule
        return rule is not None

    def _read_other(self, node: Node, key: str, value: Any, is_root: bool) -> None:
        if key in keywords.DEFINITIONS and isinstance(value, dict):
            return
        if key in ("$dynamicRef", "$recursiveRef") or (key == "$id" and not is_root):
            raise Undecidable("it uses a nested `$id` or a dynamic reference")
        if key == "$schema" and keywords.draft_of({key: value}) != self.draft:
            raise Undecidable("it mixes drafts of JSON Schema")
        if key == "$schema" and self.draft is None:
            node.notes[key] = value
        elif key not in keywords.LABELS and not (key == "nullable" and value is False):
            if isinstance(value, dict | list) and "'$ref'" in repr(value):
                raise Undecidable("it has a `$ref` inside an unknown or malformed keyword")
            node.notes[key] = value

    def _resolve(self, uri: str) -> Reference | None:
        """None if the reference leads to another document, or to nothing."""
        base, _, pointer = uri.partition("#")
        if (base and "$id" in self.schema) or (not base and pointer[:1] not in ("", "/")):
            raise Undecidable("it has a `$ref` to an `$id` or an `$anchor`")
        path, target = follow_reference(self.schema, uri or "#") or ((), None)
        if not _is_schema(target):
            return None
        if path not in self._references:
            self._references[path] = Reference()
            self._unread.append(path)
        return self._references[path]

    def _is_before(self, draft: int) -> bool:
        return self.draft is not None and self.draft < draft


def _is_schema(value: Any) -> bool:
    return isinstance(value, (dict, bool))


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str}


def _read_type(value: Any) -> frozenset[str] | None:
    if isinstance(value, str):
        return _TYPES.get(value.lower())
    if _is_list_of_names(value) and _TYPES.keys() >= set(value):
        return frozenset().union(*map(_TYPES.__getitem__, value))
    return None


def _read_values(values: Any, node: Node) -> dict[str | bytes, Any] | None:
    if not isinstance(values, list):
        return None
    keyed = {value_key(value): value for value in values}
    return {key: keyed[key] for key in node["enum"] if key in keyed} if "enum" in node else keyed


def _read_number(keyword: str, value: Any) -> float | None:
    if type(value) is not int and not (type(value) is float and math.isfinite(value)):
        return None
    if keyword == "multipleOf":
        return value if value > 0 else None
    if keyword.lower().endswith(("minimum", "maximum")):
        return value
    return int(value) if value >= 0 and value == int(value) else None
