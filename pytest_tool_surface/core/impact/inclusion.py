"""Decide whether every value that fits one schema fits another, and if not, where it fails.

Finding no gap is a proof. Finding one is not: a rule that we only compare for equality, or several
alternatives taken together, may close it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_tool_surface.core.impact.alternatives import Shapes
from pytest_tool_surface.core.impact.gaps import Gap, Step, opaque_gap, scalar_gaps, type_rule
from pytest_tool_surface.core.impact.model import list_values
from pytest_tool_surface.core.impact.nodes import NOTHING, TYPES, Node, Reference, value_key
from pytest_tool_surface.core.impact.shapes import Nodes, Shape, type_of

# What holds for the whole value, whatever its schema says. A result need not be an object.
_ARGUMENTS, _RESULT = Node(type=frozenset(["object"])), Node()
_MAY_DECLARE_ANY_NAME = ("patternProperties", "externalRef")
_Pair = tuple[tuple[int, ...], tuple[int, ...]]


class Inclusion:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._budget = shapes.budget
        self._known: dict[_Pair, list[Gap]] = {}
        self._in_progress: dict[_Pair, bool] = {}  # Whether each was assumed to have no gaps.

    def gaps(self, source: Node, target: Node, is_output: bool) -> list[Gap]:
        root = _RESULT if is_output else _ARGUMENTS
        return self._compare((root, source), (root, target))

    def _compare(self, source: Nodes, target: Nodes) -> list[Gap]:
        self._budget.spend()
        source, target = tuple(map(_target, source)), tuple(map(_target, target))
        if source == target or not any(target):
            return []
        pair = tuple(map(id, source)), tuple(map(id, target))
        if pair in self._in_progress:
            self._in_progress[pair] = True
            return []
        if pair not in self._known:
            self._in_progress[pair], count = False, len(self._known)
            gaps = list(self._alternatives(self._shapes.of(source), self._shapes.of(target)))
            if self._in_progress.pop(pair) and _cost(gaps):
                # The assumption was wrong, so the proofs that may rest on it are void.
                self._budget.spend(len(self._known) // 16)
                for later in list(self._known)[count:]:
                    if not _cost(self._known[later]):
                        del self._known[later]
            self._known[pair] = gaps
        return self._known[pair]

    def _alternatives(self, sources: list[Shape], targets: list[Shape]) -> Iterator[Gap]:
        for source in sources:
            rejected = []
            for kind in filter(source.types.__contains__, TYPES):
                self._budget.spend(1 + (len(sources) + len(targets)) // 8)
                candidates = [target for target in targets if kind in target.types]
                if not candidates:
                    yield Gap("type", source, targets, type_rule(sources), type_rule(targets))
                elif (values := _listed_values(source, kind, candidates)) is not None:
                    for value in values:
                        verdict = self._accepts(source, value, candidates)
                        if verdict is False:
                            rejected.append(value)
                        elif verdict is not True:
                            yield verdict
                else:
                    yield from self._closest(source, kind, sources, candidates)
            if rejected:
                yield Gap("values", source, targets, list_values(rejected))

    def _accepts(self, source: Shape, value: Any, targets: list[Shape]) -> bool | Gap:
        """Whether a target accepts a listed value, or the gap that keeps us from telling."""
        if self._shapes.admits(source, value) is False:
            return True
        answer: bool | Gap = False
        key = value_key(value)
        self._budget.spend(len(targets) // 8)
        for target in targets:
            if target.values is not None and key not in target.values:
                continue
            verdict = self._shapes.admits(target, value)
            if verdict is None:
                answer = Gap("unknown", source, targets, certain=False)
            elif verdict:
                gap = next(self._opaque_gaps(source, target, type_of(value)), None)
                if gap is None:
                    return True
                answer = gap
        return answer

    def _closest(
        self, source: Shape, kind: str, sources: list[Shape], targets: list[Shape]
    ) -> list[Gap]:
        """The gaps to the one target that takes most of the source's values of this type."""
        related = targets
        # No value fits a shape that contradicts itself, but a model still reads and follows it.
        is_choice = len(targets) > 1 or len(sources) > 1
        if is_choice and not self._shapes.are_disjoint(source, source, kind):
            related = [t for t in targets if not self._shapes.are_disjoint(source, t, kind)]
        peers = sum(kind in shape.types for shape in sources)
        if not related and (len(targets) > 1 or peers > 1):
            return [Gap("alternative", source, targets, self._describe(source))]
        found = []
        for target in related or targets:
            gaps = list(self._shape_gaps(source, target, kind))
            if not _cost(gaps):
                return gaps
            found.append(gaps)
        best = min(found, key=_cost)
        if len(related) > peers and any(gap.certain and not gap.is_harmless for gap in best):
            # No single gap tells the story, since a value may fit any of the new alternatives.
            return [Gap("alternatives", source, related, None, "fit one of several alternatives")]
        return best

    def _describe(self, shape: Shape) -> str:
        for name in shape.declared:
            options = self._shapes.of(shape.member(name))
            if name in shape.required and len(options) == 1 and options[0].values:
                return f"an object whose `{name}` is {list_values(options[0].values.values())}"
        return "one of the forms that its alternatives describe"

    def _shape_gaps(self, source: Shape, target: Shape, kind: str) -> Iterator[Gap]:
        self._budget.spend(4)
        yield from scalar_gaps(source, target, kind, self._budget)
        yield from self._opaque_gaps(source, target, kind)
        if kind == "object":
            yield from self._member_gaps(source, target)
        elif kind == "array":
            last = max(source.prefix_length, target.prefix_length)
            for index in range(int(min(last + 1, source.size(kind)[1], target.size(kind)[1]))):
                step = Step(source, index, "[]" if index == last else f"[{index}]")
                yield from self._below(step, source.item(index), target.item(index))

    def _member_gaps(self, source: Shape, target: Shape) -> Iterator[Gap]:
        self._budget.spend(len(source.declared) + len(target.declared) + len(target.required))
        for name in target.required:
            if name not in source.required:
                yield Gap("required", source, [target], name=name)
        for name in source.declared | source.required:
            member = target.member(name)
            if name in source.declared and name not in target.declared:
                yield Gap("declared", source, [target], name=name)
                if NOTHING in member:
                    continue
            yield from self._below(Step(source, name, f".{name}"), source.member(name), member)

        extra, target_extra = source.member(None), target.member(None)
        is_open = _is_open(source)
        names: list[str | None] = [*source.conditional_names()]
        if is_open or any(r.keyword in _MAY_DECLARE_ANY_NAME for r in source.opaque("object")):
            names += [name for name in target.declared if name not in source.declared]
            names.append(None)
        elif extra and NOTHING not in extra:  # The schema invites others in so many words.
            names.append(None)
        elif not extra and any(target_extra):
            yield Gap("closed", source, [target], None, _closed_rule(target_extra))
        for key in names:
            step = Step(source, key, ".*" if key is None else f".{key}")
            for gap in self._below(step, extra, target.member(key)):
                yield (
                    gap
                    if is_open or (extra and key is None and NOTHING not in extra)
                    else gap._replace(certain=False)
                )

    def _below(self, step: Step, source: Nodes, target: Nodes) -> list[Gap]:
        gaps = self._compare(source, target)
        self._budget.spend(sum(1 + len(gap.trail) for gap in gaps))
        return [gap._replace(trail=(step, *gap.trail)) for gap in gaps]

    def _opaque_gaps(self, source: Shape, target: Shape, kind: str) -> Iterator[Gap]:
        for rule in target.opaque(kind):
            if rule.keyword == "oneOf" and self._shapes.fits_one_at_most(target, kind, rule.value):
                continue
            if not any(self._equal(rule, known, set()) for known in source.opaque(kind)):
                yield opaque_gap(source, target, kind, rule)

    def _equal(self, one: Any, other: Any, assumed: set[tuple[int, int]]) -> bool:
        """Equality of rules that also looks through references."""
        self._budget.spend()
        if one == other:
            return True
        one, other = _target(one), _target(other)
        if isinstance(one, Node) and isinstance(other, Node):
            if (id(one), id(other)) in assumed:
                return True
            assumed.add((id(one), id(other)))
        if isinstance(one, dict) and isinstance(other, dict):
            return one.keys() == other.keys() and all(
                self._equal(one[key], other[key], assumed) for key in one
            )
        if isinstance(one, list | tuple) and isinstance(other, list | tuple):
            return len(one) == len(other) and all(
                self._equal(*pair, assumed) for pair in zip(one, other, strict=True)
            )
        return False


def _target(value: Any) -> Any:
    """What a reference, or a node with no other rule, refers to. Anything else stays as it is."""
    if isinstance(value, Node) and value.keys() == {"$ref"}:
        value = value["$ref"]
    return value.node if isinstance(value, Reference) else value


def _cost(gaps: Sequence[Gap]) -> int:
    return sum(not gap.is_harmless for gap in gaps)


def _listed_values(source: Shape, kind: str, targets: list[Shape]) -> list[Any] | None:
    """All the source's values of this type, if there are few enough to test one by one."""
    if source.values is not None:
        return [value for value in source.values.values() if type_of(value) == kind]
    if kind in ("null", "boolean"):
        return [None] if kind == "null" else [True, False]
    if kind == "integer":
        low, high = source.integers()
        count = sum(len(target.values or ()) for target in targets)
        if isinstance(low, int) and isinstance(high, int) and high - low < count:
            return list(range(low, high + 1))
    return None


def _is_open(shape: Shape) -> bool:
    """Whether a model may send members that the object does not declare.

    It may in a map, and in an object that declares nothing. A tool that declares no parameters
    takes none, unless it says otherwise with `additionalProperties`.
    """
    extra = shape.member(None)
    if NOTHING in extra:
        return False
    if any(extra) or any(
        node.get("unevaluatedProperties", NOTHING) != NOTHING for node in shape.nodes
    ):
        return True
    is_root = any(node is _ARGUMENTS or node is _RESULT for node in shape.nodes)
    return not shape.declared and (bool(extra) or not is_root)


def _closed_rule(extra: Nodes) -> str:
    if NOTHING in extra:
        return "forbids undeclared members (`additionalProperties: false`)"
    return "gives a schema for undeclared members (`additionalProperties`)"
