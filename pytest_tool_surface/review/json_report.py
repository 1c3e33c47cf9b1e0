"""A review as JSON. Whatever needs attention is in `changes`, so an empty list means none does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_tool_surface.core.canonical import readable
from pytest_tool_surface.core.impact import IMPACTS
from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.review import summary
from pytest_tool_surface.review.model import Review, SurfaceReview
from pytest_tool_surface.review.points import points_of

_Entry = dict[str, Any]


def render(review: Review) -> str:
    entries = sorted(_entries(review), key=lambda entry: IMPACTS.index(entry["impacts"][0]))
    old, new = summary.sizes(review)
    totals = {
        "from": review.sides[0],
        "to": review.sides[1],
        "impacts": summary.impact_counts(review),
        "tools": [len(old.names), len(new.names)],
        "bytes": [old.bytes, new.bytes],
        "canNowWrite": [*summary.new_writers(review), *summary.became_writers(review)],
    }
    notes = [
        {
            "text": note.text,
            "surfaces": [review.label(surface) for surface in surfaces],
            "tools": [{"tool": tool, "at": list(places)} for tool, places in note.by_tool.items()],
        }
        for note, surfaces in summary.notes(review)
    ]
    return readable({"summary": totals, "changes": entries, "notes": notes}).decode()


def _entries(review: Review) -> Iterator[_Entry]:
    for manifest, error in review.unusable.items():
        yield {"manifest": manifest, "surfaces": [], **_unknown(None, [error], [])}
    for problem, surfaces in review.problems.items():
        headline = " ".join(filter(None, [problem.tool, problem.headline]))
        entry = _unknown(problem.tool, [f"{headline}.", *problem.details], [problem.category])
        yield from _by_manifest(surfaces, entry)
    for change, shared_by in review.changes:
        assessment = change.assessment
        entry = {
            "tool": change.tool,
            "impacts": list(change.impacts),
            "reasons": [reason.text for reason in assessment.reasons],
            "categories": list(change.categories),
            **_present(renamedFrom=change.renamed_from, example=assessment.example),
            "details": list(_details(change)),
        }
        yield from _by_manifest(shared_by, entry)


def _details(change: Change) -> Iterator[_Entry]:
    for point in points_of(change):
        yield {
            "reasons": [
                _present(impact=reason.impact, text=reason.text, example=reason.example)
                for reason in point.reasons
            ],
            "edits": [_present(path=edit.path, old=edit.old, new=edit.new) for edit in point.edits],
        }


def _present(**members: Any) -> _Entry:
    return {key: value for key, value in members.items() if value is not None}


def _unknown(tool: str | None, reasons: list[str], categories: list[str]) -> _Entry:
    entry = {"tool": tool, "impacts": ["unknown"], "reasons": reasons, "categories": categories}
    return {**entry, "details": []}


def _by_manifest(surfaces: Sequence[SurfaceReview], entry: _Entry) -> Iterator[_Entry]:
    ids = defaultdict(list)
    for surface in surfaces:
        ids[surface.manifest or None].append(surface.surface_id)
    return ({"manifest": name, "surfaces": found, **entry} for name, found in ids.items())
