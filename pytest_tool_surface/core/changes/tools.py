"""From the findings between two sides to one change for each tool."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_tool_surface.core.changes.definitions import Assessor
from pytest_tool_surface.core.changes.extras import extra_changes
from pytest_tool_surface.core.changes.model import Change, Kind
from pytest_tool_surface.core.changes.sides import Side
from pytest_tool_surface.core.changes.toolsets import Toolsets
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.diff import identity, pair_rows
from pytest_tool_surface.core.impact import Assessment, Reason, find_renames
from pytest_tool_surface.core.surface.digests import V1_FIELDS, short

_REORDERED = "parameter-order-changed"


def find_changes(
    old: Side, new: Side, findings: Collection[Finding], assessor: Assessor
) -> list[Change]:
    """The changes to tools, instructions, prompts and resources. The sides share their digests."""
    found = defaultdict[str, set[str]](set)
    for category, name_hash, _ in findings:
        if name_hash and category in categories.ABOUT_TOOLS:
            found[name_hash].add(category)
    changes = _ToolChanges(old, new, found, assessor).all() if found else ()
    return [*changes, *extra_changes(old, new, {each.category for each in findings})]


def one_sided_changes(side: Side, category: str, assessor: Assessor) -> list[Change]:
    """All that a new surface (`unexpected-surface`) or a removed one (`missing-surface`) has."""
    empty = Side(replace(side.lock, rows=[], extra_hashes={}, toolsets=()), (), {}, {})
    is_new = category == "unexpected-surface"
    old, new = (empty, side) if is_new else (side, empty)
    findings = [
        Finding("tool-added" if is_new else "tool-removed", row["nameHash"])
        for row in side.lock.rows
    ]
    findings += [Finding(f"{key}-changed") for key in side.lock.extra_hashes]
    return find_changes(old, new, findings, assessor)


class _ToolChanges:
    def __init__(
        self, old: Side, new: Side, found: dict[str, set[str]], assessor: Assessor
    ) -> None:
        self._old, self._new, self._found, self._assessor = old, new, found, assessor
        self._toolsets = Toolsets(old, new)
        self._definitions = Counter(row["nameHash"] for row in new.lock.rows)

    def all(self) -> Iterator[Change]:
        removed = self._rows_with(self._old, "tool-removed")
        added = self._rows_with(self._new, "tool-added")
        renames = self._renames(removed, added)
        for before, after in renames.items():
            yield self._change("renamed", before, after, {"tool-added", "tool-removed"})
        for before in sorted(set(removed) - renames.keys()):
            yield self._change("removed", before, None, {"tool-removed"})
        for after in sorted(set(added) - set(renames.values())):
            yield self._change("added", None, after, {"tool-added"})
        yield from self._changed()

    def _rows_with(self, side: Side, category: str) -> list[int]:
        rows = enumerate(side.lock.rows)
        return [index for index, row in rows if category in self._found.get(row["nameHash"], ())]

    def _renames(self, removed: Sequence[int], added: Sequence[int]) -> dict[int, int]:
        gone, came = (
            {id(text.tool): (index, text.tool) for index in rows if (text := side.tools[index])}
            for side, rows in ((self._old, removed), (self._new, added))
        )
        pairs = find_renames(*([tool for _, tool in each.values()] for each in (gone, came)))
        return {gone[id(before)][0]: came[id(after)][0] for before, after in pairs}

    def _changed(self) -> Iterator[Change]:
        old_rows, new_rows = self._old.lock.rows, self._new.lock.rows
        pairs = list(enumerate(pair_rows(old_rows, new_rows)))
        differs = {
            after
            for after, before in pairs
            if before is not None
            and (
                identity(old_rows[before]) != identity(new_rows[after])
                or "unlocked" in new_rows[after]
            )
        }
        # What concerns a name, such as a move, goes with the first of its definitions that changed.
        placed = set[str]()
        for after, before in sorted(pairs, key=lambda pair: pair[0] not in differs):
            name = new_rows[after]["nameHash"]
            found = self._found.get(name, set())
            own = found.intersection(categories.TOOL) if after in differs else set()
            if name not in placed:
                own |= found & {"order-changed", "toolset-changed"}
            placed.add(name)
            if own and before is not None:
                yield self._change("changed", before, after, own)

    def _change(self, kind: Kind, before: int | None, after: int | None, found: set[str]) -> Change:
        places = [(s, i) for s, i in ((self._old, before), (self._new, after)) if i is not None]
        rows = [side.lock.rows[index] for side, index in places]
        texts = [side.tools[index] for side, index in places]
        old, new = (None if before is None else texts[0]), (None if after is None else texts[-1])
        hashes = [row["nameHash"] for row in rows]
        lacks_text = False
        assessment, normalized_by = Assessment(), tuple[str, ...]()
        if kind != "changed" or not found <= {"order-changed", "toolset-changed", _REORDERED}:
            lacks_text = not all(texts)
            if lacks_text:
                assessment = Assessment([_without_text(kind, [r["schemaHash"] for r in rows])])
            else:
                assessment, normalized_by = self._assessor.assess(old, new)
        more = [] if after is None else list(self._more_reasons(before, after, found, assessment))
        content = [
            text.text if text else row["schemaHash"] for text, row in zip(texts, rows, strict=True)
        ]
        return Change(
            kind,
            self._new.names.get(hashes[-1]) or self._old.name(hashes[-1]),
            tuple(each for each in categories.ALL if each in found),
            Assessment([*assessment.reasons, *more], lambda: assessment.example),
            old.tool if old else None,
            new.tool if new else None,
            (*content, repr(new and new.tool) if _REORDERED in found else None),
            tuple(dict.fromkeys(hashes)),
            self._old.name(hashes[0]) if kind == "renamed" else None,
            lacks_text,
            all(side.knows_order(index) for side, index in places),
            normalized_by,
        )

    def _more_reasons(
        self, before: int | None, after: int, found: set[str], assessment: Assessment
    ) -> Iterator[Reason]:
        """What the two definitions alone do not show."""
        name, text = self._new.lock.rows[after]["nameHash"], self._new.tools[after]
        if _REORDERED in found:
            yield Reason("cosmetic", "inputSchema", "The parameters are in a different order.")
        if "order-changed" in found and before is not None:
            yield Reason("cosmetic", "", self._toolsets.describe_move(before, after))
        if "toolset-changed" in found:
            yield from self._toolsets.reasons(name, text.tool if text else None)
        if "unlocked-fields" in found:
            fields = sorted(text.tool.keys() - V1_FIELDS) if text else []
            what = ", ".join(f"`{each}`" for each in fields) or "all of this definition"
            yield Reason(
                "unknown",
                "",
                f"A version 1 lock does not cover {what}, so the old value is not known.",
            )
        if assessment.reasons and self._new.lock.toolsets:
            count, where = self._definitions[name], self._toolsets.holding(after)
            if count > 1:
                yield Reason(
                    assessment.worst,
                    "",
                    f"This name has {count} definitions, and this is the one in {where}.",
                )
            elif before is None:
                yield Reason(assessment.worst, "", f"It is in {where}.")


def _without_text(kind: Kind, digests: Iterable[str]) -> Reason:
    shown = " to ".join(map(short, digests))
    if kind == "removed":
        return Reason("breaking", "", "The tool was removed.")
    if kind == "added":
        return Reason(
            "unknown", "", f"The tool is new (digest {shown}), and there is no text for it."
        )
    return Reason(
        "unknown", "", f"The digest changed from {shown}, and there is no text to compare."
    )
