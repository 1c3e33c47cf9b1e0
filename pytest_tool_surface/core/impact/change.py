"""One difference with its text and its impact, whichever surfaces have it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pytest_tool_surface.core.impact.model import IMPACTS, Assessment, Reason
from pytest_tool_surface.core.surface.digests import short

Kind = Literal["added", "removed", "renamed", "changed", "policy", "surface"]

WITHHELD = "It holds a credential, so it is not shown."
PARAMETERS_REORDERED = Reason("cosmetic", "inputSchema", "The parameters are in a different order.")


@dataclass(frozen=True, repr=False, eq=False)
class Change:
    kind: Kind
    # A name, `<instructions>` and the like, or `#` and a digest. None for policy and surfaces.
    tool: str | None
    categories: tuple[str, ...]
    assessment: Assessment
    old: Any = None  # The definition or the settings, if that side has them and they are known.
    new: Any = None
    content: Hashable = None  # It tells this change from others that have the same reasons.
    name_hashes: tuple[str, ...] = ()  # What an approval must name to accept it.
    renamed_from: str | None = None
    lacks_text: bool = False
    knows_order: bool = True  # False if a formatter has sorted the parameters of either text.
    normalized_by: tuple[str, ...] = ()  # The keys of `normalize` that would remove the change.
    read_only_tools: tuple[str, ...] = ()  # The patterns that it was assessed under.

    @property
    def impact(self) -> str:
        return self.assessment.worst

    @property
    def impacts(self) -> tuple[str, ...]:
        """Every impact that it has, so that the worst hides no other."""
        return self.assessment.impacts or (self.impact,)

    @property
    def key(self) -> Hashable:
        """Equal for the same change in another surface."""
        return self.kind, self.tool, self.categories, self.assessment.reasons, self.content


def surface_change(
    category: str, impact: str, text: str, renamed_from: str | None = None
) -> Change:
    assessment = Assessment([Reason(impact, "", text)])
    return Change("surface", None, (category,), assessment, renamed_from=renamed_from)


def no_text(old_digest: str | None, new_digest: str | None) -> str:
    digests = f"{short(old_digest)} to {short(new_digest)}"
    return f"The digest changed from {digests}, and there is no text to compare."


def count_impacts(impacts: Iterable[str]) -> dict[str, int]:
    """Worst first."""
    counts = Counter(impacts)
    return {impact: counts[impact] for impact in IMPACTS if counts[impact]}
