"""A lock file, its plan and what the plan discovers: read once, and replaced at most once."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.canonical import Style, readable, style_of, utf8
from pytest_tool_surface.core.errors import InvalidInputError, SourceError, SurfaceError
from pytest_tool_surface.core.formats.lock_reader import our_side, read_lock_file, read_text
from pytest_tool_surface.core.plan import Plan, Source, SurfacePlan
from pytest_tool_surface.core.surface.digests import Digests, sha256
from pytest_tool_surface.core.surface.disclosure import TextPool, with_text
from pytest_tool_surface.core.surface.model import LockFile
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine import texts
from pytest_tool_surface.engine.discovery import LogCache
from pytest_tool_surface.engine.observe import locate
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.system.files import read_if_present, replace_file, writing
from pytest_tool_surface.system.paths import PLAN_SUFFIXES, relative_if_inside
from pytest_tool_surface.system.state import file_mutex, make_state_folder

# Given a path and what to call the file, its bytes, or None if there is no such file.
ReadFile = Callable[[Path, str], bytes | None]

# The id that stands for whatever surfaces a failed discovery would have found.
_UNDISCOVERED = "discover"
_LOCK_FILE, _PLAN = "the lock file", "the plan"


@dataclass(frozen=True, repr=False)
class Discovered:
    logged: Mapping[str, list[Observation]] = field(default_factory=dict)
    servers: Mapping[str, Source] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True, repr=False)
class SurfaceSet:
    path: Path  # The lock file's, whether or not it exists yet.
    plan: Plan
    lock_file: LockFile
    stamp: str | None = None  # The digest of its bytes when they were read.
    style: Style = field(default_factory=Style)
    has_conflicts: bool = False  # The file has merge conflicts, and `lock_file` is our side.
    # For an `approvedText` folder, by surface: the files that match the lock, and the others.
    text_files: Mapping[str, Path] = field(default_factory=dict)
    stale_files: Mapping[str, Path] = field(default_factory=dict)
    discovered: Discovered = field(default_factory=Discovered)

    @cached_property
    def surface_ids(self) -> list[str]:
        found = self.discovered
        ids = [_UNDISCOVERED] if found.error else [*sorted(found.logged), *found.servers]
        return list(dict.fromkeys([*self.plan.surfaces, *self.lock_file.surface_ids, *ids]))

    @cached_property
    def new_digests(self) -> Digests:
        """Those of a surface that is approved now."""
        digests = self.lock_file.digests
        return digests if digests.covers_all else Digests(os.urandom(32))

    @property
    def commits_text(self) -> bool:
        """Whether approval writes a readable lock. Without a plan, the file keeps its kind."""
        return bool(self.plan.approved_text) if self.plan.content else self.lock_file.is_readable

    @property
    def plan_hash(self) -> str | None:
        return self.lock_file.digests.of("plan", self.plan.content) if self.plan.content else None

    def planned(self, surface_id: str) -> SurfacePlan:
        planned = self.plan.entry(surface_id)
        source = planned.source
        if source is None and self.is_discovered(surface_id):
            kind = "mcp" if self.plan.discover is None else "dsh"
            source = self.discovered.servers.get(surface_id) or Source(SOURCE_TYPES[kind], "")
        if source and source.kind == "mcp" and self.plan.exclude:
            # Leaving a server out loosens the check, so the other servers' locks approve it.
            source = replace(source, options={**source.options, "exclude": [*self.plan.exclude]})
        return planned if source is planned.source else replace(planned, source=source)

    def is_discovered(self, surface_id: str) -> bool:
        """Whether it is observed through `discover`, rather than by a source of its own."""
        found, lock = self.discovered, self.lock_file.locks.get(surface_id)
        if not self.plan.discovers or self.plan.entry(surface_id).source:
            return False
        if self.plan.discover is not None and lock is not None and lock.began_at is not None:
            return True
        if found.error:
            return surface_id == _UNDISCOVERED or surface_id not in self.lock_file.observations
        return surface_id in found.logged or surface_id in found.servers


def load_surface_set(path: Path, logs: LogCache | None = None) -> SurfaceSet:
    """`path` is the lock file's or the plan's. It runs no source. Raises `InvalidInputError`."""
    surfaces = read_surface_set(path.with_suffix(".json"), _read_if_present)
    surfaces = replace(
        surfaces, discovered=_discover(surfaces.plan, path.parent, logs or LogCache())
    )
    if not surfaces.surface_ids:
        raise InvalidInputError(
            "NO_SURFACES", "no surface is locked or planned; add one to the plan"
        )
    return surfaces


def read_surface_set(path: Path, read: ReadFile) -> SurfaceSet:
    """The files alone, from the disk or from a git revision. Raises `InvalidInputError`."""
    plan, data = _read_plan(path, read), read(path, _LOCK_FILE)
    if data is None:
        empty = LockFile(Digests(os.urandom(32)), is_readable=bool(plan.approved_text))
        return SurfaceSet(path, plan, empty)
    try:
        lock_file, has_conflicts = read_lock_file(data), False
    except InvalidInputError:
        if not re.search(rb"(?m)^<{7}", data):
            raise
        if (ours := our_side(data)) is None:
            raise conflict_error(path, can_be_read=False) from None
        lock_file, has_conflicts = ours, True
    style = style_of(data, lock_file.document)
    surfaces = SurfaceSet(path, plan, lock_file, sha256(data), style, has_conflicts)
    folder = plan.approved_text
    return _with_folder_text(surfaces, folder, read) if isinstance(folder, str) else surfaces


def write_lock_file(surfaces: SurfaceSet, document: Mapping[str, Any]) -> None:
    """Raises `SurfaceError`, also if the file has changed since it was read."""
    path, data = surfaces.path, readable(document, surfaces.style)
    read_lock_file(data)  # Never write what could not be read back, such as too large a file.
    mutex = make_state_folder("mutexes") / sha256(utf8(str(path.resolve())))
    with writing(_LOCK_FILE), file_mutex(mutex):
        current = _read_if_present(path, _LOCK_FILE)
        if (None if current is None else sha256(current)) != surfaces.stamp:
            raise SurfaceError(
                "MANIFEST_CHANGED", "the lock file changed during the run; approve again"
            )
        replace_file(path, data, _LOCK_FILE)


def conflict_error(path: Path, *, can_be_read: bool) -> InvalidInputError:
    from pytest_tool_surface.system.process import shell_line

    name = shell_line([str(relative_if_inside(path, Path.cwd()))])
    steps = [
        f"tool-surface check --explain {name}",
        f"tool-surface approve {name}",
        f"git add {name}",
    ]
    advice = "Then edit this one by hand, or review and approve the difference from your side:"
    if not can_be_read:
        advice = "Then take one side of this one, and review and approve the difference:"
        steps.insert(0, f"git checkout --ours -- {name}")
    problem = f"the lock file has merge conflict markers. Resolve the other files first. {advice}"
    return InvalidInputError("INVALID_MANIFEST", "\n  ".join([problem, *steps]))


def _read_if_present(path: Path, what: str) -> bytes | None:
    kind = {_LOCK_FILE: "MANIFEST", _PLAN: "PLAN"}.get(what, "FILE")
    return read_if_present(path, what, kind=kind)


def _read_plan(path: Path, read: ReadFile) -> Plan:
    names = map(path.with_suffix, PLAN_SUFFIXES)
    plans = [(data, name.name) for name in names if (data := read(name, _PLAN)) is not None]
    if not plans:
        return Plan()
    if len(plans) > 1:
        raise InvalidInputError("INVALID_PLAN", "there is a .yaml plan and a .yml plan; keep one")
    from pytest_tool_surface.core.formats.plan import read_plan  # It imports YAML.

    return read_plan(*plans[0], SOURCE_TYPES)


def _with_folder_text(surfaces: SurfaceSet, folder: str, read: ReadFile) -> SurfaceSet:
    """Until approval has moved it into the lock file, the folder must have each surface's text."""
    lock_file, matching, stale = surfaces.lock_file, {}, {}
    locks = dict(lock_file.locks)
    for surface_id, lock in lock_file.locks.items():
        if lock_file.is_readable and lock.has_text:
            continue
        path, text = texts.folder_file(Path(folder), surfaces.path, surface_id), None
        with suppress(SurfaceError):  # The file is unreadable, or its path needs an unset variable.
            path = texts.folder_file(
                locate(surfaces.path.parent, folder), surfaces.path, surface_id
            )
            text = read_text(read(path, texts.WHAT) or b"")
        if text:
            locks[surface_id] = with_text(lock, [TextPool([text])])
        if text and texts.matches_lock(text, lock):
            matching[surface_id] = path
        elif not lock_file.is_readable:
            stale[surface_id] = path
    return replace(
        surfaces, lock_file=replace(lock_file, locks=locks), text_files=matching, stale_files=stale
    )


def _discover(plan: Plan, folder: Path, logs: LogCache) -> Discovered:
    try:
        logged = logs.read(locate(folder, plan.discover)) if plan.discover else {}
        servers: dict[str, Source] = {}
        if plan.mcp_config:
            from pytest_tool_surface.sources.mcp.host_config import read_host_config

            found = read_host_config(locate(folder, plan.mcp_config), folder, plan.exclude)
            for surface_id, server in found.items():
                planned = plan.entry(surface_id)
                # Only a server can stand in for a server. Any other source is a clash of ids.
                if not (planned.source and planned.source.kind == "mcp"):
                    servers[surface_id] = server.with_options(planned.server_options)
    except (SourceError, InvalidInputError) as error:
        return Discovered(error=error.message)
    if logged.keys() & servers.keys():
        return Discovered(error="a server and a logged surface have the same id; use two plans")
    return Discovered(logged, servers)
