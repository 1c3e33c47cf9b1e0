"""Which tools a list of glob patterns names, and which drift an approval may accept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pytest_tool_surface.core.compare.categories import ALL
from pytest_tool_surface.core.compare.diff import Diff


@dataclass(frozen=True)
class Selection:
    """With neither field, an approval accepts everything."""

    only: frozenset[str] | None = None  # Categories and impacts. Any other drift is refused.
    tools: tuple[str, ...] | None = None  # Glob patterns. Other drift is left out of the lock.

    @property
    def is_limited(self) -> bool:
        return self.only is not None or self.tools is not None

    def refusal(
        self, diff: Diff, accepted: Collection[str], tools: Collection[str] | None
    ) -> str | None:
        """`accepted` is the categories that would go into the lock, and `tools` the name hashes.

        A change is accepted if `only` has all of its categories, or all of its impacts.
        """
        if self.only is None:
            return None
        rest = set(accepted) - self.only
        if rest and not self.only.issubset(ALL):
            from pytest_tool_surface.core.impact.assessor import Assessor  # It is slow to import.

            changes = [
                change
                for change in Assessor().run_changes(diff)
                if not rest.isdisjoint(change.categories)
                and (
                    tools is None or not change.name_hashes or set(change.name_hashes) & set(tools)
                )
            ]
            unassessed = rest.difference(*(change.categories for change in changes))
            rest = unassessed.union(*(change.assessment.impacts for change in changes)) - self.only
        return f"--surface-approve-only does not name {', '.join(sorted(rest))}" if rest else None


def matching_tools(patterns: Sequence[str], diff: Diff) -> set[str]:
    """Name hashes. A removed tool is matched through its old text, or else by its exact name.

    A match lets drift through, so unlike in a `deny` rule, the case and the namespace must agree.
    """
    names: set[str] = set()
    for side in filter(None, (diff.old, diff.new)):
        known = [
            tool["name"]
            for tool in side.definitions
            if any(fnmatchcase(tool["name"], pattern) for pattern in patterns)
        ]
        names.update(map(side.digests.name, [*known, *patterns]))
    return names
