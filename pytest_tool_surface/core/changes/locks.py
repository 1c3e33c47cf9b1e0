"""Comparing two versions of a surface when neither was judged against the other."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from pytest_tool_surface.core.changes.definitions import Assessor
from pytest_tool_surface.core.changes.model import Change, surface_change
from pytest_tool_surface.core.changes.sides import Side
from pytest_tool_surface.core.changes.tools import find_changes
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.diff import compare_lists, pair_rows
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.surface.digests import V2Digests
from pytest_tool_surface.core.surface.observation import EXTRA_KEYS

_Key = TypeVar("_Key", bound=Hashable)
_REORDERED = "parameter-order-changed"
_SAME_SURFACE = 0.5  # The share of their tool names that two versions of a surface have in common.


def compare_sides(old: Side, new: Side, assessor: Assessor) -> list[Change]:
    """Locks with different salts or versions are compared through the text of one of them."""
    if old.lock.digests == new.lock.digests:
        return find_changes(old, new, set(_findings(old.lock, new.lock)), assessor)
    if not (old.is_complete or new.is_complete):
        counts = f"{len(old.tools)} tools before and {len(new.tools)} now"
        text = f"The lock has another salt or version, and there is no text to compare ({counts})."
        return [replace(surface_change("schema-changed", "unknown", text), lacks_text=True)]
    # Version 1 digests cover less, so they cannot be turned into version 2 digests.
    moves_new = new.is_complete and (old.lock.digests.version == 1 or not old.is_complete)
    moved = new if moves_new else old
    hashed = moved.rehashed((old if moves_new else new).lock.digests)
    old, new = (old, hashed) if moves_new else (hashed, new)
    sorted_by_formatter = {
        Finding(_REORDERED, row["nameHash"])
        for index, row in enumerate(hashed.lock.rows)
        if not moved.knows_order(index)
    }
    findings = set(_findings(old.lock, new.lock)) - sorted_by_formatter
    note = surface_change("schema-changed", "cosmetic", "The lock has another salt or version.")
    return [*find_changes(old, new, findings, assessor), note]


def _findings(old: Lock, new: Lock) -> Iterator[Finding]:
    pairs = pair_rows(old.rows, new.rows)
    for row, index in zip(new.rows, pairs, strict=True):
        if index is None:
            found = ["tool-added"]
        elif isinstance(old.digests, V2Digests):
            found = old.digests.row_changes(old.rows[index], row)
        else:
            found = ["schema-changed"] * (old.rows[index]["schemaHash"] != row["schemaHash"])
            found += ["unlocked-fields"] * ("unlocked" in row)
        for category in found:
            if old.policy.is_ordered or category != _REORDERED:
                yield Finding(category, row["nameHash"])
    yield from compare_lists(old, new.rows, new.lists, pairs)
    for key in EXTRA_KEYS:
        if old.extra_hashes.get(key) != new.extra_hashes.get(key):
            yield Finding(f"{key}-changed")


def find_renamed_surfaces(
    removed: Mapping[tuple[_Key, str], Side], added: Mapping[tuple[_Key, str], Side]
) -> dict[tuple[_Key, str], tuple[_Key, str]]:
    """The old key for each new one. A key is a manifest and a surface's id."""
    scored = []
    profiles = {key: _profile(side) for key, side in added.items()}
    for old_key, side in removed.items():
        old_profile = _profile(side)
        for new_key, profile in profiles.items():
            same_id = old_key[1] == new_key[1]
            digests = side.lock.digests
            # A salt is random, so only a lock file that was moved has the same one.
            moved = same_id and digests.version == 2 and digests == added[new_key].lock.digests
            by_hash, by_name, by_text = map(_overlap, old_profile, profile)
            if moved or max(by_hash, by_name) >= _SAME_SURFACE:
                rank = moved, max(by_hash, by_name), same_id, by_text, old_key[0] == new_key[0]
                scored.append((rank, old_key, new_key))
    renames, taken = {}, set()
    for _, old_key, new_key in sorted(scored, key=lambda each: each[0], reverse=True):
        if new_key not in renames and old_key not in taken:
            renames[new_key] = old_key
            taken.add(old_key)
    return renames


def _profile(side: Side) -> tuple[set[str], set[str], set[str]]:
    rows = side.lock.rows
    names = {side.name(row["nameHash"]) for row in rows}
    return {row["nameHash"] for row in rows}, names, {row["schemaHash"] for row in rows}


def _overlap(old: set[str], new: set[str]) -> float:
    shared = len(old & new)
    return shared / (len(old) + len(new) - shared) if shared else 0
