"""A plan: where each surface is observed, and the policy that it asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import DEFAULT_SETTINGS, Policy, Surface
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, Dimensions, Observation

_UNLOCKED_OPTIONS = ("cwd", "env", "headers", "replies", "timeout", "via")


@dataclass(frozen=True)
class SourceType:
    """One row of the table in `sources.registry`."""

    kind: str  # Its key in a plan.
    module: str  # Has `observe(source, context) -> list[Observation]`.
    live: bool = False  # It shows the revision under test, as it is now.
    runs_program: bool = False  # Its target is a command, and its capture may run in a thread.
    options: tuple[str, ...] = ()
    url_options: tuple[str, ...] = ()  # For a type whose target may also be a URL.
    includes: tuple[str, ...] = ()  # What its `include` option may name.


@dataclass(frozen=True, repr=False)
class Source:
    type: SourceType
    target: str | tuple[str, ...]  # A path, a fixture's name or a URL; or a command.
    options: Mapping[str, Any] = field(default_factory=dict)  # Under the plan's keys.
    variables: Mapping[str, str] = field(default_factory=dict)  # The matrix's, for this surface.

    @property
    def kind(self) -> str:
        return self.type.kind

    @property
    def live(self) -> bool:
        return self.type.live

    @property
    def timeout(self) -> float:
        return float(self.options.get("timeout", 60))

    @property
    def policy(self) -> dict[str, Any]:
        """What a lock keeps of it. An option is kept unless it only says where or how to look."""
        return {"kind": self.kind} | {
            key: sorted(set(value)) if isinstance(value, list) else value
            for key, value in sorted(self.options.items())
            if key not in _UNLOCKED_OPTIONS
        }


@dataclass(frozen=True)
class Xfail:
    reason: str
    categories: frozenset[str]
    until: date | None = None
    tools: tuple[str, ...] | None = None  # Glob patterns. None stands for any tool.


@dataclass(frozen=True, repr=False)
class SurfacePlan:
    """What a plan says of one surface. None, or a missing key, is what it omits."""

    source: Source | None = None
    dimensions: Mapping[str, str] = field(default_factory=dict)
    policy: Mapping[str, Any] = field(default_factory=dict)
    rules: Mapping[str, Any] | None = None
    allow_examples: tuple[str, ...] | None = None  # Tool names.
    normalize: Mapping[str, Any] | None = None
    allow_empty: bool = False
    xfail: Xfail | None = None
    server_options: Mapping[str, Any] = field(default_factory=dict)  # For a discovered server.
    read_only_tools: tuple[str, ...] | None = None


@dataclass(frozen=True, repr=False)
class Plan:
    surfaces: Mapping[str, SurfacePlan] = field(default_factory=dict)
    unnamed: SurfacePlan = field(default_factory=SurfacePlan)  # For unlisted surfaces.
    discover: str | None = None  # A folder of harness logs.
    # Whether the lock file holds the definitions. A path is also a folder to read old text from.
    approved_text: bool | str = False
    mcp_config: str | None = None
    jobs: int | None = None
    content: bytes | None = None  # Canonical JSON of all that can affect a verdict.
    exclude: tuple[str, ...] = ()  # Glob patterns of the ids of servers that are not locked.

    @property
    def discovers(self) -> bool:
        return self.discover is not None or self.mcp_config is not None

    @property
    def observes(self) -> bool:
        return self.discovers or any(entry.source for entry in self.surfaces.values())

    def entry(self, surface_id: str) -> SurfacePlan:
        return self.surfaces.get(surface_id, self.unnamed)

    def superset_chain(self, surface_id: str) -> list[str]:
        """The surface's `subsetOf` sibling, that one's, and so on, until they end or repeat."""
        chain: dict[str, None] = {}
        while True:
            rules = self.entry(surface_id).rules or {}
            if "subsetOf" not in rules or rules["subsetOf"] in chain:
                return list(chain)
            surface_id = rules["subsetOf"]
            chain[surface_id] = None


def planned_policy(lock: Surface | None, planned: SurfacePlan, digests: Digests) -> Policy:
    """In a plan that gives a source, omitted keys take their defaults. Otherwise, and over a lock
    that does not cover all of a policy, they keep what was approved."""
    inherits = lock and not (planned.source and lock.digests.covers_all)
    base = lock.policy if lock and inherits else Policy()
    settings = {**DEFAULT_SETTINGS, **base.settings, **planned.policy}
    normalize = base.normalize if planned.normalize is None else planned.normalize
    source = base.source
    # A lock that names no source accepts any, and its digests are of unsorted lists.
    if planned.source and (lock is None or lock.policy.source):
        source = planned.source.policy
        normalize = {"sortLists": not settings["requireStableOrder"], **normalize}
    names = planned.allow_examples
    return Policy(
        settings,
        base.rules if planned.rules is None else planned.rules,
        base.allow_examples if names is None else tuple(sorted(set(map(digests.name, names)))),
        {key: value for key, value in sorted(normalize.items()) if value},
        source,
        base.read_only_tools if planned.read_only_tools is None else planned.read_only_tools,
    )


def planned_dimensions(observation: Observation, planned: SurfacePlan) -> Dimensions:
    defaults = zip(DIMENSION_KEYS, Dimensions(), strict=True)
    return observation.dimensions or Dimensions(
        *(planned.dimensions.get(key, default) for key, default in defaults)
    )
