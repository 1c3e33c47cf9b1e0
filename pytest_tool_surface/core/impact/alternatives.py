"""Expand a schema into its alternatives, and answer questions about them."""

from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.impact import patterns
from pytest_tool_surface.core.impact.budget import Budget, Undecidable
from pytest_tool_surface.core.impact.nodes import Node, value_key
from pytest_tool_surface.core.impact.shapes import Nodes, Shape, is_multiple, type_of

_MAX_NODES = 256  # In one shape, whose methods each look at them all.


class Shapes:
    """Expands nodes into shapes and tests values against them, all on one budget."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._known: dict[tuple[int, ...], tuple[Nodes, list[Shape]]] = {}
        self._are_distinct_values: dict[int, bool] = {}

    def of(self, nodes: Nodes) -> list[Shape]:
        self.budget.spend()
        key = tuple(map(id, nodes))
        if key not in self._known:
            shapes = []
            for alternative in self._expand(nodes, ()):
                self.budget.spend(sum(_weight(node) for node in alternative))
                shapes.append(Shape(alternative))
            self._known[key] = nodes, [shape for shape in shapes if shape.types]
        return self._known[key][1]

    def _expand(self, nodes: Nodes, enclosing: tuple[int, ...]) -> list[Nodes]:
        alternatives: list[Nodes] = [()]
        for node in nodes:
            if id(node) in enclosing:
                raise Undecidable("a `$ref` leads back to itself")
            for options in self._options(node, (*enclosing, id(node))):
                self.budget.spend(len(alternatives) * len(options))
                alternatives = [known + option for known in alternatives for option in options]
                if any(len(alternative) > _MAX_NODES for alternative in alternatives):
                    raise Undecidable("it is too complex")
        # Without repeats, a recursive schema has only finitely many combinations of nodes.
        self.budget.spend(sum(map(len, alternatives)))
        return [tuple({id(node): node for node in way}.values()) for way in alternatives]

    def _options(self, node: Node, enclosing: tuple[int, ...]) -> Iterator[list[Nodes]]:
        yield [(node,)]
        if "$ref" in node:
            yield self._expand((node["$ref"].node,), enclosing)
        if "allOf" in node:
            yield self._expand(tuple(node["allOf"]), enclosing)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                branches = node[keyword]
                yield [way for branch in branches for way in self._expand((branch,), enclosing)]

    def admits(self, shape: Shape, value: Any) -> bool | None:
        """Whether the value fits, apart from the shape's opaque rules. None if undecided."""
        self.budget.spend()
        kind = type_of(value)
        if kind not in shape.types:
            return False
        if shape.values is not None and value_key(value) not in shape.values:
            return False
        if kind in ("integer", "fraction"):
            low, high = shape.minimum, shape.maximum
            return (
                (value > low.value if low.exclusive else value >= low.value)
                and (value < high.value if high.exclusive else value <= high.value)
                and all(is_multiple(value, factor) for factor in shape.multiples)
            )
        if kind in ("boolean", "null"):
            return True
        least, most = shape.size(kind)
        if not least <= len(value) <= most:
            return False
        if kind == "string":
            verdicts = [self._matches(pattern, value) for pattern in shape.patterns]
        elif kind == "array":
            verdicts = [self._fits(shape.item(index), item) for index, item in enumerate(value)]
            verdicts.append(not shape.unique or len(set(map(value_key, value))) == len(value))
        else:
            verdicts = [self._fits(shape.member(name), member) for name, member in value.items()]
            verdicts.append(shape.required.keys() <= value.keys())
        return False if False in verdicts else None if None in verdicts else True

    def _fits(self, nodes: Nodes, value: Any) -> bool | None:
        verdicts = [
            None if verdict and shape.opaque(type_of(value)) else verdict
            for shape in self.of(nodes)
            for verdict in [self.admits(shape, value)]
        ]
        return True if True in verdicts else None if None in verdicts else False

    def _matches(self, pattern: str, text: str) -> bool | None:
        try:
            return patterns.matches(pattern, text, self.budget)
        except Undecidable:
            return None

    def are_disjoint(self, one: Shape, other: Shape, kind: str) -> bool:
        """Whether surely no value of this type fits both shapes."""
        self.budget.spend(1 + len(one.required) + len(other.required))
        if kind not in one.types & other.types:
            return True
        if kind != "object":
            return self._share_no_value([one], [other])
        return any(
            self._share_no_value(self.of(one.member(name)), self.of(other.member(name)))
            for name in one.required | other.required
        )

    def fits_one_at_most(self, shape: Shape, kind: str, branches: list[Node]) -> bool:
        """Whether no value of the shape fits two branches, so that `oneOf` means `anyOf`."""
        if id(branches) not in self._are_distinct_values:
            listed = [option.values for branch in branches for option in self.of((branch,))]
            keys = [key for values in listed for key in values or ()]
            self._are_distinct_values[id(branches)] = all(listed) and len(set(keys)) == len(keys)
        if self._are_distinct_values[id(branches)]:
            return True
        overlaps = (
            any(not self.are_disjoint(shape, option, kind) for option in self.of((branch,)))
            for branch in branches
        )
        return sum(overlaps) <= 1

    def _share_no_value(self, ones: list[Shape], others: list[Shape]) -> bool:
        self.budget.spend(len(ones) * len(others))
        return all(
            one.types.isdisjoint(other.types)
            or bool(one.values and other.values and one.values.keys().isdisjoint(other.values))
            for one in ones
            for other in others
        )


def _weight(node: Node) -> int:
    return 1 + len(node) + sum(len(node.get(key, ())) for key in ("properties", "required", "enum"))
