"""A manifest of either version, and a plan, in one vocabulary."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.digests import Digests, Row
from pytest_tool_surface.core.surface.observation import Dimensions, Observation

_UNLOCKED_OPTIONS = ("cwd", "env", "headers", "timeout", "via")
DEFAULT_SETTINGS: Mapping[str, Any] = {"requireStableOrder": True}


class Policy(NamedTuple):
    """What a surface is held to besides its tools. Whatever loosens a check is approved here."""

    settings: Mapping[str, Any] = DEFAULT_SETTINGS  # What the files call `policy`.
    rules: Mapping[str, Any] = {}
    allow_examples: tuple[str, ...] = ()  # Name hashes.
    normalize: Mapping[str, Any] = {}
    source: Mapping[str, Any] = {}  # Its `kind`, and the options that decide what it can see.

    @property
    def is_ordered(self) -> bool:
        return bool(self.settings["requireStableOrder"])


@dataclass(frozen=True, repr=False)
class Lock:
    """One locked surface."""

    digests: Digests
    dimensions: Dimensions
    policy: Policy
    rows: list[Row]  # In the approved order.
    extra_hashes: Mapping[str, str] = field(default_factory=dict)  # Of `Observation.extras`.
    toolsets: tuple[tuple[int, ...], ...] = ()  # As in an observation.
    late_tools: bool = False  # Some arrived late at approval, so a check must wait for them.
    # For a harness log: when the approved segment began, and the last request before the approval.
    began_at: int | None = None
    approved_through: int | None = None
    # The digest of each, if the instructions are several system prompts. A request has just one.
    instruction_parts: tuple[str, ...] = ()

    @property
    def lists(self) -> tuple[tuple[int, ...], ...]:
        return self.toolsets or (tuple(range(len(self.rows))),)


@dataclass(frozen=True, repr=False)
class Manifest:
    digests: Digests
    locks: Mapping[str, Lock] = field(default_factory=dict)
    # Oldest first. Only harness logs give a surface more than one.
    observations: Mapping[str, list[Observation]] = field(default_factory=dict)
    # Why a surface's stored observation is unusable, which is no reason to fail the others.
    invalid: Mapping[str, str] = field(default_factory=dict)
    document: Mapping[str, Any] = field(default_factory=dict)
    # Version 1 only.
    revision: str | None = None
    evaluation_time: int | None = None

    @property
    def version(self) -> int:
        return self.digests.version

    @property
    def surface_ids(self) -> list[str]:
        return list({**self.locks, **self.observations, **self.invalid})

    def digests_of(self, surface_id: str) -> Digests:
        """A lock that was carried over from version 1 keeps that version's."""
        lock = self.locks.get(surface_id)
        return lock.digests if lock else self.digests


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


@dataclass(frozen=True, repr=False)
class Plan:
    surfaces: Mapping[str, SurfacePlan] = field(default_factory=dict)
    unnamed: SurfacePlan = field(default_factory=SurfacePlan)  # For unlisted surfaces.
    discover: str | None = None  # A folder of harness logs.
    approved_text: str | None = None
    mcp_config: str | None = None
    jobs: int | None = None
    content: bytes | None = None  # Canonical JSON of all that can affect a verdict.

    @property
    def discovers(self) -> bool:
        return self.discover is not None or self.mcp_config is not None

    @property
    def observes(self) -> bool:
        return self.discovers or any(each.source for each in self.surfaces.values())

    def superset_chain(self, surface_id: str) -> list[str]:
        """The surface's `subsetOf` sibling, that one's, and so on, until they end or repeat."""
        chain: dict[str, None] = {}
        while True:
            rules = self.surfaces.get(surface_id, self.unnamed).rules or {}
            if "subsetOf" not in rules or rules["subsetOf"] in chain:
                return list(chain)
            surface_id = rules["subsetOf"]
            chain[surface_id] = None
