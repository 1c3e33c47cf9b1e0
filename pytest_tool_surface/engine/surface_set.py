"""A manifest, its plan and what the plan discovers, read once."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pytest_tool_surface.core.canonical import Style, style_of
from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.manifest import read_manifest
from pytest_tool_surface.core.plan import Manifest, Plan, Source, SurfacePlan
from pytest_tool_surface.core.surface.digests import V2Digests, sha256
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.discovery import LogCache
from pytest_tool_surface.engine.observe import locate
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.system.files import read_file

# The id that stands for whatever surfaces a failed discovery would have found.
_UNDISCOVERED = "discover"


@dataclass(frozen=True, repr=False)
class Discovered:
    logged: Mapping[str, list[Observation]] = field(default_factory=dict)
    servers: Mapping[str, Source] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True, repr=False)
class SurfaceSet:
    path: Path  # The manifest's, whether or not it exists yet.
    stamp: str | None  # The digest of its bytes when they were read.
    style: Style
    manifest: Manifest
    plan: Plan
    discovered: Discovered

    @cached_property
    def surface_ids(self) -> list[str]:
        found = self.discovered
        ids = [_UNDISCOVERED] if found.error else [*sorted(found.logged), *found.servers]
        return list(dict.fromkeys([*self.plan.surfaces, *self.manifest.surface_ids, *ids]))

    @cached_property
    def v2_digests(self) -> V2Digests:
        """Those of any version 2 manifest that is written from this one."""
        digests = self.manifest.digests
        return digests if isinstance(digests, V2Digests) else _new_digests()

    @property
    def plan_hash(self) -> str | None:
        return self.manifest.digests.of("plan", self.plan.content) if self.plan.content else None

    def planned(self, surface_id: str) -> SurfacePlan:
        planned = self.plan.surfaces.get(surface_id, self.plan.unnamed)
        if planned.source is not None or not self.is_discovered(surface_id):
            return planned
        if surface_id in self.discovered.servers:
            return replace(planned, source=self.discovered.servers[surface_id])
        kind = "mcp" if self.plan.discover is None else "dsh"
        return replace(planned, source=Source(SOURCE_TYPES[kind], ""))

    def is_discovered(self, surface_id: str) -> bool:
        """Whether it is observed through `discover`, rather than by a source of its own."""
        found, lock = self.discovered, self.manifest.locks.get(surface_id)
        if not self.plan.discovers or self.plan.surfaces.get(surface_id, self.plan.unnamed).source:
            return False
        if self.plan.discover is not None and lock is not None and lock.began_at is not None:
            return True
        if found.error:
            return surface_id == _UNDISCOVERED or surface_id not in self.manifest.observations
        return surface_id in found.logged or surface_id in found.servers


def load_surface_set(path: Path, logs: LogCache | None = None) -> SurfaceSet:
    """`path` is the manifest's or the plan's. It runs no source. Raises `InvalidInputError`."""
    path = path.with_suffix(".json")
    plan = _load_plan(path)
    stamp, style, manifest = None, Style(), Manifest(_new_digests())
    if os.path.lexists(path):
        data = read_file(path, "the manifest", kind="MANIFEST")
        stamp, manifest = sha256(data), _read_manifest(path, data)
        style = style_of(data, manifest.document)
    discovered = _discover(plan, path.parent, logs or LogCache())
    surfaces = SurfaceSet(path, stamp, style, manifest, plan, discovered)
    if not surfaces.surface_ids:
        raise InvalidInputError(
            "NO_SURFACES", "no surface is locked or planned; add one to the plan"
        )
    return surfaces


def plan_paths(path: Path) -> list[Path]:
    return [each for each in map(path.with_suffix, (".yaml", ".yml")) if os.path.lexists(each)]


def _discover(plan: Plan, folder: Path, logs: LogCache) -> Discovered:
    try:
        logged = logs.read(locate(folder, plan.discover)) if plan.discover else {}
        servers = {}
        if plan.mcp_config:
            from pytest_tool_surface.sources.mcp.host_config import read_host_config

            servers = read_host_config(locate(folder, plan.mcp_config), folder)
    except (SourceError, InvalidInputError) as error:
        return Discovered(error=error.message)
    if logged.keys() & servers.keys():
        return Discovered(error="a server and a logged surface have the same id; use two plans")
    return Discovered(logged, servers)


def _read_manifest(path: Path, data: bytes) -> Manifest:
    try:
        return read_manifest(data)
    except InvalidInputError as error:
        if not re.search(rb"(?m)^<{7}", data):
            raise
        from pytest_tool_surface.system.process import shell_line

        name = shell_line(
            [str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)]
        )
        raise InvalidInputError(
            error.code,
            "the lock file has merge conflict markers, and digests cannot be merged by hand. "
            "Resolve the other files, take one side, then review and approve the difference:\n"
            f"  git checkout --ours -- {name}\n"
            f"  pytest {name} --surface-explain\n"
            f"  pytest {name} --surface-approve\n"
            f"  git add {name}\n"
            "Take the same side of any approved text that conflicts, and add it too.",
        ) from None


def _new_digests() -> V2Digests:
    return V2Digests(os.urandom(32))


def _load_plan(path: Path) -> Plan:
    paths = plan_paths(path)
    if not paths:
        return Plan()
    if len(paths) > 1:
        raise InvalidInputError("INVALID_PLAN", "there is a .yaml plan and a .yml plan; keep one")
    from pytest_tool_surface.core.formats.plan import read_plan  # It imports YAML.

    return read_plan(read_file(paths[0], "the plan", kind="PLAN"), paths[0].name, SOURCE_TYPES)
