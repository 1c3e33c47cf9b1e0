"""What the review of a run and the review of two revisions both say about a surface."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_tool_surface.core.compare.diff import compare
from pytest_tool_surface.core.compare.hosts import surface_warnings
from pytest_tool_surface.core.formats.definitions import can_be_written
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.impact.change import Change, surface_change
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.review.model import Note, Problem, Size, Status, SurfaceReview

Key = tuple[str, str]  # A lock file, as it is shown, and a surface's id.

_SAME_SURFACE = 0.5  # The share of their tool names that two versions of a surface have in common.


def surface_review(
    key: Key, status: Status, old: Surface | None, new: Surface | None, changes: Sequence[Change]
) -> SurfaceReview:
    return SurfaceReview(
        *key,
        status,
        changes,
        notes=host_notes(old, new),
        tools=[entry.label for entry in new.tools] if new else (),
        sizes=(_size(old), _size(new)),
    )


def host_notes(old: Surface | None, new: Surface | None) -> list[Note]:
    return [
        Note(f"{warning.message} {warning.fix}".strip(), places=warning.places)
        for warning in (surface_warnings(new, old) if new else ())
    ]


def _size(surface: Surface | None) -> Size:
    tools = surface.tools if surface else ()
    return Size(frozenset(entry.label for entry in tools), frozenset(entry.json for entry in tools))


def tool_changes(old: Surface, new: Surface, assessor: Assessor) -> list[Change]:
    """Between two versions that may have other salts and policies. No facet is ignored."""
    ignored, remarks = [], []
    if old.digests != new.digests:
        if not (old.has_text or new.has_text):
            counts = f"{len(old.tools)} tools before and {len(new.tools)} now"
            text = (
                f"The lock has another salt or version, and there is no text to compare ({counts})."
            )
            return [replace(surface_change("schema-changed", "unknown", text), lacks_text=True)]
        # Digests that cover less cannot stand in for those that cover all.
        rehashes_new = new.has_text and not (old.digests.covers_all and old.has_text)
        if not can_be_written(new if rehashes_new else old):  # A formatter has sorted its text.
            ignored = ["parameter-order-changed"]
        if rehashes_new:
            new = new.with_digests(old.digests)
        else:
            old = old.with_digests(new.digests)
        remarks = [
            surface_change("schema-changed", "cosmetic", "The lock has another salt or version.")
        ]
    policy = old.policy._replace(normalize={"ignore": ignored})
    diff = compare(
        replace(old, policy=policy), replace(new, policy=policy, dimensions=old.dimensions)
    )
    return assessor.changes(diff) + remarks


def find_renamed_surfaces(
    removed: Mapping[Key, Surface], added: Mapping[Key, Surface]
) -> dict[Key, Key]:
    """The old key for each new one."""
    scored = []
    profiles = {key: _profile(surface) for key, surface in added.items()}
    for old_key, surface in removed.items():
        old_profile, digests = _profile(surface), surface.digests
        for new_key, profile in profiles.items():
            same_id = old_key[1] == new_key[1]
            # A salt is random, so only a lock file that was moved has the same one.
            moved = same_id and bool(digests.salt) and digests == added[new_key].digests
            by_hash, by_name, by_text = map(_overlap, old_profile, profile)
            if moved or max(by_hash, by_name) >= _SAME_SURFACE:
                rank = moved, max(by_hash, by_name), same_id, by_text, old_key[0] == new_key[0]
                scored.append((rank, old_key, new_key))
    renames, taken = {}, set()
    for _, old_key, new_key in sorted(scored, key=lambda match: match[0], reverse=True):
        if new_key not in renames and old_key not in taken:
            renames[new_key] = old_key
            taken.add(old_key)
    return renames


def _profile(surface: Surface) -> tuple[set[str], set[str], set[str]]:
    return (
        {entry.name_hash for entry in surface.tools},
        {entry.label for entry in surface.tools},
        {entry.row["schemaHash"] for entry in surface.tools},
    )


def _overlap(old: set[str], new: set[str]) -> float:
    shared = len(old & new)
    return shared / (len(old) + len(new) - shared) if shared else 0


def stale_text(file_name: str) -> Problem:
    """Nothing is quoted from the file, which may be false."""
    details = (
        f"Do not rely on `{file_name}`.",
        "Run `tool-surface approve` to write the text into the lock file, and commit that.",
    )
    headline = "The approved text is missing or does not match the lock"
    return Problem("approved-text-stale", headline, None, details)
