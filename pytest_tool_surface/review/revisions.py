"""The review of two revisions, made from their lock files and plans. Nothing is run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.diff import compare
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.impact.change import Change, surface_change
from pytest_tool_surface.core.impact.policy import (
    Settings,
    plan_settings,
    policy_changes,
    policy_settings,
)
from pytest_tool_surface.core.plan import planned_policy
from pytest_tool_surface.core.surface.disclosure import TextPool, with_text
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.surface_set import SurfaceSet, conflict_error, read_surface_set
from pytest_tool_surface.engine.texts import WHAT
from pytest_tool_surface.review.model import Note, Problem, Review, SurfaceReview
from pytest_tool_surface.review.surfaces import (
    Key,
    find_renamed_surfaces,
    stale_text,
    surface_review,
    tool_changes,
)
from pytest_tool_surface.system.revisions import Tree


class _Revision(NamedTuple):
    """Each member is by the lock file's name, which is relative to the repository's root."""

    sets: dict[str, SurfaceSet]
    errors: dict[str, str]
    contents: dict[str, list[bytes | None]]  # All that was read for it.


def review_revisions(root: Path, old_tree: Tree, new_tree: Tree, compared: str) -> Review:
    before, after = _read_revision(root, old_tree), _read_revision(root, new_tree)
    same = {name for name, read in after.contents.items() if before.contents.get(name) == read}
    surfaces = [
        SurfaceReview(name, surface_id, "unchanged")
        for name in same & after.sets.keys()
        for surface_id in after.sets[name].lock_file.locks
    ]
    unusable = {name: error for name, error in after.errors.items() if name not in same}
    old, new = (
        {name: found for name, found in revision.sets.items() if name not in {*same, *unusable}}
        for revision in (before, after)
    )
    surfaces += _Comparison(root, old, new, before.errors).surfaces()
    surfaces.sort(key=lambda surface: (surface.manifest, surface.surface_id))
    return Review(surfaces, unusable, compared)


def _read_revision(root: Path, tree: Tree) -> _Revision:
    revision = _Revision({}, {}, {})

    def read(path: Path, what: str) -> bytes | None:
        relative = _in_repository(root, path) if what == WHAT else path.relative_to(root).as_posix()
        data = tree.read(relative, what) if relative else None
        # Git may have given the work tree other line endings.
        revision.contents.setdefault(name, []).append(data and data.replace(b"\r\n", b"\n"))
        return data

    names = {str(PurePosixPath(file).with_suffix(".json")) for file in tree.surface_files()}
    for name in sorted(names):
        try:
            surfaces = read_surface_set(root / name, read)
            if surfaces.has_conflicts:
                raise conflict_error(surfaces.path, can_be_read=True)
            revision.sets[name] = surfaces
        except SurfaceError as error:
            revision.errors[name] = error.message
    return revision


def _in_repository(root: Path, path: Path) -> str | None:
    """Text that is kept outside the repository is part of no revision."""
    folder = path.parent.resolve()
    return (
        (folder / path.name).relative_to(root).as_posix() if folder.is_relative_to(root) else None
    )


class _Comparison:
    def __init__(
        self,
        root: Path,
        before: Mapping[str, SurfaceSet],
        after: Mapping[str, SurfaceSet],
        old_errors: Mapping[str, str],
    ) -> None:
        self._root, self._before, self._after, self._old_errors = root, before, after, old_errors
        self._assessor = Assessor()
        # Text from any file will do, because it is used only where it matches a lock's digests.
        texts: list[Surface | Observation] = []
        for surfaces in (*before.values(), *after.values()):
            texts += surfaces.lock_file.locks.values()
            texts += (
                seen for stored in surfaces.lock_file.observations.values() for seen in stored
            )
        pool = TextPool(texts)
        self._old, self._new = (
            {
                (name, surface_id): with_text(lock, [pool])
                for name, surfaces in sets.items()
                for surface_id, lock in surfaces.lock_file.locks.items()
            }
            for sets in (before, after)
        )

    def surfaces(self) -> Iterator[SurfaceReview]:
        removed = {key: lock for key, lock in self._old.items() if key not in self._new}
        added = {key: lock for key, lock in self._new.items() if key not in self._old}
        renames = find_renamed_surfaces(removed, added)
        for key in self._new:
            yield self._kept(renames.get(key, key), key)
        for key in removed.keys() - renames.values():
            text = "The surface was removed, so nothing checks it any more."
            changes = [
                surface_change("missing-surface", "escalation", text),
                *self._assessor.changes(compare(removed[key], None)),
            ]
            review = surface_review(key, "changed", removed[key], None, changes)
            yield replace(review, categories={"missing-surface": 1})
        text = "The plan has this surface, but nobody has approved it, so its tools are not known."
        for name, surfaces in self._after.items():
            for surface_id in surfaces.plan.surfaces:
                if (key := (name, surface_id)) not in self._new and key not in self._old:
                    yield SurfaceReview(*key, "not checked", notes=[Note(text)])

    def _kept(self, old_key: Key, key: Key) -> SurfaceReview:
        old, new, surfaces = self._old.get(old_key), self._new[key], self._after[key[0]]
        if old is None:
            changes = [
                surface_change("unexpected-surface", "compatible", "The surface is new."),
                *self._assessor.changes(compare(None, new)),
            ]
        else:
            changes = [
                *_rename(old_key, key),
                *self._policy_changes(old_key, key),
                *tool_changes(old, new, self._assessor),
            ]
        problems = list(self._problems(key))
        found = Counter(category for change in changes for category in change.categories)
        found.update(problem.category for problem in problems)
        review = surface_review(key, "changed", old, new, changes)
        if not changes:
            review = replace(review, status="failed" if problems else "unchanged", notes=())
        return replace(
            review,
            problems=problems,
            categories={
                category: found[category] for category in categories.ALL if category in found
            },
            is_host_server=bool(surfaces.plan.mcp_config) and not surfaces.planned(key[1]).source,
        )

    def _policy_changes(self, old_key: Key, key: Key) -> Iterator[Change]:
        """What the lock holds, and then what the plan asks for beyond that."""
        old = _settings(self._before[old_key[0]], old_key[1], self._old[old_key])
        new = _settings(self._after[key[0]], key[1], self._new[key])
        changes = (
            change
            for was, now in zip(old, new, strict=True)
            for change in policy_changes(was, now, ("policy-changed",))
        )
        yield from {change.key: change for change in changes}.values()

    def _problems(self, key: Key) -> Iterator[Problem]:
        path = self._after[key[0]].stale_files.get(key[1])
        if path and (name := _in_repository(self._root, path)):
            yield stale_text(name)
        if error := self._old_errors.get(key[0]):
            headline = (
                "The old version of the lock file could not be used, so everything is shown as new"
            )
            yield Problem("unexpected-surface", headline, None, (error,))


def _settings(surfaces: SurfaceSet, surface_id: str, lock: Surface) -> list[Settings]:
    """As they are locked, and as they are planned."""
    planned = surfaces.plan.surfaces.get(surface_id, surfaces.plan.unnamed)
    names = {lock.digests.name(name): name for name in planned.allow_examples or ()}
    names |= {entry.name_hash: entry.name for entry in lock.tools if entry.name}
    unlocked = plan_settings(planned, bool(surfaces.plan.approved_text))
    unlocked["coversAllFields"] = lock.digests.covers_all
    wanted = replace(lock, policy=planned_policy(lock, planned, lock.digests))
    return [policy_settings(surface, names) | unlocked for surface in (lock, wanted)]


def _rename(old_key: Key, key: Key) -> list[Change]:
    if old_key == key:
        return []
    if old_key[1] == key[1]:
        text, old_name = f"The surface was moved from `{old_key[0]}`.", old_key[0]
    else:
        old_name = old_key[1] if old_key[0] == key[0] else "::".join(old_key)
        text = f"The surface was renamed from `{old_name}`."
    change = surface_change("unexpected-surface", "cosmetic", text, old_name)
    return [replace(change, categories=())]
