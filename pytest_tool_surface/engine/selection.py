"""Which tools a list of glob patterns names, and which drift an approval may accept."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_tool_surface.core.compare.categories import ABOUT_TOOLS, ALL, Finding
from pytest_tool_surface.core.compare.rules import matches
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.surface.observation import EXTRA_KEYS, Observation
from pytest_tool_surface.engine.results import Result


@dataclass(frozen=True)
class Selection:
    """With neither field, an approval accepts everything."""

    only: frozenset[str] | None = None  # Categories and impacts. Any other drift is refused.
    tools: tuple[str, ...] | None = None  # Glob patterns. Other drift is left out of the lock.

    @property
    def is_limited(self) -> bool:
        return self.only is not None or self.tools is not None

    def refusal(self, result: Result, accepted: Collection[str]) -> str | None:
        """`accepted` is the categories that would go into the lock."""
        rest = set(accepted) - self.only if self.only is not None else None
        if rest and self.only and not self.only.issubset(ALL):
            rest = self._beyond_impacts(result, rest, self.only)
        return f"--surface-approve-only does not name {', '.join(sorted(rest))}" if rest else None

    def _beyond_impacts(self, result: Result, rest: set[str], only: frozenset[str]) -> set[str]:
        """A change is accepted if `only` has all of its categories, or all of its impacts."""
        from pytest_tool_surface.engine.changes import ChangeFinder  # It is slow to import.

        drift = ChangeFinder().find(result)
        changes = [each for each in drift.changes if not rest.isdisjoint(each.categories)]
        if self.tools is not None and drift.old:
            old_tools = tuple(each.tool for each in drift.old.tools if each)
            named = matching_tools(self.tools, result, [Observation(old_tools)])
            changes = [each for each in changes if not named.isdisjoint(each.name_hashes)]
        unassessed = rest.difference(*(each.categories for each in changes))
        return unassessed.union(*(each.assessment.impacts for each in changes)) - only


def findings_about(result: Result, tools: Collection[str]) -> Verdict:
    """The part of a verdict that accepting these tools, given by name hash, would resolve."""
    verdict, digests = result.verdict, result.surfaces.manifest.digests_of(result.surface_id)
    if result.lock is None:  # A new surface is accepted whole or not at all.
        names = {each.row["nameHash"] for seen in result.comparisons[-1:] for each in seen.hashed}
        return verdict if names.issubset(tools) else replace(verdict, findings=frozenset())
    extras = {f"{key}-changed" for key in EXTRA_KEYS if digests.name(f"<{key}>") in tools}
    findings = frozenset(
        each
        for each in verdict.findings
        if each.category in extras or (each.category in ABOUT_TOOLS and each.name_hash in tools)
    )
    if findings and verdict.findings - findings == {Finding("approved-text-stale")}:
        return verdict
    return replace(verdict, findings=findings)


def matching_tools(
    patterns: Sequence[str], result: Result, old_texts: Iterable[Observation]
) -> set[str]:
    """Name hashes. A removed tool is matched through its old text, or else by its exact name."""
    digests = result.surfaces.manifest.digests_of(result.surface_id)
    texts = [*(each.normalized for each in result.comparisons), *old_texts]
    names = [tool["name"] for text in texts for tool in text.tools if matches(tool, patterns)]
    return set(map(digests.name, [*names, *patterns]))
