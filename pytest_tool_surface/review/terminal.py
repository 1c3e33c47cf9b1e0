"""A review as lines of styled text. Tool text can neither send a control nor begin a line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pytest_tool_surface.core.impact.change import count_impacts
from pytest_tool_surface.core.impact.hints import describe_new_tool
from pytest_tool_surface.core.invisible import code_point, one_line, reveal
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.surface.secrets import mask_credentials
from pytest_tool_surface.review import summary
from pytest_tool_surface.review.cards import Card, card_of, cards_of
from pytest_tool_surface.review.edits import Edit
from pytest_tool_surface.review.model import Note, Problem, Review, SurfaceReview, has_no_lock
from pytest_tool_surface.review.words import Segment, collapse_blanks

Line = list[Segment]

_ANSI = {"gap": "2", "old": "31", "new": "32", "name": "1", "alarm": "1;31", "warning": "1;33"}
_STYLES = {"escalation": "alarm", "breaking": "alarm", "unknown": "warning"}
_GUTTER = "      | "  # It marks continued text, which then cannot pass for a line of ours.
_SCREEN_LINES = 30  # After more, the summary has scrolled away and is printed again.
_IMPLIED = {("inputSchema.type", '"object"'), ("outputSchema.type", '"object"')}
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
        first, *rest = _card(card, "")
        impact = (_STYLES.get(card.impact, "name"), f"[{card.impact}] ")
        for line in [[impact, *first], *rest]:
            yield from _wrap(line, width, _GUTTER)


def quoted(text: str, width: int) -> Iterator[Line]:
    plain = mask_credentials(text).replace("\r\n", "\n").replace("\t", "    ").rstrip()
    return _wrap([("gap", "| "), ("same", reveal(plain, code_point))], width, "| ")


def as_text(lines: Iterable[Line], color: bool) -> str:
    if color:
        lines = (
            [(k, f"\x1b[{_ANSI[k]}m{t}\x1b[0m" if k in _ANSI else t) for k, t in line]
            for line in lines
        )
    return "".join("".join([text for _, text in line]) + "\n" for line in lines)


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
    compared = (card for card in cards_of(review) if not review.is_listing(card.changes[0]))
    for impact, cards in groupby(compared, lambda card: card.impact):
        yield from ([], [(_STYLES.get(impact, "name"), f"--- {impact} ---")])
        for card in cards:
            yield from _card(card, _where(review, card.surfaces))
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
    names = defaultdict[str, dict[str, None]](dict)
    changes = [change for change, _ in review.changes if not review.is_listing(change)]
    for change in changes:
        names[change.impact][_name(change.tool) if change.tool else f"({change.kind})"] = None
    for impact, count in count_impacts(change.impact for change in changes).items():
        listed = summary.shortlist(list(names[impact]), 3)
        yield [(_STYLES.get(impact, "same"), f"  {impact} {count}"), ("same", f": {listed}")]
    if writers := summary.new_writers(review):
        yield [("alarm", f"  {plural(len(writers), 'new tool')} can write")]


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
        yield from ([("same", f"    - {one_line(s)}")] for s in card.sentences if s != usual)
        yield from _definition(card)


def _definition(card: Card) -> Iterator[Line]:
    """All of it is new, so no part is marked as added."""
    for edit in card.major_edits:
        if (edit.path, edit.new) not in _IMPLIED:
            text = reveal(collapse_blanks(edit.new or ""), code_point)
            yield [("gap", f"    {one_line(edit.path)}: "), ("same", text)]


def _where(review: Review, surfaces: Sequence[SurfaceReview]) -> str:
    labels = [review.label(each) + " xfailed" * (each.status == "xfailed") for each in surfaces]
    return f"  ({one_line(summary.shortlist(labels, 12))})" if labels else ""


def _problem(problem: Problem, where: str) -> Iterator[Line]:
    subject = [("name", f"{_name(problem.tool)} ")] if problem.tool else []
    yield [*subject, ("alarm", one_line(problem.headline)), ("gap", where)]
    yield from ([("same", f"    {one_line(each)}")] for each in problem.details)


def _card(card: Card, where: str) -> Iterator[Line]:
    names = [_name(each) for each in card.tools]
    subject = f"{len(names)} tools" if len(names) > 1 else "".join(names)
    yield [("name", subject), ("same", one_line(card.headline)), ("gap", where)]
    if len(names) > 1:
        yield [("same", f"    {', '.join(names)}")]
    yield from ([("same", f"    - {one_line(each)}")] for each in card.sentences)
    if (example := card.example) is not None:
        yield [
            ("same", "    - This call was valid and is now rejected: "),
            ("name", one_line(example)),
        ]
    yield from _definition(card) if card.kind == "added" else map(_edit, card.major_edits)


def _edit(edit: Edit) -> Line:
    line = [("same", f"    {one_line(edit.path)}{' (now)' * (edit.form == 'current')}: ")]
    for kind, text in edit.segments():
        shown = reveal(collapse_blanks(text), code_point)
        line.append(
            (
                kind,
                f"[-{shown}-]" if kind == "old" else f"{{+{shown}+}}" if kind == "new" else shown,
            )
        )
    return line


def _note(note: Note, where: str) -> Iterator[Line | str]:
    yield [("same", note.text), ("gap", where)]
    if note.tools:
        yield [("same", f"    {summary.shortlist([_name(each) for each in note.tools], 20)}")]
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
