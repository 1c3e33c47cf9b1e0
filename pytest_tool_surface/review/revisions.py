"""The review of two revisions, made from their locks, plans and approved text. Nothing is run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_tool_surface.core.changes.definitions import Assessor
from pytest_tool_surface.core.changes.locks import compare_sides, find_renamed_surfaces
from pytest_tool_surface.core.changes.model import Change, surface_change
from pytest_tool_surface.core.changes.policy import plan_settings, policy_changes, policy_settings
from pytest_tool_surface.core.changes.sides import Side, Size, TextPool, locked_side
from pytest_tool_surface.core.changes.tools import one_sided_changes
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.policy import planned_policy
from pytest_tool_surface.engine.snapshots import Snapshot, read_snapshots
from pytest_tool_surface.engine.texts import matches_lock
from pytest_tool_surface.review import notices
from pytest_tool_surface.review.model import Note, Problem, Review, SurfaceReview
from pytest_tool_surface.system.revisions import Tree

_Key = tuple[str, str]  # A manifest's name and a surface's id.


def review_revisions(root: Path, old_tree: Tree, new_tree: Tree, compared: str) -> Review:
    before, after = read_snapshots(root, old_tree), read_snapshots(root, new_tree)
    same = {
        name for name in before.keys() & after.keys() if before[name].has_same_files(after[name])
    }
    untouched = [
        SurfaceReview(name, each, "unchanged") for name in same for each in after[name].locks
    ]
    unusable = {name: each.error for name, each in after.items() if each.error and name not in same}
    before, after = (
        {name: each for name, each in snapshots.items() if name not in {*same, *unusable}}
        for snapshots in (before, after)
    )
    surfaces = [*_Comparison(before, after).surfaces(), *untouched]
    return Review(
        sorted(surfaces, key=lambda each: (each.manifest, each.surface_id)), unusable, compared
    )


class _Comparison:
    def __init__(self, before: Mapping[str, Snapshot], after: Mapping[str, Snapshot]) -> None:
        self._before, self._after, self._assessor = before, after, Assessor()
        # Text from any file will do, because it is used only where it matches a lock's digests.
        pool = TextPool(
            text for each in (*before.values(), *after.values()) for text in each.all_text
        )
        self._old, self._new = _sides(before, pool), _sides(after, pool)

    def surfaces(self) -> Iterator[SurfaceReview]:
        removed = {key: side for key, side in self._old.items() if key not in self._new}
        added = {key: side for key, side in self._new.items() if key not in self._old}
        renames = find_renamed_surfaces(removed, added)
        for key in self._new:
            yield self._kept(renames.get(key, key), key)
        for key in removed.keys() - renames.values():
            text = "The surface was removed, so nothing checks it any more."
            changes = [
                surface_change("missing-surface", "escalation", text),
                *one_sided_changes(removed[key], "missing-surface", self._assessor),
            ]
            sizes = removed[key].size, Size()
            yield SurfaceReview(
                *key, "changed", changes, sizes=sizes, categories={"missing-surface": 1}
            )
        yield from self._not_locked()

    def _kept(self, old_key: _Key, key: _Key) -> SurfaceReview:
        old, new, snapshot = self._old.get(old_key), self._new[key], self._after[key[0]]
        if old is None:
            changes = [
                surface_change("unexpected-surface", "compatible", "The surface is new."),
                *one_sided_changes(new, "unexpected-surface", self._assessor),
            ]
        else:
            changes = [
                *_rename(old_key, key),
                *self._policy_changes(old_key, key),
                *compare_sides(old, new, self._assessor),
            ]
        problems = list(self._problems(key))
        found = Counter(category for each in changes for category in each.categories)
        found.update(each.category for each in problems)
        plan = snapshot.plan
        return SurfaceReview(
            *key,
            "changed" if changes else "failed" if problems else "unchanged",
            changes,
            problems,
            list(notices.provider_notes(new)) if changes else (),
            [new.name(row["nameHash"]) for row in new.lock.rows],
            (old.size if old else Size(), new.size),
            {each: found[each] for each in categories.ALL if each in found},
            is_host_server=bool(plan.mcp_config) and not snapshot.planned(key[1]).source,
        )

    def _policy_changes(self, old_key: _Key, key: _Key) -> Iterator[Change]:
        """What the lock holds, and then what the plan asks for beyond that."""
        pairs = (self._before, self._old[old_key], old_key), (self._after, self._new[key], key)
        locked, planned = [], []
        for snapshots, side, (manifest, surface_id) in pairs:
            snapshot, lock = snapshots[manifest], side.lock
            entry = snapshot.planned(surface_id)
            names = {lock.digests.name(name): name for name in entry.allow_examples or ()}
            names |= side.names
            unlocked = plan_settings(entry, snapshot.plan.approved_text)
            unlocked["lockVersion"] = lock.digests.version
            wanted = planned_policy(lock, entry, lock.digests)
            locked.append(policy_settings(side, lock.policy, names) | unlocked)
            planned.append(policy_settings(side, wanted, names) | unlocked)
        changes = [
            change
            for old, new in (locked, planned)
            for change in policy_changes(old, new, ("policy-changed",))
        ]
        yield from {each.key: each for each in changes}.values()

    def _problems(self, key: _Key) -> Iterator[Problem]:
        (manifest, surface_id), side = key, self._new[key]
        snapshot, earlier = self._after[manifest], self._before.get(manifest)
        if surface_id in snapshot.texts:
            file_name, text = snapshot.texts[surface_id]
            if not (text and matches_lock(text, side.lock)):
                yield notices.stale_text(file_name, text, side.lock, side)
        if earlier and earlier.error:
            headline = (
                "The old version of the manifest could not be used, so everything is shown as new"
            )
            yield Problem("unexpected-surface", headline, None, (earlier.error,))

    def _not_locked(self) -> Iterator[SurfaceReview]:
        text = "The plan has this surface, but nobody has approved it, so its tools are not known."
        for name, snapshot in self._after.items():
            for surface_id in snapshot.plan.surfaces:
                if (key := (name, surface_id)) not in self._new and key not in self._old:
                    yield SurfaceReview(*key, "not checked", notes=[Note(text)])


def _sides(snapshots: Mapping[str, Snapshot], pool: TextPool) -> dict[_Key, Side]:
    sides = {}
    for name, snapshot in snapshots.items():
        for surface_id, lock in snapshot.locks.items():
            _, text = snapshot.texts.get(surface_id, ("", None))
            sides[name, surface_id] = locked_side(lock, [TextPool([text] if text else []), pool])
    return sides


def _rename(old_key: _Key, key: _Key) -> list[Change]:
    if old_key == key:
        return []
    if old_key[1] == key[1]:
        text, old_name = f"The surface was moved from `{old_key[0]}`.", old_key[0]
    else:
        old_name = old_key[1] if old_key[0] == key[0] else "::".join(old_key)
        text = f"The surface was renamed from `{old_name}`."
    change = surface_change("unexpected-surface", "cosmetic", text, old_name)
    return [replace(change, categories=())]
