"""Find small arguments that prove a break. The gaps suggest them, and jsonschema checks them."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any

from pytest_tool_surface.core.impact import patterns
from pytest_tool_surface.core.impact.alternatives import Shapes
from pytest_tool_surface.core.impact.budget import Reserve, Undecidable
from pytest_tool_surface.core.impact.gaps import Gap, Step
from pytest_tool_surface.core.impact.model import Arguments
from pytest_tool_surface.core.impact.nodes import TYPES, SchemaDocument, value_key
from pytest_tool_surface.core.impact.shapes import Nodes, Shape, type_of
from pytest_tool_surface.core.impact.validation import Validator
from pytest_tool_surface.core.pointers import Path

_OWN_STEPS = 2000
_TRIES = 12
_MAX_DEPTH = 12
_MAX_SIZE = {"string": 300, "array": 110, "object": 110}
_MAX_CHARACTERS = 2000
# jsonschema does not check formats, but a reader would doubt an example that ignores them.
_FORMATS = {
    "date": "2024-01-31",
    "date-time": "2024-01-31T12:00:00Z",
    "email": "user@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def find_example(
    old: SchemaDocument, new: SchemaDocument, gap: Gap, reserve: Reserve
) -> Arguments | None:
    """Arguments that the old schema accepts, and that the new one rejects because of the gap."""
    with suppress(Undecidable, RecursionError), reserve.budget(_OWN_STEPS) as budget:
        budget.spend(old.size + new.size)
        before, after = Validator(old.schema, budget), Validator(new.schema, budget)
        for arguments in islice(_Sampler(Shapes(budget)).calls(gap), _TRIES):
            text = json.dumps(arguments)
            if len(text) > _MAX_CHARACTERS or before.errors(arguments) != []:
                continue
            if any(_is_caused_by(gap, *error) for error in after.errors(arguments) or ()):
                example: Arguments = json.loads(text)  # Shares nothing with the schemas.
                return example
    return None


def _is_caused_by(gap: Gap, path: Path, keyword: str | None) -> bool:
    if any(step.key not in (None, key) for step, key in zip(gap.trail, path, strict=False)):
        return False
    if len(path) < len(gap.trail):  # The schema `false` is reported for the value around it.
        return keyword in (None, "additionalProperties", "items") and gap.kind == "type"
    # The errors of a rule that holds schemas, such as `then`, name the keywords inside it.
    if not gap.certain or gap.kind in ("values", "alternative", "alternatives"):
        return True
    return len(path) == len(gap.trail) and keyword in (None, *gap.causes)


class _Sampler:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._building: list[Shape] = []

    def calls(self, gap: Gap) -> Iterator[Any]:
        """Whole arguments that fit the old schema and may fall into the gap."""
        if gap.kind == "declared":
            trail = (*gap.trail, Step(gap.source, gap.name, ""))
            values = self._fitting(gap.source.member(gap.name))
        else:
            trail = gap.trail
            values = (
                value
                for value in self._values(gap.source, gap.targets)
                if not any(self._surely_admits(target, value) for target in gap.targets)
                and not (gap.kind == "required" and isinstance(value, dict) and gap.name in value)
            )
        for value in values:
            for step in reversed(trail):
                if (value := self._around(step, value)) is None:
                    break
            else:
                yield value

    def _surely_admits(self, shape: Shape, value: Any) -> bool:
        return bool(self._shapes.admits(shape, value)) and not shape.opaque(type_of(value))

    def _around(self, step: Step, value: Any) -> Any:
        parent, key = step.parent, step.key
        if isinstance(key, int):
            return self._array(parent, max(key + 1, parent.size("array")[0]), {key: value})
        return self._object(parent, {_unused_name(parent) if key is None else key: value})

    def _fitting(self, nodes: Nodes) -> Iterator[Any]:
        for shape in self._shapes.of(nodes):
            if shape not in self._building[:-1] and len(self._building) < _MAX_DEPTH:
                yield from self._values(shape, ())

    def _first(self, parent: Shape, nodes: Nodes, taken: Sequence[Any] = ()) -> list[Any]:
        """A list of one value that fits, or an empty list."""
        keys = set(map(value_key, taken))
        self._building.append(parent)
        try:
            return list(islice((v for v in self._fitting(nodes) if value_key(v) not in keys), 1))
        finally:
            self._building.pop()

    def _values(self, shape: Shape, targets: Sequence[Shape]) -> Iterator[Any]:
        """Values that fit the shape: plain ones first, then those near the targets' limits."""
        seen = set()
        for value in self._guesses(shape, targets):
            if value_key(value) not in seen and self._shapes.admits(shape, value) is not False:
                seen.add(value_key(value))
                yield value

    def _guesses(self, shape: Shape, targets: Sequence[Shape]) -> Iterator[Any]:
        if shape.values is not None:
            yield from shape.values.values()
            return
        for kind in filter(shape.types.__contains__, TYPES):
            if kind == "string":
                yield from self._strings(shape, targets)
            elif kind in ("integer", "fraction"):
                yield from _numbers(shape, targets)
            elif kind == "array":
                yield from (array for array in self._arrays(shape, targets) if array is not None)
            elif kind == "object":
                yield from (value for value in self._objects(shape, targets) if value is not None)
            else:
                yield from [True, False] if kind == "boolean" else [None]

    def _strings(self, shape: Shape, targets: Sequence[Shape]) -> Iterator[str]:
        formats = [rule.value for rule in shape.opaque("string") if rule.keyword == "format"]
        yield from (_FORMATS[name] for name in formats if name in _FORMATS)
        yield from ("example", "other")
        least, most = shape.size("string")
        # The empty string is the least convincing example, so it comes last.
        lengths = [max(least, 1), *_sizes(shape, targets, "string")]
        for failing in (None, *(pattern for target in targets for pattern in target.patterns)):
            for length in dict.fromkeys(lengths):
                if length > _MAX_SIZE["string"] or (failing is not None and not length):
                    continue
                with suppress(Undecidable):
                    budget = self._shapes.budget
                    text = patterns.find_string(shape.patterns, failing, length, most, budget)
                    yield from [text] if text else []
        yield from "bcdefghijk"
        yield ""

    def _arrays(self, shape: Shape, targets: Sequence[Shape]) -> Iterator[list[Any] | None]:
        least = shape.size("array")[0]
        for length in (*_sizes(shape, targets, "array"), least + 1, max(least, 2)):
            yield self._array(shape, length, {})

    def _array(self, shape: Shape, length: int, given: dict[int, Any]) -> list[Any] | None:
        if length > _MAX_SIZE["array"]:
            return None
        items: list[Any] = []
        for index in range(length):
            taken = [*items, *given.values()] if shape.unique else []
            found = (
                [given[index]] if index in given else self._first(shape, shape.item(index), taken)
            )
            if not found:
                return None
            items += found
        return items

    def _objects(self, shape: Shape, targets: Sequence[Shape]) -> Iterator[Arguments | None]:
        for size in _sizes(shape, targets, "object"):
            yield self._object(shape, {}, size)
        for name in shape.declared:
            for value in self._first(shape, shape.member(name)):
                yield self._object(shape, {name: value})
        yield self._object(shape, {}, len(shape.declared) or 1)

    def _object(self, shape: Shape, given: Arguments, size: int = 0) -> Arguments | None:
        """The given members, the required ones, and as many others as the size needs."""
        members = dict(given)
        size = min(max(size, shape.size("object")[0]), _MAX_SIZE["object"])
        is_map = not shape.declared or any(shape.member(None))
        spare = [f"key{number}" for number in range(size)] if is_map else []
        for name in (*shape.required, *shape.declared, *spare):
            if name in members or (name not in shape.required and len(members) >= size):
                continue
            if found := self._first(shape, shape.member(name)):
                members[name] = found[0]
            elif name in shape.required:
                return None
        order = [name for name in shape.declared if name in members]
        return {name: members[name] for name in order} | members


def _sizes(shape: Shape, targets: Sequence[Shape], kind: str) -> list[int]:
    """The least size that the shape allows, and those just past the targets' greatest."""
    greatest = (target.size(kind)[1] for target in targets)
    return [shape.size(kind)[0], *(int(size) + 1 for size in greatest if size != math.inf)]


def _numbers(shape: Shape, targets: Sequence[Shape]) -> Iterator[float]:
    bounds = [bound.value for side in (*targets, shape) for bound in (side.minimum, side.maximum)]
    step = math.prod(shape.multiples)
    for anchor in (1, *(bound for bound in bounds if abs(bound) < 1e18)):
        with suppress(ArithmeticError):
            nearest = round(anchor / step) if shape.multiples else math.floor(anchor)
            yield from ((nearest + offset) * step for offset in (0, 1, -1, 2, -2, 3))
        yield from (anchor, anchor + 0.5, anchor - 0.5, anchor + 0.25, anchor - 0.25)
    yield from range(5, 12)


def _unused_name(shape: Shape) -> str:
    names = (f"key{number or ''}" for number in count())
    return next(name for name in names if name not in shape.declared)
