"""The one comparison. The verdict, the review and partial approval all read its `Diff`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.lists import (
    Pair,
    are_identical,
    moved,
    nearest_lists,
    pair_lists,
)
from pytest_tool_surface.core.surface.model import Entry, Surface, ToolList, distinct_lists
from pytest_tool_surface.core.surface.observation import TEXT_KEYS

# What the new side claims to show: all the lists, any of them, or any part of one.
Extent = Literal["whole", "request", "partial"]

_MOVES = {"joined": "toolset-changed", "left": "toolset-changed", "moved": "order-changed"}


class Move(NamedTuple):
    """What became of a tool's place in one pair of lists."""

    kind: Literal["joined", "left", "moved"]
    entry: Entry
    lists: Pair


class Difference(NamedTuple):
    """What differs in one definition of a tool, in one text outside the lists, or in the policy."""

    categories: tuple[str, ...]
    name_hash: str | None = None  # For a text, that of `<instructions>` or the like.
    old: Entry | None = None
    new: Entry | None = None
    moves: tuple[Move, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        tool = self.name_hash if self.old or self.new else None
        return [Finding(category, tool) for category in self.categories]


@dataclass(frozen=True, repr=False)
class Diff:
    """A surface that only one side has differs from an empty one."""

    old: Surface | None
    new: Surface | None
    differences: tuple[Difference, ...] = ()
    pairs: Sequence[Pair] = ()
    extent: Extent = "whole"

    @cached_property
    def findings(self) -> frozenset[Finding]:
        if self.old is None or self.new is None:
            return frozenset(
                [Finding("missing-surface" if self.new is None else "unexpected-surface")]
            )
        return frozenset(finding for found in self.differences for finding in found.findings)

    def findings_about(self, names: Collection[str]) -> frozenset[Finding]:
        """What accepting these tools and texts, given by name hash, would resolve."""
        if self.old is None or self.new is None:  # Such a surface is accepted whole or not at all.
            is_whole = self.new and all(tool.name_hash in names for tool in self.new.tools)
            return self.findings if is_whole else frozenset()
        named = (found for found in self.differences if found.name_hash in names)
        return frozenset(finding for found in named for finding in found.findings)

    def apply(self, names: Collection[str]) -> Surface | None:
        """The old surface with the changes to these tools and texts, given by name hash.

        None if no surface would leave exactly the other changes as drift.
        """
        old, new = self.old, self.new
        if not (old and new and old.digests.covers_all):
            return None
        merged = {
            pair: tools
            for pair in self.pairs
            if (tools := _merge(*_lists_of(old, new, pair), names))
        }
        lists, places = distinct_lists((merged[pair], _repeats(old, new, pair)) for pair in merged)

        def places_of(index: int) -> Iterator[int]:
            return (place for pair, place in zip(merged, places, strict=True) if pair.old == index)

        sides = {key: new if old.digests.name(f"<{key}>") in names else old for key in TEXT_KEYS}
        result = replace(
            old,
            lists=lists,
            agents=tuple(agent.renumbered(places_of) for agent in old.agents),
            texts={key: side.texts[key] for key, side in sides.items() if key in side.texts},
            late_tools=old.late_tools or new.late_tools,
            checked_protocol=old.checked_protocol
            if old.checked_protocol == new.checked_protocol
            else None,
        )
        rest = self.findings - self.findings_about(names)
        return result if compare(result, new).findings == rest else None


def compare(old: Surface | None, new: Surface | None, extent: Extent = "whole") -> Diff:
    """The two must have the same digests. The old policy says which differences count."""
    present = old or new
    if present is None:
        return Diff(None, None)
    empty = replace(present, lists=((),), texts={}, agents=())
    before, after = old or empty, new or empty
    if extent == "whole":
        pairs = pair_lists(before, after)
    else:
        pairs = [_best_pair(before, after, index, extent) for index in range(len(after.lists))]
    differences = (
        *_tool_differences(before, after, pairs, extent),
        *_text_differences(before, after, extent),
        *_policy_differences(before, after),
    )
    return Diff(old, new, differences, pairs, extent)


def _best_pair(old: Surface, new: Surface, index: int, extent: Extent) -> Pair:
    nearest = nearest_lists(old, new.lists[index], partial=extent == "partial")
    pairs = [Pair(candidate, index) for candidate in nearest]
    if len(pairs) == 1:
        return pairs[0]
    return min(pairs, key=lambda pair: len(_tool_differences(old, new, [pair], extent)))


def _tool_differences(
    old: Surface, new: Surface, pairs: Sequence[Pair], extent: Extent
) -> list[Difference]:
    if old.digests.covers_all and all(are_identical(*_lists_of(old, new, pair)) for pair in pairs):
        return []
    approved, shown = defaultdict(list), {entry.name_hash for entry in new.tools}
    for entry in old.tools:
        approved[entry.name_hash].append(entry)
    found: dict[tuple[Entry | None, Entry | None], Sequence[str]] = {}
    moves = defaultdict[str, list[Move]](list)
    for pair in pairs:
        old_list, new_list = _lists_of(old, new, pair)
        before, after = _by_name(old_list), _by_name(new_list)
        for name, entry in before.items() if extent != "partial" else ():
            if name not in after and name in shown and extent == "whole":
                moves[name].append(Move("left", entry, pair))
            elif name not in after:
                found[entry, None] = ["tool-removed"]
        for entry in new_list:
            name = entry.name_hash
            if name not in approved:
                found[None, entry] = ["tool-added"]
                continue
            if name not in before:
                moves[name].append(Move("joined", entry, pair))
            # A tool that joined is compared with the most similar definition in any other list.
            versions = [before[name]] if name in before else approved[name]
            changes = {version: _definition_changes(old, version, entry) for version in versions}
            nearest = min(versions, key=lambda version: len(changes[version]))
            if changes[nearest]:
                found[nearest, entry] = changes[nearest]
        for name in moved(list(before), list(after)) if old.policy.is_ordered else ():
            moves[name].append(Move("moved", after[name], pair))
    return list(_gather(found, moves))


def _gather(
    found: dict[tuple[Entry | None, Entry | None], Sequence[str]], moves: dict[str, list[Move]]
) -> Iterator[Difference]:
    """The moves of a name go with the first of its definitions that changed, if one did."""
    for (old, new), changes in found.items():
        entry = new or old
        assert entry
        own = moves.pop(entry.name_hash, []) if old and new else []
        yield _difference(entry.name_hash, old, new, changes, own)
    for name, own in moves.items():
        yield _difference(name, own[0].entry, own[0].entry, (), own)


def _difference(
    name: str, old: Entry | None, new: Entry | None, changes: Sequence[str], moves: list[Move]
) -> Difference:
    found = {*changes, *(_MOVES[move.kind] for move in moves)}
    ordered = tuple(category for category in categories.ABOUT_TOOLS if category in found)
    return Difference(ordered, name, old, new, tuple(moves))


def _definition_changes(lock: Surface, old: Entry, new: Entry) -> list[str]:
    if old is new and lock.digests.covers_all:
        return []
    if old.row["schemaHash"] == new.row["schemaHash"]:
        changes = lock.digests.changes(old.row, new.row)
    else:
        changes = lock.digests.changes(old.full_row, new.full_row)
    ignored = list(lock.policy.normalize.get("ignore", ()))
    if not lock.policy.is_ordered:
        ignored.append("parameter-order-changed")
    return [category for category in changes if category not in ignored]


def _text_differences(old: Surface, new: Surface, extent: Extent) -> Iterator[Difference]:
    for key in TEXT_KEYS:
        approved, shown = old.texts.get(key), new.texts.get(key)
        if approved is None:
            is_same = shown is None
        elif shown is None:
            # Only a system prompt is in every request. A part of a surface may lack the rest.
            included = old.policy.source.get("include", ())
            is_prompt = key == "instructions" and "systemPrompt" in included
            is_same = extent == "partial" and not is_prompt
        elif approved.parts and extent != "whole":
            is_same = set(shown.parts or [shown.digest]) <= set(approved.parts)
        else:  # The parts decide what a request may show, so they are held to the text too.
            is_same = shown.digest == approved.digest and approved.parts in ((), shown.parts)
        if not is_same:
            yield Difference((f"{key}-changed",), old.digests.name(f"<{key}>"))


def _policy_differences(old: Surface, new: Surface) -> Iterator[Difference]:
    dimensions = zip(categories.MISMATCHES, old.dimensions, new.dimensions, strict=True)
    found = [category for category, was, now in dimensions if was != now]
    policy = new.policy
    if not old.digests.covers_all:  # Such a lock does not hold these, so the plan's simply apply.
        held = old.policy
        policy = policy._replace(
            rules=held.rules, allow_examples=held.allow_examples, source=held.source
        )
    if policy != old.policy:
        found.append("policy-changed")
    if found:
        yield Difference(tuple(found))


def _merge(old: ToolList, new: ToolList, names: Collection[str]) -> list[Entry]:
    """A named tool that is new or has moved goes after the last tool before it that stayed."""
    before, after = _by_name(old), _by_name(new)
    stayed = (before.keys() & after.keys()) - set(moved(list(before), list(after)))
    following = defaultdict[str | None, list[Entry]](list)
    anchor = None
    for name, entry in after.items():
        if name in stayed:
            anchor = name
        elif name in names:
            following[anchor].append(entry)
    merged = following[None]
    for name, entry in before.items():
        if name not in names:
            merged.append(entry)
        elif name in stayed:
            merged.append(after[name])
        merged += following[name]
    return merged


def _lists_of(old: Surface, new: Surface, pair: Pair) -> tuple[ToolList, ToolList]:
    return (
        () if pair.old is None else old.lists[pair.old],
        () if pair.new is None else new.lists[pair.new],
    )


def _repeats(old: Surface, new: Surface, pair: Pair) -> int:
    sides = zip((old, new), pair, strict=True)
    return max(surface.repeats[index] for surface, index in sides if index is not None)


def _by_name(tools: ToolList) -> dict[str, Entry]:
    return {entry.name_hash: entry for entry in tools}
