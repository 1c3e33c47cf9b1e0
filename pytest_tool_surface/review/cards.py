"""Changes as a person reads them: the worst first, and an edit that many tools share only once."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pytest_tool_surface.core.impact import IMPACTS, Reason
from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.review.edits import Edit, edits_of
from pytest_tool_surface.review.model import Review, SurfaceReview

_SHARED_BY = 3  # The number of tools from which an edit that they all have gets its own card.
_KINDS = ("surface", "policy", "removed", "renamed", "changed", "added")  # Within one impact.
_ESCALATIONS = {
    "annotations.destructiveHint": "became destructive",
    "annotations.readOnlyHint": "is no longer read-only",
    "annotations.openWorldHint": "now reaches the open world",
}
_SELF_EVIDENT = ("wording", "cosmetic")  # The edit says more than the reason does.

_Owners = tuple[Change, ...]
_Item = TypeVar("_Item", Edit, Reason)


@dataclass(frozen=True, repr=False, eq=False)
class Card:
    changes: _Owners
    surfaces: Sequence[SurfaceReview]
    reasons: Sequence[Reason]  # Worst first.
    edits: Sequence[Edit]
    is_shared_part: bool = False  # Its tools have other changes, on other cards.

    @property
    def impact(self) -> str:
        return self.reasons[0].impact if self.reasons else IMPACTS[-1]

    @property
    def kind(self) -> str:
        return self.changes[0].kind

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(each.tool for each in self.changes if each.tool))

    @property
    def headline(self) -> str:
        """What follows the tool's name, or the number of tools."""
        change, is_one = self.changes[0], len(self.changes) == 1
        if change.kind == "surface":
            return change.assessment.reasons[0].text.removesuffix(".")
        if change.kind == "policy":
            return "The policy changed"
        if change.kind == "renamed":
            return f" was renamed from {change.renamed_from}"
        if change.kind != "changed":
            return " is new" if change.kind == "added" else " was removed"
        escalated = (each.path for each in self.reasons if each.impact == "escalation")
        if is_one and (said := [_ESCALATIONS[each] for each in escalated if each in _ESCALATIONS]):
            return " " + " and ".join(dict.fromkeys(said))
        shared = [
            c for c in change.categories if all(c in each.categories for each in self.changes)
        ]
        if self.is_shared_part or not shared:
            return " share this change"
        return ": " + ", ".join(shared)

    @property
    def sentences(self) -> list[str]:
        """The reasons that neither the headline nor the edits make plain."""
        if self.kind in ("surface", "removed"):
            return [each.text for each in self.reasons[1:]]
        has_edits = bool(self.major_edits)
        reasons = (
            each
            for each in self.reasons
            if not (has_edits and each.path and each.impact in _SELF_EVIDENT)
            and not (self.kind == "renamed" and each.path == "name")
        )
        if only := self.changes[0].normalized_by:
            what = " and ".join(
                {"dedent": "indentation", "sortLists": "list order"}[k] for k in only
            )
            return [f"The only difference is in {what}."]
        return list(dict.fromkeys(each.text for each in reasons))

    @property
    def major_edits(self) -> list[Edit]:
        return [each for each in self.edits if not each.is_minor]

    @property
    def example(self) -> str | None:
        """Arguments that were valid and are now rejected, as JSON."""
        if not any(each.impact == "breaking" for each in self.reasons):
            return None
        change = self.changes[0]
        if change.assessment.example is None:
            return None
        arguments = json.dumps(change.assessment.example, ensure_ascii=False)
        return arguments if len(self.changes) == 1 else f"{change.tool} with {arguments}"


def card_of(change: Change, surfaces: Sequence[SurfaceReview] = ()) -> Card:
    edits = edits_of(change)
    if change.kind == "changed" and change.impact != "wording":  # The cause comes before the prose.
        edits.sort(key=lambda edit: edit.path.endswith("description"))
    return Card((change,), surfaces, change.assessment.reasons, edits)


def cards_of(review: Review) -> list[Card]:
    by_surfaces = defaultdict(list)
    for change, surfaces in review.changes:
        by_surfaces[surfaces].append(card_of(change, surfaces))
    cards = [card for group in by_surfaces.values() for card in _fold(group)]
    return sorted(cards, key=lambda card: (IMPACTS.index(card.impact), _KINDS.index(card.kind)))


def _fold(cards: list[Card]) -> Iterator[Card]:
    """The cards are those of one set of surfaces."""
    edited, minor = [], defaultdict(list)
    for card in cards:
        change = card.changes[0]
        if change.kind != "changed" or (change.lacks_text and card.major_edits):
            yield card
        elif card.major_edits:
            edited.append(card)
        else:
            minor[_minor_group(card)].append(card)
    for card in _split_shared(edited):
        if card.major_edits or card.impact != "cosmetic":
            yield card
        elif card.edits:
            minor[_minor_group(card)].append(card)
    yield from map(_merge, minor.values())


def _minor_group(card: Card) -> object:
    change = card.changes[0]
    if change.lacks_text:
        return change.categories
    if change.normalized_by:
        return change.normalized_by, card.impact
    return "labels" if card.impact == "cosmetic" and card.edits else tuple(card.reasons)


def _merge(cards: Sequence[Card]) -> Card:
    if len(cards) == 1:
        return cards[0]
    changes = tuple(card.changes[0] for card in cards)
    reasons = _worst_first(reason for card in cards for reason in card.reasons)
    if changes[0].lacks_text:
        reasons = [Reason(reasons[0].impact, "", "There is no text to compare.")]
    edits = [
        edit._replace(path=f"{card.changes[0].tool}: {edit.path}")
        for card in cards
        for edit in card.edits
    ]
    return Card(changes, cards[0].surfaces, reasons, edits)


def _split_shared(cards: Sequence[Card]) -> Iterator[Card]:
    """An edit moves to a shared card only if its tools also share a reason to list it under."""
    edits = _shared((card, card.major_edits) for card in cards)
    reasons = _shared((card, card.reasons) for card in cards) if edits else {}
    groups = {owners: edits[owners] for owners in edits if owners in reasons}
    moved_edits = {edit for group in groups.values() for edit in group}
    moved_reasons = {reason for owners in groups for reason in reasons[owners]}
    emptied = set()
    for card in cards:
        own_edits = [each for each in card.edits if each not in moved_edits]
        if len(own_edits) == len(card.edits):
            yield card
            continue
        has_more = any(not each.is_minor for each in own_edits)
        emptied |= set() if has_more else {card.changes[0]}
        # Tools reworded in different ways have the same reason, which stays with their own edits.
        own = [
            r
            for r in card.reasons
            if r not in moved_reasons or (has_more and r.impact == "wording")
        ]
        yield Card(
            card.changes, card.surfaces, own or (card.reasons if has_more else ()), own_edits
        )
    for owners, shared_edits in groups.items():
        kept = reasons[owners]
        if emptied.isdisjoint(owners):
            kept = [each for each in kept if each.impact != "wording"] or kept
        is_part = not emptied.issuperset(owners) or len(groups) > 1
        yield Card(owners, cards[0].surfaces, _worst_first(kept), shared_edits, is_part)


def _shared(items: Iterable[tuple[Card, Sequence[_Item]]]) -> dict[_Owners, list[_Item]]:
    owners = defaultdict[_Item, list[Change]](list)
    for card, each in items:
        for item in dict.fromkeys(each):
            owners[item].append(card.changes[0])
    shared = defaultdict[_Owners, list[_Item]](list)
    for item, changes in owners.items():
        if len(changes) >= _SHARED_BY:
            shared[tuple(changes)].append(item)
    return shared


def _worst_first(reasons: Iterable[Reason]) -> list[Reason]:
    return sorted(dict.fromkeys(reasons), key=lambda reason: IMPACTS.index(reason.impact))
