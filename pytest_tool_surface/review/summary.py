"""The sentences with which every format begins and ends."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import get_args

from pytest_tool_surface.core.impact import IMPACTS, can_write
from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.review.model import Note, Review, Size, Status, SurfaceReview

_NOT_LOCKED = "not locked yet"
_NO_OLD_TEXT = (
    "The approved text is not on this machine, so the current text is shown. To get the old text, "
    "check out the approved commit and run `pytest --surface-approve`; the lock stays as it is."
)
_NO_COMMITTED_TEXT = "Some changes have no approved text in git, so only their digests are known."
_COMMIT_TEXT = " With `approvedText: true` in the plan, the lock file holds the text."


def title(review: Review) -> str:
    counts, total = (
        Counter(_state(review, surface) for surface in review.surfaces),
        len(review.surfaces),
    )
    parts: list[str] = []
    for status in (*get_args(Status), _NOT_LOCKED):
        if counts[status] and status != "unchanged":
            whole = "" if parts else f" of {plural(total, 'surface')}"
            parts.append(f"{counts[status]}{whole} {status}")
    if review.unusable:
        parts.insert(0, f"{plural(len(review.unusable), 'file')} could not be used")
    if parts:
        return ", ".join(parts)
    if review.compared:
        return "No surface changed" if total else "No locked surface was found"
    return "Every surface matches its lock" if total else "No surface was checked"


def _state(review: Review, surface: SurfaceReview) -> str:
    is_new = surface.status == "changed" and any(map(review.is_listing, surface.changes))
    return _NOT_LOCKED if is_new else surface.status


def by_impact(review: Review) -> dict[str, list[str]]:
    """Each tool once under every impact that it has, so that the worst hides no other."""
    found: dict[str, dict[Hashable, str]] = {impact: {} for impact in IMPACTS}
    for change, _ in review.changes:
        what = "source" if change.kind == "policy" and not change.categories else change.kind
        for impact in () if review.is_listing(change) else change.impacts:
            found[impact][change.tool or change] = change.tool or f"({what})"
    return {impact: list(names.values()) for impact, names in found.items() if names}


def impact_counts(review: Review) -> dict[str, int]:
    return {impact: len(names) for impact, names in by_impact(review).items()}


def sizes(review: Review) -> list[Size]:
    """Before and after, of the surfaces that changed."""
    pairs = [surface.sizes for surface in review.surfaces if surface.changes]
    return [
        Size(
            frozenset().union(*(pair[side].names for pair in pairs)),
            frozenset().union(*(pair[side].definitions for pair in pairs)),
        )
        for side in (0, 1)
    ]


def size(review: Review) -> str:
    """Empty if no surface changed."""
    if not review.changes:
        return ""
    before, after = sizes(review)
    old, new = len(before.names), len(after.names)
    if old in (0, new):
        text = plural(new, "tool")
    else:
        text = f"{old} tools to 1" if new == 1 else f"{old} to {new} tools"
    if before.bytes is None or after.bytes is None:
        return text
    old, new = before.bytes, after.bytes
    if old in (0, new):
        return f"{text}, {new:,} bytes" if new < 10_000 else f"{text}, {new / 1000:,.1f} kB"
    growth = f" ({(new - old) / old:+.1%})"
    if max(old, new) < 10_000 or abs(new - old) <= 100:  # In kB, the two could look the same.
        return f"{text}, {old:,} to {new:,} bytes{growth}"
    return f"{text}, {old / 1000:,.1f} to {new / 1000:,.1f} kB{growth}"


def new_writers(review: Review) -> list[str]:
    """The new tools that are not marked read-only."""
    return list(dict.fromkeys(c.tool or "" for c, _ in review.changes if is_new_writer(c)))


def became_writers(review: Review) -> list[str]:
    """The tools that were marked read-only and no longer are."""
    names = (
        change.tool or ""
        for change, _ in review.changes
        if change.tool and change.old and change.new
        if not can_write(change.old, change.read_only_tools)
        if can_write(change.new, change.read_only_tools)
    )
    return list(dict.fromkeys(names))


def writers(review: Review) -> list[str]:
    """A phrase for each kind that there is."""
    new, existing = len(new_writers(review)), len(became_writers(review))
    phrases = [f"{plural(new, 'new tool')} can write"] if new else []
    return [*phrases, f"{plural(existing, 'existing tool')} can now write"] if existing else phrases


def is_new_writer(change: Change) -> bool:
    is_tool = change.kind == "added" and "name" in (change.new or ())
    return is_tool and can_write(change.new, change.read_only_tools)


def notes(review: Review) -> list[tuple[Note, Sequence[SurfaceReview]]]:
    """Each with the surfaces that it is about, if it is not about the whole review."""
    shared = defaultdict[Note, list[SurfaceReview]](list)
    for surface in review.surfaces:
        for note in surface.notes:
            shared[note].append(surface)
    listed = [*shared.items(), *_name_clashes(review)]
    if any(change.lacks_text for change, _ in review.changes):
        advice = _NO_COMMITTED_TEXT if review.compared else _NO_OLD_TEXT
        listed.append((Note(advice + _COMMIT_TEXT), []))
    return list(listed)


def shortlist(items: Sequence[str], limit: int) -> str:
    if len(items) <= limit + 1:
        return ", ".join(items)
    return f"{', '.join(items[:limit])} and {len(items) - limit} more"


def _name_clashes(review: Review) -> Iterator[tuple[Note, list[SurfaceReview]]]:
    servers = defaultdict(list)
    for surface in review.surfaces:
        for name in dict.fromkeys(surface.tools) if surface.is_host_server else ():
            servers[surface.manifest, name].append(surface)
    clashes = defaultdict(list)
    for (_, name), surfaces in servers.items():
        if len(surfaces) > 1:
            clashes[tuple(surfaces)].append(name)
    text = "These servers have a tool of the same name, so a call could reach the wrong one."
    for shared_by, names in clashes.items():
        yield Note(text, tuple(names)), list(shared_by)
