"""A review as one page, with no script and nothing from the network."""

import pkgutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pytest_tool_surface.core.impact import IMPACTS
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.review import matrix, summary
from pytest_tool_surface.review.cards import Card, ReviewEntry, entries_of
from pytest_tool_surface.review.markup import code, edit_list, sentence, text
from pytest_tool_surface.review.model import NOTE_ROWS, Note, Review, SurfaceReview
from pytest_tool_surface.review.points import EXAMPLE_INTRO, Point

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_OPEN_SURFACES = 8  # A longer list of surfaces is folded, so that the changes start on screen.
_MEANINGS = {
    "problems": "these have to be fixed",
    "escalation": "the agent can do more, or is checked less",
    "breaking": "a call or a result that was valid no longer is",
    "unknown": "the effect could not be determined",
    "wording": "prose or a default changed",
    "compatible": "every valid call stays valid",
    "cosmetic": "the meaning is the same",
}


def render(review: Review) -> str:
    return _Page(review).render()


class _Page:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._entries = entries_of(review.changes)
        self._ids = {entry: f"change-{index}" for index, entry in enumerate(self._entries)}
        self._card_ids = {card: self._ids[entry] for entry in self._entries for card in entry.cards}
        self._homes = {tool: self._ids[entry] for entry in self._entries for tool in entry.home_of}
        self._problem_ids = {problem: f"problem-{n}" for n, problem in enumerate(review.problems)}

    def _targets(self) -> matrix.Targets:
        """A tool's problem comes before its change, and links to it."""
        targets: dict[tuple[SurfaceReview, str | None], matrix.Target] = {}
        for problem, surfaces in self._review.problems.items():
            for surface in surfaces:
                for tool in (None, problem.tool):
                    targets.setdefault((surface, tool), (self._problem_ids[problem], "problems"))
        for card, anchor in self._card_ids.items():
            for surface in card.surfaces:
                targets.setdefault((surface, None), (anchor, card.impact))
        for surface in self._review.surfaces:
            for change in sorted(surface.changes, key=lambda change: IMPACTS.index(change.impact)):
                if change.tool:
                    target = self._homes[change.tool], change.impact
                    targets.setdefault((surface, change.tool), target)
        return targets

    def render(self) -> str:
        review, style = self._review, (pkgutil.get_data(__package__, "page.css") or b"").decode()
        targets = self._targets()
        tables = list(matrix.render(review, targets))
        sections = self._section("problems", self._problems())
        for impact, entries in groupby(self._entries, lambda entry: entry.impact):
            sections += self._section(impact, map(self._entry, entries))
        sections += self._section("notes", self._notes())
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Tool surface review</title><style>{style}</style>",
            *self._header(targets, has_tables=bool(tables)),
            "<main>",
            *(['<div class="changes">', *sections, "</div>"] if sections else ()),
            *tables,
            "</main></html>",
        ]
        return "\n".join(parts) + "\n"

    def _header(self, targets: matrix.Targets, *, has_tables: bool) -> Iterator[str]:
        review = self._review
        old, new = (f"<b>{text(side)}</b>" for side in review.sides)
        yield f'<header><p class="quiet sides">Tool surface review, from {old} to {new}</p>'
        yield f'<h1>{summary.title(review)}</h1><p class="impacts">'
        if count := len(review.problems) + len(review.unusable):
            yield f'<a class="pill problems" href="#problems">{plural(count, "problem")}</a>'
        for impact, count in summary.impact_counts(review).items():
            yield f'<a class="pill {impact}" href="#{self._first(impact)}">{count} {impact}</a>'
        facts = filter(None, [*summary.writers(review), summary.size(review)])
        yield f'<span class="quiet">{"; ".join(facts)}</span>'
        yield '<a href="#tables">Tools by surface</a></p>' if has_tables else "</p>"
        listed = [
            surface
            for surface in review.surfaces
            if surface.manifest and surface.status not in ("unchanged", "not checked")
        ]
        lines = "".join(_surface(surface, targets.get((surface, None))) for surface in listed)
        if len(listed) > _OPEN_SURFACES:
            lines = f"<details><summary>{len(listed)} surfaces</summary>{lines}</details>"
        yield f"{lines}</header>"

    def _first(self, impact: str) -> str:
        """An impact has no section if each tool that has it also has a worse one."""
        if any(entry.impact == impact for entry in self._entries):
            return impact
        return next(
            anchor
            for card, anchor in self._card_ids.items()
            if any(impact in change.impacts for change in card.changes)
        )

    def _section(self, name: str, articles: Iterable[str]) -> list[str]:
        meaning = f' <span class="quiet">{_MEANINGS[name]}</span>' if name in _MEANINGS else ""
        listed = list(articles)
        heading = f'<section id="{name}"><h2>{name.capitalize()}{meaning}</h2>'
        return [heading, *listed, "</section>"] if listed else []

    def _problems(self) -> Iterator[str]:
        for manifest, error in self._review.unusable.items():
            body = f"<h3>{code(manifest)} could not be used</h3>" + _list(error.split("\n"))
            yield f'<article class="problems">{body}</article>'
        by_tool = defaultdict(list)
        for problem in self._review.problems:
            by_tool[problem.tool].append(problem)
        for problem, surfaces in self._review.problems.items():
            title = (f"{code(problem.tool)} " if problem.tool else "") + text(problem.headline)
            body = f"<h3>{title}</h3>{self._where(surfaces)}{_list(problem.details)}"
            # The table has one cell for a tool, which may also have changed or have more problems.
            links = [
                f'<a href="#{self._problem_ids[other]}">{text(other.headline)}</a>'
                for other in (by_tool[problem.tool] if problem.tool else ())
                if other != problem
            ]
            if problem.tool in self._homes:
                links.append(f'<a href="#{self._homes[problem.tool]}">changed</a>')
            body += f'<p class="links">It also {", and ".join(links)}.</p>' if links else ""
            yield f'<article id="{self._problem_ids[problem]}" class="problems">{body}</article>'

    def _entry(self, entry: ReviewEntry) -> str:
        cards = "".join(self._card(card, entry.impact) for card in entry.cards)
        return f'<article id="{self._ids[entry]}" class="{entry.impact}">{cards}</article>'

    def _card(self, card: Card, heading: str) -> str:
        tools = card.tools
        subject = f"<b>{len(tools)} tools</b>" if len(tools) > 1 else "".join(map(code, tools))
        parts = [f"<h3>{subject}{sentence(card.headline)}</h3>", self._where(card.surfaces)]
        if len(tools) > 1:
            names = (self._name(tool, self._card_ids[card]) for tool in tools)
            parts.append(f'<p class="names">{" ".join(names)}</p>')
        parts += (_point(card, point, heading) for point in card.points)
        if card.links:
            links = (f'<a href="#{self._card_ids[c]}">{c.link_label}</a>' for c in card.links)
            parts.append(f'<p class="links">{card.link_intro} {", ".join(links)}.</p>')
        return f'<div class="card">{"".join(parts)}</div>'

    def _name(self, tool: str, here: str) -> str:
        """It is a link if the tool has more to its change than this card."""
        home = self._homes[tool]
        return code(tool) if home == here else f'<a href="#{home}">{code(tool)}</a>'

    def _notes(self) -> Iterator[str]:
        for note, surfaces in summary.notes(self._review):
            block = f"<pre>{text(note.block)}</pre>" if note.block else ""
            body = f"<p>{sentence(note.text)}</p>{self._where(surfaces)}{_concerned(note)}{block}"
            yield f'<article class="note">{body}</article>'

    def _where(self, surfaces: Sequence[SurfaceReview]) -> str:
        labels = summary.shortlist(self._review.where(surfaces), 24)
        return f'<p class="where quiet">in {text(labels)}</p>' if labels else ""


def _surface(surface: SurfaceReview, target: matrix.Target | None) -> str:
    name = f'<span class="quiet">{text(surface.manifest)}::</span>{surface.surface_id}'
    parts = [f"<code>{matrix.link(target, name)}</code>", f'<b class="status">{surface.status}</b>']
    parts += [f'<span class="chip">{c} <b>{n}</b></span>' for c, n in surface.categories.items()]
    parts.append(f'<span class="quiet">{text(surface.remark)}</span>')
    return f'<p class="surface">{" ".join(parts)}</p>'


def _point(card: Card, point: Point, heading: str) -> str:
    parts = []
    for impact, reason in card.sentences(point, heading):
        tag = f'<b class="tag {impact}">{impact}</b> ' if impact else ""
        parts.append(f'<p class="reason">{tag}{sentence(reason.text)}</p>')
        if (example := point.example(reason)) is not None:
            parts.append(f'<p class="example">{EXAMPLE_INTRO} {code(example)}</p>')
    parts.append(edit_list(point.major_edits))
    minor = [edit for edit in point.edits if edit.is_minor]
    unsaid = [] if point.said == point.reasons else [reason.text for reason in point.reasons]
    if minor or unsaid:
        count = plural(len(minor), "minor edit") if minor else plural(len(unsaid), "reason")
        parts.append(
            f"<details><summary>{count}</summary>{_list(unsaid)}{edit_list(minor)}</details>"
        )
    return f'<div class="point">{"".join(parts)}</div>' if any(parts) else ""


def _concerned(note: Note) -> str:
    rows = []
    for tools, places in note.rows:
        at = f' <span class="quiet">at {text(", ".join(places))}</span>' if places else ""
        rows.append(f'<p class="names">{" ".join(map(code, tools))}{at}</p>')
    shown, rest = "".join(rows[:NOTE_ROWS]), "".join(rows[NOTE_ROWS:])
    return f"{shown}<details><summary>More tools</summary>{rest}</details>" if rest else shown


def _list(sentences: Sequence[str]) -> str:
    items = "".join(f"<li>{sentence(line)}</li>" for line in sentences)
    return f"<ul>{items}</ul>" if items else ""
