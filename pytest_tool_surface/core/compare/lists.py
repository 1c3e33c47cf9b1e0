"""Which of a surface's lists became which, and which tools moved within one.

A list has no name. It is identified by its agent, if that is known, its members and its position.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import NamedTuple, TypeVar

from pytest_tool_surface.core.surface.agents import Agent, link_agents, match_agents
from pytest_tool_surface.core.surface.model import Entry, Surface, ToolList

_T = TypeVar("_T")


class Pair(NamedTuple):
    """The indexes of an old list and of the new one that it became. None is no such list."""

    old: int | None
    new: int | None


def pair_lists(old: Surface, new: Surface) -> list[Pair]:
    """Every list of both surfaces is in at least one pair."""
    pairs = []
    for was, now in _groups(old, new):
        before, after = [old.lists[index] for index in was], [new.lists[index] for index in now]
        pairs += [
            Pair(None if one is None else was[one], None if other is None else now[other])
            for one, other in _pair_group(before, after, is_ordered=old.policy.is_ordered)
        ]
    if old.agents and new.agents and old.policy.is_ordered:
        # Agents that swap their tools also swap their prompts, if those are made from the tools.
        unchanged = {
            one: other
            for one, other in pairs
            if one is not None and other is not None
            if are_identical(old.lists[one], new.lists[other])
        }
        pairs = [pair for pair in pairs if pair not in unchanged.items()]
        pairs += starmap(Pair, _in_order(unchanged).items())
    return sorted(
        dict.fromkeys(pairs),  # Agents may share a list.
        key=lambda pair: (pair.old or 0) - 0.5 if pair.new is None else pair.new,
    )


def are_identical(one: ToolList, other: ToolList) -> bool:
    return len(one) == len(other) and all(
        before is after or before.identity == after.identity
        for before, after in zip(one, other, strict=True)
    )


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


def _groups(old: Surface, new: Surface) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
    """Old and new lists that may be paired. An agent is held to its own, even if it had none."""
    links = link_agents(old.agents, new.agents)
    matches = match_agents(links)
    # Text may move together with a tool, so an agent is held to each that it could have become.
    for one, other in links:
        if matches.get(one) != other:
            yield from zip(old.agents[one].turns, new.agents[other].turns, strict=False)
    lost = [agent for index, agent in enumerate(old.agents) if index not in matches]
    found = [agent for index, agent in enumerate(new.agents) if index not in matches.values()]
    known = [(old.agents[one], new.agents[other]) for one, other in matches.items()]
    if len(lost) == len(found) == 1:
        known.append((lost.pop(), found.pop()))
    old_left, new_left = set(range(len(old.lists))), set(range(len(new.lists)))
    for before, after in known:
        turns = list(zip(before.turns, after.turns, strict=False))
        yield from turns
        was, now = (set(chain(*side)) for side in zip(*turns, strict=True))
        yield sorted(set(before.lists) - was), sorted(set(after.lists) - now)  # In later turns.
        old_left -= set(before.lists)
        new_left -= set(after.lists)
    if lost and found:
        had = {index for agent in lost for index in agent.lists}
        new_left.update(*(agent.lists for agent in found))
        if _are_alike(old, lost) and _are_alike(new, found):
            old_left |= had
        else:  # They may have exchanged their lists, so none counts as kept.
            yield sorted(had), ()
            old_left -= had
    yield sorted(old_left), sorted(new_left)


def _are_alike(surface: Surface, agents: Sequence[Agent]) -> bool:
    turns = (turn for agent in agents for turn in agent.turns)
    return len({tuple(surface.lists[index] for index in turn) for turn in turns}) == 1


def _pair_group(old: list[ToolList], new: list[ToolList], *, is_ordered: bool) -> list[Pair]:
    """By the lists' members and positions alone."""
    if len(old) == len(new) == 1:
        return [Pair(0, 0)]
    # A tool that only one side has says nothing about which list is which.
    shared = _names(chain(*old)) & _names(chain(*new))
    before, after = (
        [tuple(tool for tool in tools if tool.name_hash in shared) for tools in lists]
        for lists in (old, new)
    )
    paired: dict[int, int] = {}
    for likeness in (_definitions, _definition_set, _names):
        _pair_equal(before, after, likeness, paired)
    if is_ordered:
        paired = _in_order(paired)
    old_names, new_names = list(map(_names, before)), list(map(_names, after))
    _pair_changed(old_names, new_names, paired)
    pairs = [Pair(*pair) for pair in paired.items()]
    # A list that is left over may be a variant of another, with the same members. A repeat is
    # not: it belongs to an agent that had no list on the other side.
    for index, names in enumerate(old_names):
        if index not in paired:
            is_variant = names in new_names and old[index] not in old[:index]
            pairs.append(Pair(index, new_names.index(names) if is_variant else None))
    for index, names in enumerate(new_names):
        if index not in paired.values():
            is_variant = names in old_names and new[index] not in new[:index]
            pairs.append(Pair(old_names.index(names) if is_variant else None, index))
    return pairs


def _in_order(paired: dict[int, int]) -> dict[int, int]:
    """The same lists in another order mean that agents swapped them."""
    return dict(zip(sorted(paired), sorted(paired.values()), strict=True))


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


def _names(tools: Iterable[Entry]) -> frozenset[str]:
    return frozenset(tool.name_hash for tool in tools)
