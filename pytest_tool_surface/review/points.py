"""A change's reasons, each with the edits and the example that are its own."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_tool_surface.core.impact import IMPACTS, Reason
from pytest_tool_surface.core.impact.change import PARAMETERS_REORDERED, Change
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.review.edits import Edit, edits_of

EXAMPLE_INTRO = "This call was valid and is now rejected:"
_MINOR_SENTENCES = 2
_NORMALIZED = {"dedent": "indentation", "sortLists": "list order"}


@dataclass(frozen=True, repr=False, eq=False)
class Point:
    """Reasons that are about the same edits. With no reasons, the edits that none has claimed."""

    reasons: Sequence[Reason]  # Worst first.
    edits: Sequence[Edit]
    is_minor: bool = False  # Only the page has its edits and all of its reasons, folded.
    gist: str = ""  # It stands in for the reasons of a minor point.
    example_tool: str = ""  # If several tools share the point, the one that the examples call.

    @property
    def said(self) -> Sequence[Reason]:
        """The reasons that every format prints."""
        if not (self.is_minor and self.reasons):
            return self.reasons
        worst, rest = self.reasons[0].impact, self.reasons[_MINOR_SENTENCES:]
        if self.gist:
            return [Reason(worst, "", self.gist)]
        if len(rest) < 2:
            return self.reasons
        more = Reason(worst, "", f"There are {plural(len(rest), 'more such change')}.")
        return [*self.reasons[:_MINOR_SENTENCES], more]

    @property
    def major_edits(self) -> list[Edit]:
        return [edit for edit in self.edits if not edit.is_minor]

    def example(self, reason: Reason) -> str | None:
        """Arguments that were valid and that the reason rejects, as JSON."""
        if reason.example is None:
            return None
        arguments = json.dumps(reason.example, ensure_ascii=False)
        return f"{self.example_tool} with {arguments}" if self.example_tool else arguments


def points_of(change: Change) -> list[Point]:
    """Every reason and every edit is in exactly one. The worst comes first."""
    reasons, edits = change.assessment.reasons, edits_of(change)
    if change.normalized_by:
        what = " and ".join(_NORMALIZED[key] for key in change.normalized_by)
        return [Point(reasons, edits, True, f"The only difference is in {what}.")]
    if change.lacks_text and change.kind == "changed":
        return [Point(reasons, edits, is_minor=not edits)]
    claimed = _claims(reasons, edits)
    if change.kind != "added":
        claimed = list(map(_weigh, claimed))
    minor = [point for point in claimed if point.is_minor]
    points = [point for point in claimed if not point.is_minor]
    if minor:
        minor_reasons = [reason for point in minor for reason in point.reasons]
        points.append(Point(minor_reasons, [edit for p in minor for edit in p.edits], True))
    return sorted(points, key=rank)


def rank(point: Point) -> int:
    return IMPACTS.index(point.reasons[0].impact) if point.reasons else len(IMPACTS)


def worst_first(reasons: Iterable[Reason]) -> list[Reason]:
    """Each sentence once."""
    distinct = {(reason.impact, reason.text): reason for reason in reasons}
    return sorted(distinct.values(), key=lambda reason: IMPACTS.index(reason.impact))


def _claims(reasons: Sequence[Reason], edits: Sequence[Edit]) -> list[Point]:
    """An edit goes to the reason that names its place most closely, and of those to the worst.

    A reason that loses all of its edits in this way joins the point that shows the first.
    """
    at_or_above: dict[tuple[object, ...], list[int]] = {}  # Indexes of reasons, by their places.
    at_or_below: dict[tuple[object, ...], list[int]] = {}
    for index, reason in enumerate(reasons):
        for place in reason.at:
            at_or_above.setdefault(place, []).append(index)
            for length in range(1, len(place) + 1):
                at_or_below.setdefault(place[:length], []).append(index)
    owned: dict[int, list[Edit]] = {}
    joins: dict[int, int] = {}
    unclaimed = []
    for edit in edits:
        # An edit that adds or removes a whole object also shows the places inside it.
        claimants = [*at_or_below.get(edit.at, ())]
        for length in range(len(edit.at) - 1, 0, -1):
            claimants += at_or_above.get(edit.at[:length], ())
        if not edit.at:
            claimants = [i for i, reason in enumerate(reasons) if reason == PARAMETERS_REORDERED]
        if not claimants:
            unclaimed.append(edit)
            continue
        owned.setdefault(claimants[0], []).append(edit)
        for index in claimants:
            joins.setdefault(index, claimants[0])
    grouped: dict[int, list[Reason]] = {}
    for index, reason in enumerate(reasons):
        grouped.setdefault(index if index in owned else joins.get(index, index), []).append(reason)
    points = [Point(group, owned.get(index, ())) for index, group in grouped.items()]
    return [*points, Point((), unclaimed)] if unclaimed else points


def _weigh(point: Point) -> Point:
    """An edit is left out only if its reason is cosmetic, or has another edit to show."""
    if not point.edits or (point.reasons and point.major_edits):
        return point
    if point.reasons and point.reasons[0].impact == "cosmetic":
        return replace(point, is_minor=True)
    return replace(point, edits=[edit._replace(is_minor=False) for edit in point.edits])
