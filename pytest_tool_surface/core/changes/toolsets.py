"""Saying which of a program's tool lists a tool joined or left."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from pytest_tool_surface.core.changes.sides import Side
from pytest_tool_surface.core.impact import Reason, can_write
from pytest_tool_surface.core.surface.observation import Tool

_NAMED_MEMBERS = 3

_Members = frozenset[str]  # Name hashes.


class Toolsets:
    """A list has no name, so it is given by its number and its first few tools."""

    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new = old, new

    def reasons(self, name_hash: str, tool: Tool | None) -> list[Reason]:
        before, after = self._members
        gained = "unknown" if tool is None else "escalation" if can_write(tool) else "compatible"
        reasons = []
        for old, new in self._pairs:
            if name_hash in after[new] - before[old]:
                reasons.append(Reason(gained, "", f"The tool joined {_label(self._old, old)}."))
            elif name_hash in before[old] - after[new]:
                reasons.append(Reason("breaking", "", f"The tool left {_label(self._old, old)}."))
        return reasons or [
            Reason("unknown", "", "The lists now use other definitions of this name.")
        ]

    def holding(self, row: int) -> str:
        lists = enumerate(self._new.lock.lists)
        return " and ".join(_label(self._new, number) for number, each in lists if row in each)

    def describe_move(self, before: int, after: int) -> str:
        if self._old.lock.toolsets or self._new.lock.toolsets:
            return "The tool moved within one of the lists."
        return f"The tool moved from position {before + 1} to position {after + 1}."

    @cached_property
    def _members(self) -> tuple[list[_Members], list[_Members]]:
        """Without the tools that only one side has, which are changes of their own."""
        old, new = ([row["nameHash"] for row in s.lock.rows] for s in (self._old, self._new))
        shared = frozenset(old).intersection(new)
        return (
            [shared.intersection(old[row] for row in each) for each in self._old.lock.lists],
            [shared.intersection(new[row] for row in each) for each in self._new.lock.lists],
        )

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """The numbers of an old list and of the new one that it became."""
        before, after = self._members
        pairs = [*_nearest(before, after), *((old, new) for new, old in _nearest(after, before))]
        # If every list is still there, two agents have swapped theirs.
        return list(dict.fromkeys(pairs)) or [(n, n) for n in range(min(len(before), len(after)))]


def _nearest(lists: Sequence[_Members], others: Sequence[_Members]) -> Iterator[tuple[int, int]]:
    """For each list that `others` lacks, the most similar of them. One that also changed wins."""
    for number, members in enumerate(lists):
        if members not in others:
            ranks = [
                (other in lists, len(other ^ members), abs(index - number), index)
                for index, other in enumerate(others)
            ]
            yield number, min(ranks)[-1]


def _label(side: Side, number: int) -> str:
    rows = side.lock.lists[number]
    names = [f"`{side.name(side.lock.rows[row]['nameHash'])}`" for row in rows[:_NAMED_MEMBERS]]
    more = f" and {len(rows) - len(names)} more" if len(rows) > len(names) else ""
    return f"list {number + 1}, which has {', '.join(names)}{more}"
