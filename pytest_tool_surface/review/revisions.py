"""The review of two revisions, made from their lock files and plans. Nothing is run."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.diff import compare
from pytest_tool_surface.core.errors import SourceError, SurfaceError
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.impact.change import Change, surface_change
from pytest_tool_surface.core.impact.policy import (
    Settings,
    plan_settings,
    policy_changes,
    policy_settings,
    source_changes,
)
from pytest_tool_surface.core.plan import planned_policy
from pytest_tool_surface.core.surface.disclosure import TextPool, with_text
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.observe import locate
from pytest_tool_surface.engine.surface_set import SurfaceSet, conflict_error, read_surface_set
from pytest_tool_surface.engine.texts import WHAT
from pytest_tool_surface.review.model import Note, Problem, Review, SurfaceReview
from pytest_tool_surface.review.plans import host_servers, source_settings
from pytest_tool_surface.review.surfaces import (
    Key,
    find_renamed_surfaces,
    stale_text,
    surface_review,
    tool_changes,
)
from pytest_tool_surface.system.paths import SURFACE_ENDINGS
from pytest_tool_surface.system.revisions import Tree

_HOST_CONFIG = "the MCP configuration"


class _Revision(NamedTuple):
    """Each member is by the lock file's name, which is relative to the repository's root."""

    sets: dict[str, SurfaceSet]
    errors: dict[str, str]
    contents: dict[str, list[bytes | None]]  # All that was read for it.
    servers: dict[str, dict[str, Settings]]  # Those of its host's configuration, by surface id.

    def source(self, key: Key) -> Settings:
        name, surface_id = key
        folder = PurePosixPath(name).parent.as_posix()
        return source_settings(self.sets[name].plan, surface_id, folder, self.servers.get(name, {}))


def review_revisions(root: Path, old_tree: Tree, new_tree: Tree, compared: str) -> Review:
    with TemporaryDirectory() as scratch:
        before, after = (
            _read_revision(root, tree, Path(scratch).resolve()) for tree in (old_tree, new_tree)
        )
    same = {name for name, read in after.contents.items() if before.contents.get(name) == read}
    surfaces = [
        SurfaceReview(name, surface_id, "unchanged")
        for name in same & after.sets.keys()
        for surface_id in after.sets[name].lock_file.locks
    ]
    unusable = {name: error for name, error in after.errors.items() if name not in same}
    skipped = {*same, *unusable}
    old, new = (
        revision._replace(
            sets={name: found for name, found in revision.sets.items() if name not in skipped}
        )
        for revision in (before, after)
    )
    surfaces += _Comparison(root, old, new).surfaces()
    surfaces.sort(key=lambda surface: (surface.manifest, surface.surface_id))
    return Review(surfaces, unusable, compared)


def _read_revision(root: Path, tree: Tree, scratch: Path) -> _Revision:
    revision = _Revision({}, {}, {}, {})

    def read(path: Path, what: str) -> bytes | None:
        relative = _in_repository(root, path) if what == WHAT else path.relative_to(root).as_posix()
        data = tree.read(relative, what) if relative else None
        # Git may have given the work tree other line endings.
        revision.contents.setdefault(name, []).append(data and data.replace(b"\r\n", b"\n"))
        return data

    def read_for_host(file: str) -> bytes | None:
        """A file that git ignores is part of no revision."""
        return read(root / file, _HOST_CONFIG) if file in tree.names else None

    # Git still lists a file that was deleted from the work tree, which then reads as empty.
    files = (file for file in tree.names if file.endswith(SURFACE_ENDINGS))
    names = {str(PurePosixPath(file).with_suffix(".json")) for file in files}
    for name in sorted(names):
        try:
            surfaces = read_surface_set(root / name, read)
            if surfaces.has_conflicts:
                raise conflict_error(surfaces.path, can_be_read=True)
            if config := _host_config(root, surfaces):
                folder = PurePosixPath(name).parent.as_posix()
                servers = host_servers(surfaces.plan, config, folder, read_for_host, scratch)
                revision.servers[name] = servers
            revision.sets[name] = surfaces
        except SurfaceError as error:
            revision.errors[name] = error.message
    return revision


def _host_config(root: Path, surfaces: SurfaceSet) -> str | None:
    if not surfaces.plan.mcp_config:
        return None
    try:
        path = Path(os.path.normpath(locate(surfaces.path.parent, surfaces.plan.mcp_config)))
    except SourceError:  # The path needs a variable that is not set.
        return None
    return _in_repository(root, path)


def _in_repository(root: Path, path: Path) -> str | None:
    """A file that is kept outside the repository is part of no revision."""
    folder = path.parent.resolve()
    return (
        (folder / path.name).relative_to(root).as_posix() if folder.is_relative_to(root) else None
    )


class _Comparison:
    def __init__(self, root: Path, old: _Revision, new: _Revision) -> None:
        before, after = old.sets, new.sets
        self._root, self._before, self._after, self._revisions = root, before, after, (old, new)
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
        yield from self._never_approved()

    def _never_approved(self) -> Iterator[SurfaceReview]:
        before, after = (
            {
                (name, surface_id)
                for name, surfaces in revision.sets.items()
                for surface_id in (*surfaces.plan.surfaces, *revision.servers.get(name, ()))
            }.difference(self._old, self._new)
            for revision in self._revisions
        )
        text = "The plan has this surface, but nobody has approved it, so its tools are not known."
        yield from (SurfaceReview(*key, "not checked", notes=[Note(text)]) for key in after)
        text = "The surface was removed from the plan before anyone approved it."
        for key in before - after:
            yield SurfaceReview(
                *key, "changed", [surface_change("missing-surface", "escalation", text)]
            )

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
                *self._source_changes(old_key, key),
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

    def _source_changes(self, old_key: Key, key: Key) -> Iterator[Change]:
        old, new = self._revisions[0].source(old_key), self._revisions[1].source(key)
        locked = self._old[old_key].policy.source, self._new[key].policy.source
        plans = self._before[old_key[0]].planned(old_key[1]), self._after[key[0]].planned(key[1])
        if all(locked) and all(planned.source for planned in plans):
            # What a lock records of a source has been compared as policy.
            for settings, planned in zip((old, new), plans, strict=True):
                for option in planned.source.policy if planned.source else ():
                    if option != "kind":  # It also says that there is a source.
                        settings.pop(f"source.{option}", None)
        return source_changes(old, new)

    def _problems(self, key: Key) -> Iterator[Problem]:
        path = self._after[key[0]].stale_files.get(key[1])
        if path and (name := _in_repository(self._root, path)):
            yield stale_text(name)
        if error := self._revisions[0].errors.get(key[0]):
            headline = (
                "The old version of the lock file could not be used, so everything is shown as new"
            )
            yield Problem("unexpected-surface", headline, None, (error,))


def _settings(surfaces: SurfaceSet, surface_id: str, lock: Surface) -> list[Settings]:
    """As they are locked, and as they are planned."""
    planned = surfaces.plan.entry(surface_id)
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
