"""Which of a surface's lists became which, and which tools moved within one.

A list has no name, so its members and its position are all that identify it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from pytest_tool_surface.core.surface.model import Surface, ToolList

_T = TypeVar("_T")


class Pair(NamedTuple):
    """The indexes of an old list and of the new one that it became. None is no such list."""

    old: int | None
    new: int | None


def pair_lists(old: Surface, new: Surface) -> list[Pair]:
    """Every list of both surfaces is in at least one pair."""
    if len(old.lists) == len(new.lists) == 1:
        return [Pair(0, 0)]
    # A tool that only one side has says nothing about which list is which.
    shared = _names(old.tools) & _names(new.tools)
    before, after = (
        [tuple(tool for tool in tools if tool.name_hash in shared) for tools in surface.lists]
        for surface in (old, new)
    )
    paired: dict[int, int] = {}
    for likeness in (_definitions, _definition_set, _names):
        _pair_equal(before, after, likeness, paired)
    if old.policy.is_ordered:  # The same lists in another order mean that agents swapped them.
        paired = dict(zip(sorted(paired), sorted(paired.values()), strict=True))
    old_names, new_names = list(map(_names, before)), list(map(_names, after))
    _pair_changed(old_names, new_names, paired)
    pairs = [Pair(*pair) for pair in paired.items()]
    # A list that is left over may be a variant of another, with the same members. A repeat is
    # not: it belongs to an agent that had no list on the other side.
    for index, names in enumerate(old_names):
        if index not in paired:
            is_variant = names in new_names and not old.repeats[index]
            pairs.append(Pair(index, new_names.index(names) if is_variant else None))
    for index, names in enumerate(new_names):
        if index not in paired.values():
            is_variant = names in old_names and not new.repeats[index]
            pairs.append(Pair(old_names.index(names) if is_variant else None, index))
    return sorted(pairs, key=lambda pair: (pair.old or 0) - 0.5 if pair.new is None else pair.new)


def nearest_lists(old: Surface, tools: ToolList, *, partial: bool) -> list[int]:
    """The old lists whose names are nearest to those of one request."""
    names = _names(tools)
    distance = names.difference if partial else names.symmetric_difference
    distances = [len(distance(_names(listed))) for listed in old.lists] if old.lists[1:] else [0]
    least = min(distances)
    return [index for index, found in enumerate(distances) if found == least]


def moved(before: Sequence[_T], after: Sequence[_T]) -> list[_T]:
    """The fewest items that moved relative to the rest: those outside a longest run in order."""
    if before == after:
        return []
    place = {item: index for index, item in enumerate(before)}
    places = [place[item] for item in after if item in place]
    ends: list[int] = []  # The least last place of a run of each length.
    previous: dict[int, int | None] = {}
    for index in places:
        length = bisect_left(ends, index)
        previous[index] = ends[length - 1] if length else None
        ends[length : length + 1] = [index]
    kept, last = set(), ends[-1] if ends else None
    while last is not None:
        kept.add(last)
        last = previous[last]
    return [before[index] for index in places if index not in kept]


def _pair_equal(
    before: Sequence[ToolList],
    after: Sequence[ToolList],
    likeness: Callable[[ToolList], Hashable],
    paired: dict[int, int],
) -> None:
    waiting, taken = defaultdict(list), set(paired.values())
    for index, tools in enumerate(after):
        if index not in taken:
            waiting[likeness(tools)].append(index)
    for index, tools in enumerate(before):
        if index not in paired and (equal := waiting[likeness(tools)]):
            paired[index] = equal.pop(0)


def _pair_changed(
    before: Sequence[frozenset[str]], after: Sequence[frozenset[str]], paired: dict[int, int]
) -> None:
    """By position, unless lists were also added or removed. Pairing by similarity alone would
    hide that two agents exchanged a tool."""
    gone = [index for index in range(len(before)) if index not in paired]
    come = sorted(set(range(len(after))) - set(paired.values()))
    if len(gone) == len(come):
        paired.update(zip(gone, come, strict=True))
        return
    related = ((old, new) for old in gone for new in come if before[old] & after[new])
    for old, new in sorted(related, key=lambda pair: len(before[pair[0]] ^ after[pair[1]])):
        if old not in paired and new in come:
            paired[old] = new
            come.remove(new)


def _definitions(tools: ToolList) -> Hashable:
    return tuple(tool.identity for tool in tools)


def _definition_set(tools: ToolList) -> Hashable:
    return frozenset(tool.row["schemaHash"] for tool in tools)


def _names(tools: ToolList) -> frozenset[str]:
    return frozenset(tool.name_hash for tool in tools)
