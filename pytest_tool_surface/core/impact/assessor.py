"""What a `Diff` means: each of its differences, with its text and its impact."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.diff import Diff, Difference, Move
from pytest_tool_surface.core.compare.hosts import NewHarms
from pytest_tool_surface.core.impact.budget import Work
from pytest_tool_surface.core.impact.change import (
    PARAMETERS_REORDERED,
    WITHHELD,
    Change,
    Kind,
    no_text,
    surface_change,
)
from pytest_tool_surface.core.impact.hints import describe_new_tool
from pytest_tool_surface.core.impact.model import Assessment, Reason
from pytest_tool_surface.core.impact.policy import policy_changes, policy_settings
from pytest_tool_surface.core.impact.renames import find_renames
from pytest_tool_surface.core.impact.texts import text_change
from pytest_tool_surface.core.impact.tools import assess
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.facets import normalize_required
from pytest_tool_surface.core.surface.model import Entry, Surface
from pytest_tool_surface.core.surface.normalize import normalize_tool
from pytest_tool_surface.core.surface.observation import Tool

_REORDERED = "parameter-order-changed"
_NEEDS_NO_TEXT = {"order-changed", "toolset-changed", _REORDERED}
_NORMALIZATIONS = (("dedent",), ("sortLists",), ("dedent", "sortLists"))
_NAMED_MEMBERS = 3
_KINDS = ("renamed", "removed", "added", "changed")

# With the keys of `normalize` that would remove the change.
_Assessed = tuple[Assessment, tuple[str, ...]]


class Assessor:
    """It holds a run's budget, and assesses a pair of definitions once for all of its surfaces."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, bytes, tuple[str, ...]], _Assessed] = {}
        self._work = Work()

    def run_changes(self, diff: Diff) -> list[Change]:
        """As a run sees them: a surface with no lock is one finding, and a missing one has none."""
        if diff.new is None or diff.old is not None:
            return self.changes(diff) if diff.new else []
        listed = (
            replace(change, categories=("unexpected-surface",)) for change in self.changes(diff)
        )
        return [surface_change("unexpected-surface", "compatible", "The surface is new."), *listed]

    def changes(self, diff: Diff) -> list[Change]:
        """Both sides of `diff` must be fit to show, as `with_text` leaves them."""
        about_tools = [found for found in diff.differences if found.old or found.new]
        context = _Context(diff)
        changes = [self._change(context, found) for found in _with_renames(about_tools)]
        changes.sort(key=lambda change: _KINDS.index(change.kind))
        for found in diff.differences:
            if found.name_hash and not (found.old or found.new):
                changes.append(text_change(diff, found))
            elif found.name_hash is None and diff.old and diff.new:
                tools = (*diff.old.tools, *diff.new.tools)
                names = {entry.name_hash: entry.name for entry in tools if entry.name}
                old, new = (policy_settings(side, names) for side in (diff.old, diff.new))
                changes += policy_changes(old, new, found.categories)
        return changes

    def _change(self, context: "_Context", found: Difference) -> Change:
        old, new, patterns = found.old, found.new, context.read_only_tools
        entries = [entry for entry in (old, new) if entry]
        kind: Kind = "changed" if old and new else "added" if new else "removed"
        if entries[0].name_hash != entries[-1].name_hash:
            kind = "renamed"
        assessment, normalized_by, lacks_text = Assessment(), tuple[str, ...](), False
        if any(entry.withheld for entry in entries):
            assessment, old, new = Assessment([Reason("unknown", "", WITHHELD)]), None, None
        elif not _NEEDS_NO_TEXT.issuperset(found.categories):
            lacks_text = not all(entry.definition for entry in entries)
            if lacks_text:
                assessment = Assessment([_without_text(old, new)])
            else:
                assessment, normalized_by = self._assess(old, new, patterns)
        reasons = [*assessment.reasons, *context.reasons(found)]
        if assessment.reasons and new:
            reasons += context.harms(new)
            reasons += context.placement(found, assessment.worst)
        # The text is the same under any salt, so surfaces of several lock files can share a change.
        content = [entry.json or entry.row["schemaHash"] for entry in entries]
        return Change(
            kind,
            entries[-1].name or entries[0].label,
            found.categories,
            Assessment(reasons),
            old=old.definition if old else None,
            new=new.definition if new else None,
            content=(
                *content,
                repr(new.definition) if new and _REORDERED in found.categories else "",
            ),
            name_hashes=tuple(dict.fromkeys(entry.name_hash for entry in entries)),
            renamed_from=entries[0].label if kind == "renamed" else None,
            lacks_text=lacks_text,
            knows_order=all(entry.knows_order for entry in entries),
            normalized_by=normalized_by,
            read_only_tools=patterns,
        )

    def _assess(self, old: Entry | None, new: Entry | None, patterns: tuple[str, ...]) -> _Assessed:
        key = old.json if old else b"", new.json if new else b"", patterns
        if key not in self._known:
            before, after = old.definition if old else None, new.definition if new else None
            # Parameter order is the Diff's to find, since a formatter may have sorted either text.
            assessment = assess(_ordered_like(before, after), after, self._work, patterns)
            may_be_noise = key[0] != key[1] and _unspaced_length(key[0]) == _unspaced_length(key[1])
            options = _normalization(before, after) if before and after and may_be_noise else ()
            self._known[key] = assessment, options
        return self._known[key]


class _Context:
    """What the two definitions of a tool do not show alone. Each fact is found once for a diff."""

    def __init__(self, diff: Diff) -> None:
        self._diff = diff
        # A pattern that comes with the change is not approved yet.
        sides = [side.policy.read_only_tools for side in (diff.old, diff.new) if side]
        self.read_only_tools = tuple(
            pattern for pattern in chain(*sides[:1]) if all(pattern in side for side in sides)
        )

    def reasons(self, found: Difference) -> Iterator[Reason]:
        if _REORDERED in found.categories:
            yield PARAMETERS_REORDERED
        yield from map(self._describe_move, found.moves)
        if "unlocked-fields" in found.categories and found.new:
            tool = found.new.definition or {}
            fields = sorted(tool.keys() - found.new.digests.covered(tool).keys())
            what = ", ".join(f"`{name}`" for name in fields) or "all of this definition"
            text = f"A version 1 lock does not cover {what}, so the old value is not known."
            yield Reason("unknown", "", text)

    def harms(self, entry: Entry) -> Iterator[Reason]:
        """A change that means the same in JSON Schema can still cost a host the whole server."""
        if self._harms and entry.definition:
            for message, path in self._harms.of(entry.definition):
                yield Reason("unknown", "", message, (path or ("inputSchema",),))

    def placement(self, found: Difference, impact: str) -> Iterator[Reason]:
        """Which of several lists a new or changed definition is in."""
        surface = self._diff.new
        if not (surface and surface.lists[1:] and found.new):
            return
        versions = self._versions[found.new.name_hash]
        if versions == 1 and found.old:
            return
        holding = (index for index, tools in enumerate(self._members) if found.new in tools)
        where = " and ".join(_list_label(surface, index) for index in holding)
        text = f"This name has {versions} definitions, and this is the one in {where}."
        yield Reason(impact, "", f"It is in {where}." if versions == 1 else text)

    def _describe_move(self, move: Move) -> Reason:
        old, new, (before, after), entry = self._diff.old, self._diff.new, move.lists, move.entry
        assert old and new
        if move.kind == "moved" and (old.lists[1:] or new.lists[1:]):
            return Reason("cosmetic", "", "The tool moved within one of the lists.")
        if move.kind == "moved":
            was, now = (positions[entry.name_hash] for positions in self._positions)
            return Reason("cosmetic", "", f"The tool moved from position {was} to position {now}.")
        if before is not None:
            where = _list_label(old, before, "had")
        elif old.agents and new.agents:
            where = "the list of an agent that had no tools, or that is new or was rewritten"
        else:
            where = f"the new {_list_label(new, after or 0)}"
        if move.kind == "left":
            return Reason("breaking", "", f"The tool left {where}.")
        tool = entry.definition
        impact = describe_new_tool(tool, self.read_only_tools).impact if tool else "unknown"
        return Reason(impact, "", f"The tool joined {where}.")

    @cached_property
    def _harms(self) -> NewHarms | None:
        old, new = self._diff.old, self._diff.new
        return NewHarms(old, new) if old and new else None

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        sides = filter(None, (self._diff.old, self._diff.new))
        return [{entry.name_hash: n for n, entry in enumerate(side.tools, 1)} for side in sides]

    @cached_property
    def _members(self) -> list[set[Entry]]:
        return [set(tools) for tools in self._diff.new.lists] if self._diff.new else []

    @cached_property
    def _versions(self) -> Counter[str]:
        return Counter(entry.name_hash for entry in set().union(*self._members))


def _with_renames(differences: Sequence[Difference]) -> list[Difference]:
    """A removed tool and an added one that is much like it are shown as one change."""
    removed = {id(d.old.definition): d for d in differences if d.old and not d.new}
    added = {id(d.new.definition): d for d in differences if d.new and not d.old}
    gone = [d.old.definition for d in removed.values() if d.old and d.old.definition]
    came = [d.new.definition for d in added.values() if d.new and d.new.definition]
    renames, merged = [], set[int]()
    for before, after in find_renames(gone, came):
        old, new = removed[id(before)], added[id(after)]
        renames.append(new._replace(categories=new.categories + old.categories, old=old.old))
        merged |= {id(old), id(new)}
    return renames + [found for found in differences if id(found) not in merged]


def _without_text(old: Entry | None, new: Entry | None) -> Reason:
    if new is None:
        return Reason("breaking", "", "The tool was removed.")
    if old is None:
        digest = short(new.row["schemaHash"])
        return Reason(
            "unknown", "", f"The tool is new (digest {digest}), and there is no text for it."
        )
    return Reason("unknown", "", no_text(old.row["schemaHash"], new.row["schemaHash"]))


def _list_label(surface: Surface, index: int, verb: str = "has") -> str:
    """A list has no name, so it is given by its number and its first few tools."""
    tools = surface.lists[index]
    names = [f"`{entry.label}`" for entry in tools[:_NAMED_MEMBERS]]
    more = f" and {len(tools) - len(names)} more" if len(tools) > len(names) else ""
    return f"list {index + 1}, which {verb} {', '.join(names) or 'no tools'}{more}"


def _ordered_like(value: Any, model: Any) -> Any:
    if type(value) is dict and type(model) is dict:
        shared = {
            key: _ordered_like(value[key], member) if type(member) in (dict, list) else value[key]
            for key, member in model.items()
            if key in value
        }
        return shared if len(shared) == len(value) else {**shared, **value, **shared}
    if type(value) is list and type(model) is list and len(value) == len(model):
        return list(map(_ordered_like, value, model))
    return value


def _unspaced_length(text: bytes) -> int:
    """Neither indentation nor order changes it, so it rules most changes out quickly."""
    return len(text) - text.count(b" ") - 2 * (text.count(b"\\n") + text.count(b"\\t"))


def _normalization(old: Tool, new: Tool) -> tuple[str, ...]:
    def normalized(tool: Tool, keys: tuple[str, ...]) -> bytes:
        return canonical(normalize_required(normalize_tool(tool, dict.fromkeys(keys, True)))[0])

    return next((k for k in _NORMALIZATIONS if normalized(old, k) == normalized(new, k)), ())
