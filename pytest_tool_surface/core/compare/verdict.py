"""The frozen values that judging a surface takes and gives."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.diff import Extent
from pytest_tool_surface.core.surface.digests import Hashed
from pytest_tool_surface.core.surface.observation import Dimensions, Observation


@dataclass(frozen=True)
class CheckOptions:
    """What the run asks of the evidence."""

    now: int
    revision: str | None = field(default=None, repr=False)
    by_clock: bool = False  # Judge even a version 1 manifest at `now`.
    extent: Extent = "whole"
    # Skip the search for credentials in locked tools. Only for a run that shows and keeps no text.
    trust_lock: bool = False


@dataclass(frozen=True)
class Verdict:
    """Digests, counts and fixed words only: every field is safe to print."""

    surface_id: str
    findings: frozenset[Finding] = frozenset()
    notes: tuple[str, ...] = ()
    lock_hash: str | None = None
    observation_hash: str | None = None
    policy_hash: str | None = None
    revision_hash: str | None = None
    expected_count: int | None = None
    observed_count: int | None = None
    recorded_at: int | None = None
    evaluation_time: int | None = None  # Only if the verdict depends on it.
    displaced: tuple[str, ...] = ()  # For a version 1 report.
    source: str | None = None  # Its kind. None stands for the manifest's own observation.

    @cached_property
    def categories(self) -> dict[str, int]:
        """Each category with its count of tools, or 1 if it is not about tools."""
        counts = Counter(category for category, _ in {each[:2] for each in self.findings})
        return {name: counts[name] for name in categories.ALL if name in counts} if counts else {}

    @property
    def outcome(self) -> str:
        if not self.findings:
            return "conformant"
        return "drift" if self.categories.keys().isdisjoint(categories.FAULTS) else "fault"

    def name_hashes(self, *wanted: str) -> list[str]:
        return sorted({f.name_hash for f in self.findings if f.name_hash and f.category in wanted})

    def plus(self, findings: Iterable[Finding], *notes: str) -> "Verdict":
        return replace(
            self,
            findings=self.findings.union(findings),
            notes=tuple(dict.fromkeys([*self.notes, *notes])),
        )


@dataclass(frozen=True, repr=False)
class Comparison:
    """One observation as it was judged. It holds tool text, for review and approval."""

    observation: Observation
    normalized: Observation
    hashed: Sequence[Hashed]  # The tools of `normalized`.
    dimensions: Dimensions
    findings: frozenset[Finding]
