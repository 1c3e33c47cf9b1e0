"""The verdict on one surface, and how it is worded. All of it is safe to print."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.errors import DriftError, SurfaceError
from pytest_tool_surface.core.plan import Xfail
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.surface.digests import short

_SHOWN_DIGESTS = 4


@dataclass(frozen=True)
class Verdict:
    """Digests, counts and fixed words only."""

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
    source: str | None = None  # Its kind. None stands for the lock file's own observation.

    @cached_property
    def categories(self) -> dict[str, int]:
        """Each category with its count of tools, or 1 if it is not about tools."""
        distinct = {(finding.category, finding.name_hash) for finding in self.findings}
        counts = Counter(category for category, _ in distinct)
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

    def describe(self) -> list[str]:
        """The categories come first, because JUnit and pytest's summary shorten a message."""
        if not self.findings:
            return ["surface conformant"]
        lines = [f"surface {self.outcome}: {categories.listing(self.categories)}", *self.notes]
        sides = [
            f"{side} {short(digest)} ({plural(count, 'tool')})"
            for side, digest, count in (
                ("lock", self.lock_hash, self.expected_count),
                ("observed", self.observation_hash, self.observed_count),
            )
            if digest and count is not None
        ]
        lines += [", ".join(sides)] if sides else []
        for category in self.categories:
            if hashes := self.name_hashes(category):
                more = " ..." if len(hashes) > _SHOWN_DIGESTS else ""
                lines.append(f"{category}: {' '.join(map(short, hashes[:_SHOWN_DIGESTS]))}{more}")
        return lines

    def next_step(self, *, for_agent: bool = False) -> str:
        """The step for the worst category. An agent is never pointed to approval or tool text."""
        if for_agent:
            return "undo the change to the tools, or tell the user that it needs their review"
        steps = (row.next_step for row in reversed(categories.TABLE) if row.name in self.categories)
        usual = f"{categories.EXPLAIN} to review, then --surface-approve to accept"
        return next(filter(None, steps), usual)

    def failure(self, *more_lines: str) -> SurfaceError:
        kind = DriftError if self.outcome == "drift" else SurfaceError
        return kind(self.outcome.upper(), "\n  ".join([*self.describe(), *more_lines]))


class Ruling(NamedTuple):
    excused: bool
    why: str


def evaluate_xfail(
    xfail: Xfail, verdict: Verdict, today: date, named: Collection[str] = ()
) -> Ruling:
    """An xfail is strict: whatever it does not excuse fails, a conformant surface included.

    `named` is the name hashes of the tools that the xfail's `tools` match.
    """
    if not verdict.findings:
        return Ruling(False, "the surface conforms, so remove its xfail from the plan")
    if xfail.until is not None and today > xfail.until:
        return Ruling(False, f"its xfail ended on {xfail.until}; remove it or move the date")
    if rest := [name for name in verdict.categories if name not in xfail.categories]:
        return Ruling(False, f"its xfail does not excuse {', '.join(rest)}")
    others = set(verdict.name_hashes(*verdict.categories)) - set(named)
    if xfail.tools is not None and others:
        count = len(others)
        return Ruling(False, f"its xfail's tools do not name {count} of the tools that drifted")
    return Ruling(True, xfail.reason + (f" (until {xfail.until})" if xfail.until else ""))
