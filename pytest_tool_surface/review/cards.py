"""Changes as a person reads them: one entry for each tool, and what tools share only once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_tool_surface.core.impact import IMPACTS, Reason
from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.review.edits import Edit
from pytest_tool_surface.review.model import SurfaceReview
from pytest_tool_surface.review.points import Point, points_of, rank, worst_first

_SHARED_BY = 3  # The number of tools from which a point that they all have gets its own card.
_MINOR_SHARED_BY = 2
_SHORT_EDIT = 80  # Characters.
_KINDS = ("surface", "policy", "removed", "renamed", "changed", "added")  # Within one impact.
_ESCALATIONS = {
    "annotations.destructiveHint": "became destructive",
    "annotations.readOnlyHint": "is no longer read-only",
    "annotations.openWorldHint": "now reaches the open world",
}

_Surfaces = Mapping[Change, Sequence[SurfaceReview]]


@dataclass(repr=False, eq=False)
class Card:
    """One change, or the part that several changes have in common."""

    changes: Sequence[Change]
    surfaces: Sequence[SurfaceReview]
    points: Sequence[Point]
    links: Sequence["Card"] = ()  # The shared cards that have the rest of its reasons.
    number: int = 0  # Set if another card links to it.

    @property
    def impact(self) -> str:
        """That of its own reasons, so that one shared escalation does not crowd the top."""
        own = [point.reasons[0].impact for point in self.points if point.reasons]
        if own or self.links:
            return _worst(own or [card.impact for card in self.links])
        # An edit that no reason claims can be no worse than any change that has it.
        return max((change.impact for change in self.changes), key=IMPACTS.index)

    @property
    def kind(self) -> str:
        """What several changes share is an edit, even if one of them is also a rename."""
        return "changed" if len(self.changes) > 1 else self.changes[0].kind

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(change.tool for change in self.changes if change.tool))

    @property
    def headline(self) -> str:
        """What follows the tool's name, or the number of tools."""
        change, kind = self.changes[0], self.kind
        if kind == "surface":
            return change.assessment.reasons[0].text.removesuffix(".")
        if kind == "policy":
            return "The policy changed" if change.categories else "The source changed"
        if kind == "renamed":
            return f" was renamed from {change.renamed_from}"
        if kind != "changed":
            return " is new" if kind == "added" else " was removed"
        if self.number:
            return f" share change {self.number}"
        said = [
            _ESCALATIONS[reason.path]
            for point in self.points
            for reason in point.reasons
            if reason.impact == "escalation" and reason.path in _ESCALATIONS
        ]
        if said and len(self.tools) == 1:
            return " " + " and ".join(dict.fromkeys(said))
        common = set(change.categories).intersection(*(c.categories for c in self.changes))
        return (
            ": " + ", ".join(c for c in change.categories if c in common) if common else " changed"
        )

    def sentences(self, point: Point, heading: str) -> list[tuple[str, Reason]]:
        """What to print of a point under the heading of an impact.

        Each reason comes with its impact if that is another, and otherwise with "".
        """
        if not point.reasons:  # Its edits must not seem to belong to the reason above them.
            is_mixed = any(other.reasons and other.major_edits for other in self.points)
            if not point.major_edits or (self.kind == "added" and not is_mixed):
                return []
            text = "The rest of the definition:" if self.kind == "added" else "Other edits:"
            return [("", Reason(heading, "", text))]
        return [
            ("" if reason.impact == heading else reason.impact, reason)
            for reason in point.said
            if reason.impact != heading or point.major_edits or not self._is_headline(reason)
        ]

    def _is_headline(self, reason: Reason) -> bool:
        if self.kind == "renamed":
            return reason.path == "name"
        return self.kind in ("surface", "removed") and reason is self.points[0].reasons[0]

    @property
    def link_intro(self) -> str:
        """The words before the list of links."""
        subject = "They have" if len(self.tools) > 1 else "It also has" if self.points else "It has"
        return f"{subject} the shared change{'s' if len(self.links) > 1 else ''}"

    @property
    def link_label(self) -> str:
        impacts = (reason.impact for point in self.points for reason in point.reasons)
        return f"{self.number} ({', '.join(dict.fromkeys(impacts)) or 'other edits'})"


@dataclass(repr=False, eq=False)
class ReviewEntry:
    """It shows or links every reason of the tools in `home_of`.

    It has several cards if one tool changed in different ways in different surfaces or lists.
    """

    cards: list[Card]
    home_of: list[str] = field(default_factory=list)

    @cached_property
    def impact(self) -> str:
        return _worst([card.impact for card in self.cards])


def card_of(change: Change, surfaces: Sequence[SurfaceReview] = ()) -> Card:
    return Card((change,), surfaces, points_of(change))


def entries_of(changes: Iterable[tuple[Change, Sequence[SurfaceReview]]]) -> list[ReviewEntry]:
    """The worst comes first."""
    surfaces = dict(changes)
    cards = {change: card_of(change, found) for change, found in surfaces.items()}
    shared = {card: ReviewEntry([card]) for card in _take_shared(cards, surfaces)}
    by_tool = defaultdict[Hashable, list[Card]](list)
    for change, card in cards.items():
        by_tool[change.tool or change].append(card)
    entries, only_shared = list(shared.values()), defaultdict[frozenset[Card], list[Card]](list)
    for own in by_tool.values():
        links = frozenset(link for card in own for link in card.links)
        if any(card.points for card in own) or not links:
            entries.append(
                ReviewEntry(sorted(own, key=lambda c: IMPACTS.index(c.impact)), own[0].tools)
            )
        else:
            only_shared[links] += own
    for links, group in only_shared.items():
        owners = [card.changes[0] for card in group]
        card = Card(owners, _surfaces_of(owners, surfaces), (), list(links))
        if len(links) == 1:
            shared[card.links[0]].home_of += card.tools
        else:
            entries.append(ReviewEntry([card], card.tools))
    entries.sort(key=lambda e: (IMPACTS.index(e.impact), _KINDS.index(e.cards[0].kind)))
    _number_links([card for entry in entries for card in entry.cards])
    return entries


def _number_links(cards: Sequence[Card]) -> None:
    linked = {link for card in cards for link in card.links}
    for number, card in enumerate(filter(linked.__contains__, cards), 1):
        card.number = number
    for card in cards:
        card.links = sorted(card.links, key=lambda link: link.number)


def _take_shared(cards: Mapping[Change, Card], surfaces: _Surfaces) -> Iterator[Card]:
    """Move what enough tools have to shared cards, one for each set of tools."""
    edited = {change: card for change, card in cards.items() if card.kind in ("changed", "renamed")}
    by_owners = defaultdict[tuple[Change, ...], list[Point]](list)
    # Whole points first. A point that differs between tools may still have an edit in common.
    for whole in (True, False):
        parts = {
            change: [
                part
                for point in card.points
                for part in ([point] if whole and point.reasons else _split(point))
            ]
            for change, card in edited.items()
        }
        alike = defaultdict[Hashable, dict[Change, Point]](dict)
        for change, points in parts.items():
            for point in points:
                alike[_likeness(change, point)].setdefault(change, point)
        moved = set[Point]()
        for owned in alike.values():
            least = _MINOR_SHARED_BY if next(iter(owned.values())).is_minor else _SHARED_BY
            if len({change.tool for change in owned}) >= least:
                by_owners[tuple(owned)].append(_merge(owned))
                moved.update(owned.values())
        for change, card in edited.items():
            card.points = _join(point for point in parts[change] if point not in moved)
    for owners, merged in by_owners.items():
        shared = Card(owners, _surfaces_of(owners, surfaces), _join(merged))
        for change in owners:
            cards[change].links = [*cards[change].links, shared]
        yield shared


def _split(point: Point) -> list[Point]:
    """Each part keeps the reasons. A reason's short edits are easier to read together."""

    def stands_apart(edit: Edit) -> bool:
        is_long = len(edit.old or "") + len(edit.new or "") > _SHORT_EDIT
        return not edit.is_minor and (is_long or not point.reasons)

    apart = list(filter(stands_apart, point.edits))
    if point.is_minor or not apart:
        return [point]
    parts = [replace(point, edits=[edit]) for edit in apart]
    rest = replace(point, edits=[edit for edit in point.edits if not stands_apart(edit)])
    if rest.major_edits:
        return [*parts, rest]
    return [replace(point, edits=[apart[0], *rest.edits]), *parts[1:]]


def _join(parts: Iterable[Point]) -> list[Point]:
    alike = defaultdict[Hashable, list[Point]](list)
    for part in parts:
        said = tuple((reason.impact, reason.path, reason.text) for reason in part.reasons)
        alike[said, part.is_minor].append(part)
    joined = (
        replace(group[0], edits=[edit for part in group for edit in part.edits])
        for group in alike.values()
    )
    return sorted(joined, key=rank)


def _likeness(change: Change, point: Point) -> Hashable:
    """Equal for points that can be printed as one. An edit is never shared without its reason."""
    if point.is_minor:
        return point.reasons[0].impact, point.gist, change.lacks_text and change.categories
    return tuple((reason.impact, reason.text) for reason in point.reasons), tuple(point.major_edits)


def _merge(points: Mapping[Change, Point]) -> Point:
    change, first = next(iter(points.items()))
    edits = [
        edit._replace(path=f"{owner.tool}: {edit.path}")
        for owner, point in points.items()
        for edit in point.edits
        if first.is_minor or edit.is_minor
    ]
    if not first.is_minor:
        return replace(first, edits=[*first.major_edits, *edits], example_tool=change.tool or "")
    reasons = worst_first(reason for point in points.values() for reason in point.reasons)
    return Point(
        reasons, edits, True, "There is no text to compare." if change.lacks_text else first.gist
    )


def _surfaces_of(changes: Iterable[Change], surfaces: _Surfaces) -> list[SurfaceReview]:
    return list(dict.fromkeys(surface for change in changes for surface in surfaces[change]))


def _worst(impacts: Sequence[str]) -> str:
    return min(impacts, key=IMPACTS.index, default=IMPACTS[-1])
