"""Pair the parts of two schemas that describe the same thing, wherever a `$ref` has put them."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from pytest_tool_surface.core.impact.budget import Budget
from pytest_tool_surface.core.impact.nodes import NULL, Node
from pytest_tool_surface.core.pointers import Path

_LABELS = {
    **dict.fromkeys(("items", "contains", "unevaluatedItems"), "[]"),
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties", "propertyNames"), ".*"),
    **dict.fromkeys(("not", "if", "then", "else", "dependentSchemas"), ""),
    "patternProperties": ".*",
}
_PARENTS = {"properties", "prefixItems", *_LABELS}
_COMBINERS = frozenset(["$ref", "allOf", "anyOf", "oneOf"])
_OUTLINE_DEPTH = 8

_Children = dict[tuple[str, str, str], list[Node]]  # By keyword, name and label.


class Place(NamedTuple):
    """A value, or one of its alternatives, with the nodes that describe it on each side."""

    label: str  # Such as `filter.tags[]`.
    name: str  # The nearest member's.
    before: list[Node]
    after: list[Node]
    added_at: Path = ()  # The new member that it is part of, if any.
    added_label: str = ""
    is_reordered: bool = False


def pair_places(before: list[Node], after: list[Node], budget: Budget) -> Iterator[Place]:
    pending, seen, matcher = deque([Place("", "", before, after)]), set(), _Matcher(budget)
    while pending:
        place = pending.popleft()
        (before, old_branches), (after, new_branches) = _split(place.before), _split(place.after)
        old, new = _children(before), _children(after)
        budget.spend(1 + len(before) + len(after) + len(old) + len(new))
        old_names, new_names = (
            [key for key in one if key[0] == "properties" and key in other]
            for one, other in ((old, new), (new, old))
        )
        budget.spend(sum(len(node.get("enum", ())) for node in after))
        label, added_at = place.label, place.added_at
        yield place._replace(
            label=label.removeprefix("."),
            before=before,
            after=after,
            is_reordered=old_names != new_names,
        )
        if not (old or new or old_branches or new_branches):
            continue
        identity = frozenset(map(id, before)), frozenset(map(id, after)), added_at
        if identity in seen:
            continue
        seen.add(identity)
        for key in old | new:
            keyword, member, step = key
            was, now = old.get(key, []), new.get(key, [])
            child = place._replace(label=label + step, before=was, after=now)
            if keyword != "properties":
                pending.append(child)
            elif now and (was or added_at):
                pending.append(child._replace(name=member))
            elif now:
                added = child.label.removeprefix(".")
                pending.append(child._replace(name=member, added_at=now[0].at, added_label=added))
        for was, now in matcher.pairs(old_branches, new_branches):
            pending.append(place._replace(before=was, after=now))


def _split(nodes: list[Node]) -> tuple[list[Node], list[Node]]:
    """The nodes that describe the whole value, and those that describe one alternative each."""
    if len(nodes) == 1 and _COMBINERS.isdisjoint(nodes[0]):
        return nodes, []
    pending, whole, branches = list(nodes), dict[int, Node](), list[Node]()
    for node in pending:
        if id(node) in whole:
            continue
        whole[id(node)] = node
        pending += [node["$ref"].node] if "$ref" in node else []
        pending += node.get("allOf", ())
        for keyword in ("anyOf", "oneOf"):
            # A bare null only makes the value optional.
            options = [branch for branch in node.get(keyword, ()) if branch != NULL or branch.notes]
            (branches if len(options) > 1 else pending).extend(options)
    return list(whole.values()), branches


def _children(nodes: list[Node]) -> _Children:
    children: _Children = defaultdict(list)
    for node in nodes:
        for keyword in filter(_PARENTS.__contains__, node):
            held = node[keyword]
            if isinstance(held, Node):
                children[keyword, "", _LABELS[keyword]].append(held)
            elif keyword == "prefixItems":
                for index, child in enumerate(held):
                    children[keyword, "", f"[{index}]"].append(child)
            else:
                for name, child in held.items():
                    children[keyword, name, _LABELS.get(keyword, f".{name}")].append(child)
    return children


class _Matcher:
    """Matches alternatives by their rules alone, so that text that changes sides is noticed."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._outlines: dict[tuple[int, int], int] = {}
        self._numbers: dict[Hashable, int] = {}

    def pairs(self, old: list[Node], new: list[Node]) -> Iterator[tuple[list[Node], list[Node]]]:
        """An alternative that has no certain match is paired with nothing."""
        keys: list[Callable[[Node], Hashable]] = [self._outline, _tag_and_members, _tag]
        for key in keys if old and new else ():
            groups = defaultdict[Hashable, tuple[list[Node], list[Node]]](lambda: ([], []))
            for side, branches in enumerate((old, new)):
                for branch in branches:
                    groups[key(branch)][side].append(branch)
            old, new = [], []
            for was, now in groups.values():
                if len(was) == len(now) and (len(was) == 1 or key is keys[0]):
                    yield from (([one], [other]) for one, other in zip(was, now, strict=True))
                else:
                    old += was
                    new += now
        yield from (([branch], []) for branch in old)
        yield from (([], [branch]) for branch in new)

    def _outline(self, node: Node, depth: int = _OUTLINE_DEPTH) -> int:
        """A number that nodes with the same rules share."""
        if depth and (id(node), depth) not in self._outlines:
            whole, branches = _split([node])
            parts: list[Hashable] = [self._outline(branch, depth - 1) for branch in branches]
            for key, children in _children(whole).items():
                parts += [(key, self._outline(child, depth - 1)) for child in children]
            for part in whole:
                parts += [_rule(part, key) for key in part.keys() - _PARENTS - _COMBINERS]
            self._budget.spend(1 + len(parts))
            number = self._numbers.setdefault(frozenset(parts), len(self._numbers))
            self._outlines[id(node), depth] = number
        return self._outlines.get((id(node), depth), -1)


def _rule(node: Node, keyword: str) -> Hashable:
    rule: Any = node[keyword]
    return keyword, frozenset(rule) if isinstance(rule, dict) else rule


def _tag(node: Node) -> Hashable:
    """An alternative's type and values, and its members that have only one value."""
    whole = _split([node])[0]
    rules = [_rule(part, key) for part in whole for key in ("type", "enum") if key in part]
    constants = (
        (key, *part["enum"])
        for key, children in _children(whole).items()
        for part in _split(children)[0]
        if len(part.get("enum", ())) == 1
    )
    return frozenset([*rules, *constants])


def _tag_and_members(node: Node) -> Hashable:
    children = _children(_split([node])[0])
    return _tag(node), frozenset(name for keyword, name, _ in children if keyword == "properties")
