"""Ways in which a value can fit one schema, the source, and not another, the target."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_tool_surface.core.impact import keywords, patterns
from pytest_tool_surface.core.impact.budget import Budget, Undecidable
from pytest_tool_surface.core.impact.model import list_values, shorten, show
from pytest_tool_surface.core.impact.nodes import TYPES
from pytest_tool_surface.core.impact.shapes import Bound, OpaqueRule, Shape, is_multiple
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.pointers import Path

_TYPE_NAMES = {
    "string": "a string",
    "integer": "an integer",
    "fraction": "a number",
    "boolean": "a boolean",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
_UNITS = {"string": "character", "array": "item", "object": "member"}

# The keywords that can cause a kind of gap, unless the kind is itself the only one.
_CAUSES = {
    "type": ("type", "nullable", "enum", "const"),
    **dict.fromkeys(("values", "enum"), ("enum", "const")),
    **dict.fromkeys(("alternative", "alternatives"), ("anyOf", "oneOf")),
    **dict.fromkeys(("closed", "declared"), ("additionalProperties", "unevaluatedProperties")),
    **{f"{end} string": (f"{end}Length",) for end in ("min", "max")},
    **{f"{end} array": (f"{end}Items",) for end in ("min", "max")},
    **{f"{end} object": (f"{end}Properties",) for end in ("min", "max")},
    "minimum": ("minimum", "exclusiveMinimum"),
    "maximum": ("maximum", "exclusiveMaximum"),
    "if": ("if", "then", "else"),
    "contains": ("contains", "minContains", "maxContains"),
    "dependentSchemas": ("dependentSchemas", "dependencies"),
    "patternProperties": ("patternProperties", "additionalProperties"),
    "externalRef": ("$ref",),
}


class Step(NamedTuple):
    """From an object or an array to one of its values."""

    parent: Shape
    key: str | int | None  # A name, an index, or None for any name that is not declared.
    label: str  # How a path spells it.


class Gap(NamedTuple):
    # "declared", "required", "values", "closed", "untyped", "unknown" or the name of a constraint.
    kind: str
    source: Shape
    targets: Sequence[Shape]
    # What a value must do on each side, such as "be at most 5". None if that side has no such rule.
    source_rule: str | None = None
    target_rule: str | None = None
    certain: bool = True
    name: str | None = None  # The member that a "declared" or "required" gap is about.
    trail: tuple[Step, ...] = ()  # From the root to `source`.

    @property
    def is_harmless(self) -> bool:
        """Only undeclared members fall into a "closed" gap, and nobody sends those."""
        return self.kind == "closed"

    @property
    def causes(self) -> tuple[str, ...]:
        return _CAUSES.get(self.kind, (self.kind,))

    def paths(self) -> tuple[Path, ...]:
        """Where the two definitions state the rules that differ."""
        nodes = [node for shape in (self.source, *self.targets) for node in shape.nodes if node.at]
        if self.name is not None:
            sides = self.source, self.targets[0]
            paths = [(*node.at, "required") for node in nodes]
            if len({self.name in side.required for side in sides}) == 1:
                paths = []
            if len({self.name in side.declared for side in sides}) == 2:
                paths += [(*node.at, "properties", self.name) for node in nodes]
            return tuple(paths)
        if self.kind == "untyped":
            return tuple(node.at for node in nodes)
        paths = [
            (*node.at, key)
            for node in nodes
            for key in node.source
            if keywords.GEMINI_SPELLINGS.get(key, key) in self.causes
        ]
        if self.kind in ("type", "values"):  # A whole branch may have come or gone.
            paths += [node.at for node in self.source.nodes if node.at and type(node.at[-1]) is int]
        if self.trail and self.trail[-1].key is None:
            parents = self.trail[-1].parent.nodes
            paths += [(*node.at, "additionalProperties") for node in parents if node.at]
        around = (node for step in self.trail[-1:] for node in step.parent.nodes if node.at)
        return tuple(paths or (node.at for node in nodes or around))


def scalar_gaps(source: Shape, target: Shape, kind: str, budget: Budget) -> Iterator[Gap]:
    """The gaps that need no look at the members or items of a value of this type."""
    if target.values is not None:
        yield Gap("enum", source, [target], None, f"be {list_values(target.values.values())}")
    if kind in _UNITS:
        yield from _size_gaps(source, target, kind)
    if kind in ("integer", "fraction"):
        yield from _number_gaps(source, target, kind)
    elif kind == "string":
        yield from _pattern_gaps(source, target, budget)
    elif kind == "array" and target.unique and not source.unique and source.size(kind)[1] > 1:
        yield Gap("uniqueItems", source, [target], None, "have unique items")


def type_rule(shapes: Sequence[Shape]) -> str | None:
    types = {kind for shape in shapes for kind in shape.types}
    if len(types) == len(TYPES):
        return None
    if "fraction" in types:
        types.discard("integer")
    return "be " + (" or ".join(_TYPE_NAMES[kind] for kind in TYPES if kind in types) or "left out")


def opaque_gap(source: Shape, target: Shape, kind: str, rule: OpaqueRule) -> Gap:
    before = [known for known in source.opaque(kind) if known.keyword == rule.keyword]
    rules = _opaque_rule(before[0]) if before else None, _opaque_rule(rule)
    return Gap(rule.keyword, source, [target], *rules, certain=False)


def _opaque_rule(rule: OpaqueRule) -> str:
    if rule.keyword == "format":
        return f"have the format {show(rule.value)}"
    if rule.keyword == "externalRef":
        return f"fit the unresolved `$ref` {show(rule.value)}"
    if rule.keyword == "oneOf":
        return "fit only one branch of `oneOf`"
    return f"meet the schema's `{rule.keyword}` rule"


def _size_gaps(source: Shape, target: Shape, kind: str) -> Iterator[Gap]:
    def rule(words: str, size: float) -> str:
        return f"have {words} {plural(int(size), _UNITS[kind])}"

    (least, most), (target_least, target_most) = source.size(kind), target.size(kind)
    if target_least > (max(least, len(source.required)) if kind == "object" else least):
        before = rule("at least", least) if least else None
        yield Gap(f"min {kind}", source, [target], before, rule("at least", target_least))
    if target_most < most:
        before = rule("at most", most) if most != math.inf else None
        yield Gap(f"max {kind}", source, [target], before, rule("at most", target_most))


def _number_gaps(source: Shape, target: Shape, kind: str) -> Iterator[Gap]:
    if kind == "integer":
        (low, high), (target_low, target_high) = source.integers(), target.integers()
        raised, lowered = target_low > low, target_high < high
    else:
        raised = target.minimum > source.minimum
        lowered = _negated(target.maximum) > _negated(source.maximum)
    if raised:
        was, now = (_bound(side.minimum, "at least", "more than") for side in (source, target))
        yield Gap("minimum", source, [target], was, now)
    if lowered:
        was, now = (_bound(side.maximum, "at most", "less than") for side in (source, target))
        yield Gap("maximum", source, [target], was, now)
    known = [*source.multiples, 1] if kind == "integer" else source.multiples
    for factor in target.multiples:
        if not any(is_multiple(step, factor) for step in known):
            before = f"be a multiple of {source.multiples[0]}" if source.multiples else None
            yield Gap("multipleOf", source, [target], before, f"be a multiple of {factor}")


def _negated(bound: Bound) -> Bound:
    return Bound(-bound.value, bound.exclusive)


def _bound(bound: Bound, inclusive: str, exclusive: str) -> str | None:
    if abs(bound.value) == math.inf:
        return None
    return f"be {exclusive if bound.exclusive else inclusive} {bound.value}"


def _pattern_gaps(source: Shape, target: Shape, budget: Budget) -> Iterator[Gap]:
    for pattern in target.patterns:
        if pattern in source.patterns:
            continue
        least, most = source.size("string")
        try:
            if patterns.find_string(source.patterns, pattern, least, most, budget) is None:
                continue
            certain = True
        except Undecidable:
            certain = not source.patterns  # Nobody writes a pattern that every string matches.
        before = _pattern_rule(source.patterns[0]) if source.patterns else None
        yield Gap("pattern", source, [target], before, _pattern_rule(pattern), certain)


def _pattern_rule(pattern: str) -> str:
    return f"match the pattern `{shorten(pattern, 120)}`"
