"""Comparing the observed tools with one locked surface."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.surface.digests import Digests, Hashed, Row, V2Digests
from pytest_tool_surface.core.surface.observation import (
    EXTRA_KEYS,
    Dimensions,
    Observation,
    split_instructions,
)

# How much of a surface an observation claims to show: all its lists, any of them, or any part.
Extent = Literal["whole", "request", "partial"]
Lists = Sequence[tuple[int, ...]]
_T = TypeVar("_T")


def compare(
    lock: Lock, observation: Observation, hashed: Sequence[Hashed], extent: Extent = "whole"
) -> Iterator[Finding]:
    """`observation` is normalized, and `hashed` is its tools."""
    rows = [each.row for each in hashed]
    if not _is_identical(lock, observation, rows):
        yield from _compare_tools(lock, observation, hashed, extent)
    extras = extra_hashes(lock.digests, observation)
    for key in EXTRA_KEYS:
        if not _extra_matches(lock, observation, key, extras.get(key), extent):
            yield Finding(f"{key}-changed")


def _extra_matches(
    lock: Lock, observation: Observation, key: str, digest: str | None, extent: Extent
) -> bool:
    if key == "instructions" and digest and lock.instruction_parts:
        parts = instruction_parts(lock.digests, observation)
        if extent != "whole":
            return set(parts or [digest]) <= set(lock.instruction_parts)
        if parts != lock.instruction_parts:
            return False
    # Only a system prompt is in every request, so the rest may be absent from a part of a surface.
    is_prompt = key == "instructions" and "systemPrompt" in lock.policy.source.get("include", ())
    return digest == lock.extra_hashes.get(key) or (
        digest is None and extent == "partial" and not is_prompt
    )


def _is_identical(lock: Lock, observation: Observation, rows: Sequence[Row]) -> bool:
    """The usual case, which needs no pairing."""
    same_lists = observation.toolsets == lock.toolsets and len(rows) == len(lock.rows)
    return same_lists and all(
        row.items() <= locked.items() and ("parameterOrder" in row) == ("parameterOrder" in locked)
        for row, locked in zip(rows, lock.rows, strict=True)
    )


def _compare_tools(
    lock: Lock, observation: Observation, hashed: Sequence[Hashed], extent: Extent
) -> Iterator[Finding]:
    rows = [each.row for each in hashed]
    pairs = pair_rows(lock.rows, rows)
    ignored = set(lock.policy.normalize.get("ignore", ()))
    if not lock.policy.is_ordered:
        ignored.add("parameter-order-changed")
    for each, index in zip(hashed, pairs, strict=True):
        if index is None:
            yield Finding("tool-added", each.row["nameHash"])
            continue
        for category in lock.digests.changes(lock.rows[index], each):
            if category not in ignored:
                yield Finding(category, each.row["nameHash"])
    if ignored and lock.toolsets:  # Definitions that differ only in ignored ways are one.
        same = _first_equivalents(lock, ignored)
        lock = replace(lock, toolsets=tuple(tuple(same[i] for i in each) for each in lock.toolsets))
        pairs = [None if index is None else same[index] for index in pairs]
    yield from compare_lists(lock, rows, observation.lists, pairs, extent)


def _first_equivalents(lock: Lock, ignored: set[str]) -> list[int]:
    digests, versions, first = lock.digests, dict[str, list[int]](), []
    assert isinstance(digests, V2Digests)  # No other lock has several lists.
    for index, row in enumerate(lock.rows):
        earlier = versions.setdefault(row["nameHash"], [])
        earlier.append(index)
        first.append(
            next(i for i in earlier if ignored.issuperset(digests.row_changes(lock.rows[i], row)))
        )
    return first


def pair_rows(locked: Sequence[Row], observed: Sequence[Row]) -> list[int | None]:
    """For each observed row, the index of the locked row that it is a version of."""
    first = {row["nameHash"]: index for index, row in reversed(list(enumerate(locked)))}
    if len(first) == len(locked):
        return [first.get(row["nameHash"]) for row in observed]
    # A name has several definitions. Identical ones pair up first, and then the rest in order.
    exact = {identity(row): index for index, row in enumerate(locked)}
    pairs = [exact.get(identity(row)) for row in observed]
    unpaired: dict[str, list[int]] = {}
    for index in sorted(set(range(len(locked))) - set(pairs), reverse=True):
        unpaired.setdefault(locked[index]["nameHash"], []).append(index)
    for position, row in enumerate(observed):
        if pairs[position] is None:
            rest = unpaired.get(row["nameHash"])
            pairs[position] = rest.pop() if rest else first.get(row["nameHash"])
    return pairs


def identity(row: Row) -> tuple[str, str | None]:
    return row["schemaHash"], row.get("parameterOrder")


def compare_lists(
    lock: Lock,
    rows: Sequence[Row],
    lists: Lists,
    pairs: Sequence[int | None],
    extent: Extent = "whole",
) -> Iterator[Finding]:
    """Which tools are gone, which joined or left one list, and which moved."""
    names, shown = [row["nameHash"] for row in lock.rows], {row["nameHash"] for row in rows}
    after = _distinct([pairs[index] for index in each] for each in lists)
    before: Lists = lock.lists
    if extent != "whole":
        before = [_nearest(each, lock.lists, extent) for each in after or [()]]
    if extent != "partial":
        gone = (names[index] for each in before for index in each if names[index] not in shown)
        yield from (Finding("tool-removed", name) for name in gone)
    else:
        before = [
            tuple(i for i in old if i in new)
            for old, new in zip(before, map(set, after), strict=False)
        ]
    before = _distinct([index for index in each if names[index] in shown] for each in before)
    if before == after:
        return
    yield from (
        Finding("toolset-changed", names[index]) for index in _switched(before, after, lock)
    )
    if lock.policy.is_ordered:
        for one, others in ((after, before), (before, after)):
            for each in set(one) - set(others) if others else ():
                nearest = _nearest(each, others)
                if one is after or nearest in before:  # Otherwise the first pass has covered it.
                    yield from (Finding("order-changed", names[i]) for i in moved(nearest, each))


def _distinct(lists: Iterable[Sequence[int | None]]) -> list[tuple[int, ...]]:
    """Without the tools that are new or listed twice, which have findings of their own."""
    known = (tuple(dict.fromkeys(i for i in each if i is not None)) for each in lists)
    return [each for each in dict.fromkeys(known) if each]


def _switched(before: Lists, after: Lists, lock: Lock) -> set[int]:
    """The tools that joined or left a list."""
    old, new = ({frozenset(each): each for each in lists} for lists in (before, after))
    gone, come = (
        [each for each in old if each not in new],
        [each for each in new if each not in old],
    )
    if not gone and not come and lock.policy.is_ordered:  # Two agents may have swapped their lists.
        gone, come = list(old), list(new)
    if len(gone) == len(come):
        return set[int]().union(*(one ^ other for one, other in zip(gone, come, strict=True)))
    changed: set[int] = set()
    for unmatched, others in ((gone, after), (come, before)):
        for members in unmatched:
            changed |= members ^ set(_nearest(tuple(members), others))
    return changed


def _nearest(toolset: tuple[int, ...], others: Lists, extent: Extent = "whole") -> tuple[int, ...]:
    members = set(toolset)
    distance = members.difference if extent == "partial" else members.symmetric_difference
    if len(others) < 2:
        return others[0] if others else ()
    distances = [len(distance(other)) for other in others]
    least = min(distances)
    tied = [other for other, each in zip(others, distances, strict=True) if each == least]
    return min(tied, key=lambda other: len(moved(other, toolset)))


def moved(before: Sequence[_T], after: Sequence[_T]) -> list[_T]:
    """The fewest names that moved relative to the rest: those outside a longest run in order."""
    if before == after:
        return []
    place = {name: index for index, name in enumerate(before)}
    places = [place[name] for name in after if name in place]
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


def displaced(lock: Lock, observed: Sequence[Hashed]) -> list[str]:
    """Version 1's own idea of reordering: every tool at another index than its lock's."""
    place = {row["nameHash"]: index for index, row in enumerate(lock.rows)}
    names = (each.row["nameHash"] for each in observed)
    return [name for index, name in enumerate(names) if place.get(name, index) != index]


def extra_hashes(digests: Digests, observation: Observation) -> dict[str, str]:
    """Prompts and resources are chosen by name, so their order is not locked."""
    return {
        key: digests.of(
            key,
            canonical(value)
            if isinstance(value, str)
            else b"\n".join(sorted(map(canonical, value))),
        )
        for key, value in observation.extras.items()
    }


def instruction_parts(digests: Digests, observation: Observation) -> tuple[str, ...]:
    texts = split_instructions(observation.instructions)
    return tuple(digests.of("instructions", canonical(text)) for text in texts) if texts[1:] else ()


def lock_hash(lock: Lock) -> str:
    return surface_hash(lock.digests, lock.dimensions, lock.rows, lock.extra_hashes, lock.toolsets)


def surface_hash(
    digests: Digests,
    dimensions: Dimensions,
    rows: Iterable[Row],
    extras: Mapping[str, str],
    toolsets: Lists,
) -> str:
    """The same for a lock and for an observation that is identical to it."""
    lines = [" ".join([*dimensions, extras.get("instructions", "")])]
    for row in rows:
        rest = row.get("parameterOrder") or row.get("unlocked", "")
        lines.append(f"{row['nameHash']} {row['schemaHash']} {rest}")
    lines += [f"{key} {extras[key]}" for key in EXTRA_KEYS[1:] if key in extras]
    lines += [" ".join(["toolset", *map(str, each)]) for each in toolsets]
    return digests.of("surface", "\n".join(lines).encode())
