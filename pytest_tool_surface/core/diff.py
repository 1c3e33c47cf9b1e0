"""One observed list against one lock."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.digests import Digests, Hashed
from pytest_tool_surface.core.model import Lock

# A category, and the name hash of the tool that it is about, if any.
Finding = tuple[str, str | None]


def compare(lock: Lock, observed: Sequence[Hashed], instructions: str | None) -> Iterator[Finding]:
    locked = {row["nameHash"]: row for row in lock.rows}
    ordered = lock.terms.policy["requireStableOrder"]
    names = dict.fromkeys(each.row["nameHash"] for each in observed)
    for each in observed:
        name = each.row["nameHash"]
        if name not in locked:
            yield "tool-added", name
            continue
        for category in lock.digests.changes(locked[name], each):
            if ordered or category != "parameter-order-changed":
                yield category, name
    yield from (("tool-removed", name) for name in locked if name not in names)
    if ordered:
        yield from (("order-changed", name) for name in moved(list(locked), list(names)))
    if instructions_hash(lock.digests, instructions) != lock.instructions_hash:
        yield "instructions-changed", None


def instructions_hash(digests: Digests, instructions: str | None) -> str | None:
    return digests.of("instructions", canonical(instructions)) if instructions else None


def moved(before: list[str], after: list[str]) -> list[str]:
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
