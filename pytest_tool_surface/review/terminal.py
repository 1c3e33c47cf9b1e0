"""A review as lines of styled text. Tool text can neither send a control nor begin a line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pytest_tool_surface.core.impact.hints import describe_new_tool
from pytest_tool_surface.core.invisible import code_point, one_line, reveal
from pytest_tool_surface.core.surface.secrets import mask_credentials
from pytest_tool_surface.review import summary
from pytest_tool_surface.review.cards import Card, card_of, entries_of
from pytest_tool_surface.review.edits import Edit, edits_of
from pytest_tool_surface.review.model import (
    NOTE_ROWS,
    Note,
    Problem,
    Review,
    SurfaceReview,
    has_no_lock,
)
from pytest_tool_surface.review.points import EXAMPLE_INTRO
from pytest_tool_surface.review.words import Segment, legible

Line = list[Segment]

_ANSI = {"gap": "2", "old": "31", "new": "32", "name": "1", "alarm": "1;31", "warning": "1;33"}
_STYLES = {"escalation": "alarm", "breaking": "alarm", "unknown": "warning"}
_BRACKETS = {"old": "[-{}-]", "new": "{{+{}+}}"}
_GUTTER = "      | "  # It marks continued text, which then cannot pass for a line of ours.
_REMOVED_LENGTH = 400  # Only what a model no longer reads is ever cut.
_SCREEN_LINES = 30  # After more, the summary has scrolled away and is printed again.
_IMPLIED = {("inputSchema.type", '"object"'), ("outputSchema.type", '"object"')}
_NOT_TOOLS = ("(policy)", "(source)", "(surface)")
_PLAIN_NAME = re.compile(r"[\w<][\w<>./-]*|#[0-9a-f]+")


def render(review: Review, width: int) -> Iterator[Line]:
    lines = list(_fitted(_review(review), width))
    yield from lines
    if len(lines) > _SCREEN_LINES:
        yield from _fitted([[], [("name", "--- summary ---")], *_summary(review)], width)


def _fitted(lines: Iterable[Line | str], width: int) -> Iterator[Line]:
    for line in lines:
        # A plain string is for pasting, so it is left as it is.
        yield from [[("same", line)]] if isinstance(line, str) else _wrap(line, width, _GUTTER)


def render_cards(cards: Iterable[Card], width: int) -> Iterator[Line]:
    for card in cards:
        if has_no_lock(card.changes[0]):
            yield from _fitted(_listed(card), width)
            continue
        first, *rest = _card(card, card.impact, "")
        impact = (_STYLES.get(card.impact, "name"), f"[{card.impact}] ")
        for line in [[impact, *first], *rest]:
            yield from _wrap(line, width, _GUTTER)


def render_notes(notes: Iterable[Note], width: int) -> Iterator[Line]:
    return _fitted((line for note in notes for line in _note(note, "")), width)


def quoted(text: str, width: int) -> Iterator[Line]:
    plain = mask_credentials(text).replace("\r\n", "\n").replace("\t", "    ").rstrip()
    return _wrap([("gap", "| "), ("same", reveal(plain, code_point))], width, "| ")


def as_text(lines: Iterable[Line], color: bool, encoding: str | None = None) -> str:
    """If one character does not fit its `encoding`, pytest escapes every line break too."""
    if color:
        lines = (
            [(k, f"\x1b[{_ANSI[k]}m{t}\x1b[0m" if k in _ANSI else t) for k, t in line]
            for line in lines
        )
    whole = "".join("".join([text for _, text in line]) + "\n" for line in lines)
    return whole.encode(encoding, "backslashreplace").decode(encoding) if encoding else whole


def _review(review: Review) -> Iterator[Line | str]:
    yield from _summary(review)
    if review.problems or review.unusable:
        yield from ([], [("alarm", "--- problems ---")])
    for manifest, error in review.unusable.items():
        yield [("name", _name(manifest)), ("alarm", " could not be used")]
        yield from ([("same", f"    {one_line(line)}")] for line in error.split("\n"))
    for problem, surfaces in review.problems.items():
        yield from _problem(problem, _where(review, surfaces))
    for shown_by, listing in _listings(review).items():
        yield from ([], [("name", "--- new tools ---"), ("gap", _where(review, shown_by))])
        yield from (line for card in listing for line in _listed(card))
    entries = entries_of(pair for pair in review.changes if not review.is_listing(pair[0]))
    for impact, group in groupby(entries, lambda entry: entry.impact):
        yield from ([], [(_STYLES.get(impact, "name"), f"--- {impact} ---")])
        for card in (card for entry in group for card in entry.cards):
            yield from _card(card, impact, _where(review, card.surfaces))
    if notes := summary.notes(review):
        yield from ([], [("name", "--- notes ---")])
    for note, shared_by in notes:
        yield from _note(note, _where(review, shared_by))


def _summary(review: Review) -> Iterator[Line]:
    size, compared = summary.size(review), one_line(review.compared)
    yield [
        ("name", summary.title(review)),
        ("same", (f" {compared}" if compared else "") + (f": {size}" if size else "")),
    ]
    for impact, names in summary.by_impact(review).items():
        shown = [name if name in _NOT_TOOLS else _name(name) for name in dict.fromkeys(names)]
        count = (_STYLES.get(impact, "same"), f"  {impact} {len(names)}")
        yield [count, ("same", f": {summary.shortlist(shown, 3)}")]
    yield from ([("alarm", f"  {phrase}")] for phrase in summary.writers(review))


def _listings(review: Review) -> dict[tuple[SurfaceReview, ...], list[Card]]:
    """What the surfaces with no lock show, each tool once."""
    listings = defaultdict(list)
    for change, surfaces in review.changes:
        if change.tool and review.is_listing(change):
            listings[surfaces].append(card_of(change))
    return listings


def _listed(card: Card) -> Iterator[Line]:
    """A tool of a surface with no lock. There is nothing to compare it with."""
    change = card.changes[0]
    if change.tool:
        mark = [("warning", "  (can write)")] if summary.is_new_writer(change) else []
        yield [("name", _name(change.tool)), *mark]
        usual = describe_new_tool(change.new or {}).text
        for reason in change.assessment.reasons:
            # That a new tool's text is new goes without saying.
            if reason.text != usual and not (reason.at and reason.impact == "wording"):
                yield [("same", f"    - {one_line(reason.text)}")]
        yield from _definition(edit for edit in edits_of(change) if not edit.is_minor)


def _definition(edits: Iterable[Edit]) -> Iterator[Line]:
    """All of it is new, so no part is marked as added."""
    for edit in edits:
        if (edit.path, edit.new) not in _IMPLIED:
            yield [("gap", f"    {one_line(edit.path)}: "), ("same", legible(edit.new or ""))]


def _where(review: Review, surfaces: Sequence[SurfaceReview]) -> str:
    labels = review.where(surfaces)
    return f"  ({one_line(summary.shortlist(labels, 12))})" if labels else ""


def _problem(problem: Problem, where: str) -> Iterator[Line]:
    subject = [("name", f"{_name(problem.tool)} ")] if problem.tool else []
    yield [*subject, ("alarm", one_line(problem.headline)), ("gap", where)]
    yield from ([("same", f"    {one_line(detail)}")] for detail in problem.details)


def _card(card: Card, heading: str, where: str) -> Iterator[Line]:
    names = list(map(_name, card.tools))
    subject = f"{len(names)} tools" if len(names) > 1 else "".join(names)
    yield [("name", subject), ("same", one_line(card.headline)), ("gap", where)]
    if len(names) > 1:
        yield [("same", f"    {', '.join(names)}")]
    for point in card.points:
        for impact, reason in card.sentences(point, heading):
            tag = [(_STYLES.get(impact, "gap"), f"[{impact}] ")] if impact else []
            yield [("same", "    - "), *tag, ("same", one_line(reason.text))]
            if (example := point.example(reason)) is not None:
                yield [("same", f"    - {EXAMPLE_INTRO} "), ("name", one_line(example))]
        edits = point.major_edits
        yield from _definition(edits) if card.kind == "added" else map(_edit, edits)
    if card.links:
        labels = ", ".join(link.link_label for link in card.links)
        yield [("same", f"    - {card.link_intro} {labels}.")]


def _edit(edit: Edit) -> Line:
    line = [("same", f"    {one_line(edit.label)}: ")]
    for kind, text in edit.segments():
        if kind == "old" and edit.new is None and len(text) > 2 * _REMOVED_LENGTH:
            text = f"{text[:_REMOVED_LENGTH]} ... ({len(text) - _REMOVED_LENGTH:,} more characters)"
        line.append((kind, _BRACKETS.get(kind, "{}").format(legible(text))))
    return line


def _note(note: Note, where: str) -> Iterator[Line | str]:
    yield [("same", one_line(note.text)), ("gap", where)]
    rows = note.rows
    for tools, places in rows[:NOTE_ROWS]:
        at = f" at {one_line(summary.shortlist(places, 2))}" if places else ""
        yield [("same", f"    {summary.shortlist(list(map(_name, tools)), 20)}"), ("gap", at)]
    if rest := [_name(tool) for tools, _ in rows[NOTE_ROWS:] for tool in tools]:
        yield [("same", f"    and {summary.shortlist(rest, 20)}")]
    yield from note.block.splitlines()


def _name(name: str) -> str:
    """An unusual name is quoted. A CI system takes a line that begins with `::` for a command."""
    return one_line(name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False))


def _wrap(segments: Line, width: int, gutter: str) -> Iterator[Line]:
    """Break at spaces and line feeds. A word that is longer than a line is left whole."""
    line, used = Line(), 0
    for kind, text in segments:
        if used + len(text) < width and "\n" not in text:
            line.append((kind, text))
            used += len(text)
            continue
        for number, part in enumerate(text.split("\n")):
            if number:
                yield line
                line, used = [("gap", gutter)], len(gutter)
            start = 0
            while used + len(part) - start >= width:
                cut = part.rfind(" ", start, start + max(width - used, 0))
                if cut < 0 and used <= len(gutter):
                    cut = part.find(" ", start)
                    if cut < 0:
                        break
                yield [*line, (kind, part[start:cut])] if cut >= 0 else line
                line, used, start = [("gap", gutter)], len(gutter), max(cut + 1, start)
            line.append((kind, part[start:]))
            used += len(part) - start
    yield line
