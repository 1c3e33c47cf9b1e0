"""A shape is one alternative of a schema, with no `$ref`, `allOf` or `anyOf` left to follow."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

from pytest_tool_surface.core.impact.nodes import NOTHING, TYPES, Node, with_branches

Nodes = tuple[Node, ...]  # A value must fit all of them.

_ALL_TYPES = frozenset(TYPES)
_JSON_TYPES = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}
_SIZE_KEYWORDS = {"Length": "string", "Items": "array", "Properties": "object"}
# Rules that are only compared for equality: the types that each applies to, and the keywords that
# its meaning depends on.
_OPAQUE: dict[str, tuple[frozenset[str], tuple[str, ...]]] = {
    "oneOf": (_ALL_TYPES, ()),  # That at most one branch fits. The rest of it is an `anyOf`.
    "not": (_ALL_TYPES, ()),
    "if": (_ALL_TYPES, ("then", "else")),
    "externalRef": (_ALL_TYPES, ()),
    "format": (frozenset(["string", "integer", "fraction"]), ()),
    "contains": (frozenset(["array"]), ("minContains", "maxContains")),
    "unevaluatedItems": (frozenset(["array"]), ()),
    "dependentRequired": (frozenset(["object"]), ()),
    "dependentSchemas": (frozenset(["object"]), ()),
    "propertyNames": (frozenset(["object"]), ()),
    "patternProperties": (frozenset(["object"]), ("additionalProperties",)),
    "unevaluatedProperties": (frozenset(["object"]), ()),
}


class Bound(NamedTuple):
    value: float
    exclusive: bool = False


class OpaqueRule(NamedTuple):
    keyword: str
    value: Any
    context: Any


class Shape:
    """The rules of several nodes, merged."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.types = _ALL_TYPES
        self.values: dict[str | bytes, Any] | None = None
        self.minimum, self.maximum = Bound(-math.inf), Bound(math.inf)
        self.multiples: list[float] = []
        self.patterns: list[str] = []
        self.unique = False
        self.declared: dict[str, Any] = {}
        self.required: dict[str, None] = {}
        self.prefix_length = 0
        self._sizes: dict[str, tuple[int, float]] = {}
        self._opaque: list[OpaqueRule] = []
        for node in nodes:
            for keyword, rule in node.items():
                self._add(node, keyword, rule)
        if any(factor == int(factor) for factor in self.multiples):
            self.types -= {"fraction"}
        if self.values is not None:
            self.types &= set(map(type_of, self.values.values()))

    def _add(self, node: Node, keyword: str, rule: Any) -> None:
        if keyword == "type":
            self.types &= rule
        elif keyword == "properties":
            self.declared |= rule
        elif keyword == "required":
            self.required |= rule
        elif keyword == "enum":
            known = rule if self.values is None else self.values
            self.values = {key: value for key, value in known.items() if key in rule}
        elif keyword in ("minimum", "exclusiveMinimum"):
            self.minimum = max(self.minimum, Bound(rule, keyword != "minimum"))
        elif keyword in ("maximum", "exclusiveMaximum"):
            bound = Bound(rule, keyword != "maximum")
            self.maximum = min(self.maximum, bound, key=lambda b: (b.value, not b.exclusive))
        elif keyword[:3] in ("min", "max") and keyword[3:] in _SIZE_KEYWORDS:
            limits = (rule, math.inf) if keyword[:3] == "min" else (0, rule)
            self._limit_size(_SIZE_KEYWORDS[keyword[3:]], *limits)
        elif keyword == "items" and rule is NOTHING:
            self._limit_size("array", 0, len(node.get("prefixItems", ())))
        elif keyword == "prefixItems":
            self.prefix_length = max(self.prefix_length, len(rule))
        elif keyword == "multipleOf":
            self.multiples.append(rule)
        elif keyword == "pattern":
            self.patterns.append(rule)
        elif keyword == "uniqueItems":
            self.unique |= rule
        elif keyword == "propertyNames" and rule in ({}, {"type": {"string"}}):
            pass  # Every name is a string.
        elif keyword in _OPAQUE:
            self._opaque.append(OpaqueRule(keyword, rule, _context(node, keyword)))

    def _limit_size(self, kind: str, least: int, most: float) -> None:
        known = self.size(kind)
        self._sizes[kind] = max(known[0], least), min(known[1], most)

    def size(self, kind: str) -> tuple[int, float]:
        """The least and greatest length of a string, an array or an object."""
        return self._sizes.get(kind, (0, math.inf))

    def opaque(self, kind: str) -> list[OpaqueRule]:
        return [rule for rule in self._opaque if kind in _OPAQUE[rule.keyword][0]]

    def integers(self) -> tuple[float, float]:
        """The least and greatest integer within the bounds."""
        (low, open_low), (high, open_high) = self.minimum, self.maximum
        if low != -math.inf:
            low = math.floor(low) + 1 if open_low else math.ceil(low)
        if high != math.inf:
            high = math.ceil(high) - 1 if open_high else math.floor(high)
        return low, high

    def member(self, name: str | None) -> Nodes:
        """What an object's member must fit. None stands for any name that is not declared."""
        found = []
        for node in self.nodes:
            if name in node.get("properties", ()):
                found.append(node["properties"][name])
            elif "additionalProperties" in node and "patternProperties" not in node:
                found.append(node["additionalProperties"])
        return tuple(found)

    def item(self, index: int) -> Nodes:
        found = []
        for node in self.nodes:
            if index < len(node.get("prefixItems", ())):
                found.append(node["prefixItems"][index])
            elif "items" in node:
                found.append(node["items"])
        return tuple(found)

    def conditional_names(self) -> list[str]:
        """The members that only `if`, `then`, `else` or `dependentSchemas` declare."""
        conditions: list[Node] = []
        for node in self.nodes:
            conditions += [node[key] for key in ("if", "then", "else") if key in node]
            conditions += node.get("dependentSchemas", {}).values()
        names = (name for node in with_branches(conditions) for name in node.get("properties", ()))
        return [name for name in names if name not in self.declared]


def _context(node: Node, keyword: str) -> Any:
    if keyword.startswith("unevaluated"):
        return node
    context = [node.get(key) for key in _OPAQUE[keyword][1]]
    if keyword == "patternProperties" and node.get("additionalProperties"):
        context.append(sorted(node.get("properties", ())))
    return context


def type_of(value: Any) -> str:
    if type(value) in _JSON_TYPES:
        return _JSON_TYPES[type(value)]
    return "integer" if isinstance(value, int) or value.is_integer() else "fraction"


def is_multiple(value: float, factor: float) -> bool:
    """In decimal, as the numbers are written, so that 0.3 is a multiple of 0.1."""
    return abs(value) < math.inf and Fraction(str(value)) % Fraction(str(factor)) == 0
