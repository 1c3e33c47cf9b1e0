"""A review as Markdown that fits a pull request comment.

Anything that may come from a tool is put in a code span or a fenced block, where it can make no
link, image, mention or tag.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice

from pytest_tool_surface.core.invisible import one_line
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.review import summary
from pytest_tool_surface.review.cards import Card, entries_of
from pytest_tool_surface.review.edits import Edit
from pytest_tool_surface.review.model import NOTE_ROWS, Note, Review, SurfaceReview
from pytest_tool_surface.review.points import EXAMPLE_INTRO
from pytest_tool_surface.review.words import legible

MAX_BYTES = 60_000  # GitHub takes 65,536 characters in a comment.
_FOLD_BYTES = 500  # For the tags around the folded sections.
_OPEN = ("escalation", "breaking", "unknown")
_OPEN_LINES = 30  # With more than these, the diffs of the open changes are folded too.
_DIFF_LINES, _LINE_LENGTH, _SENTENCES = 60, 1000, 8
_PHRASE = re.compile(r"""(\(?)(`[^`]+`|"(?:\\.|[^"\\])*"|\S+?)(\)?[.,;:]?)(?=\s|\Z)""")
_PLAIN_WORD = re.compile(r"[A-Za-z]+(?:['-][A-Za-z]+)*|\d{1,6}")


class _Document:
    """Blocks are added in order of importance, and those that no longer fit are counted."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.left_out, self._size = 0, 0

    @property
    def room(self) -> int:
        return MAX_BYTES - _FOLD_BYTES - self._size

    def add(self, *blocks: str, always: bool = False) -> None:
        for block in blocks:
            size = len(block.encode()) + 1
            if always or self._size + size <= MAX_BYTES:
                self.blocks.append(block)
                self._size += size
            else:
                self.left_out += 1

    def fold(self, title: str, blocks: Sequence[str]) -> None:
        if blocks:
            self.add(f"\n<details><summary>{title}</summary>\n", always=True)
            self.add(*blocks)
            self.add("\n</details>", always=True)


def render(review: Review) -> str:
    document, entries = _Document(), entries_of(review.changes)
    headings = {card: entry.impact for entry in entries for card in entry.cards}
    cards = list(headings)
    document.add(_verdict(review), always=True)
    if review.compared:
        document.add("\nFrom {} to {}.".format(*map(code, review.sides)), always=True)
    document.add(*problems(review))
    worst = [card for card in cards if headings[card] in (*_OPEN, headings[cards[0]])]
    lines = (line for card in worst for line in _item(review, card, headings[card]).split("\n"))
    is_brief = len(list(islice(lines, _OPEN_LINES + 1))) <= _OPEN_LINES
    for impact, group in groupby(worst, headings.__getitem__):
        document.add(f"\n#### {impact.capitalize()}\n", always=True)
        document.add(*_open_items(review, list(group), impact, is_brief))
    if notes := summary.notes(review):
        document.add("\n#### Notes\n", always=True)
    for note, surfaces in notes:
        document.add(f"- {_prose(note.text)}{_concerned(note)}{_where(review, surfaces)}")
    _add_folded(document, review, headings, [] if is_brief else worst, cards[len(worst) :])
    if document.left_out:
        what = plural(document.left_out, "more item")
        document.add(f"\n**{what} did not fit.** `tool-surface diff` prints them all.", always=True)
    return "\n".join(document.blocks) + "\n"


def _add_folded(
    document: _Document,
    review: Review,
    headings: Mapping[Card, str],
    listed: Sequence[Card],
    rest: Sequence[Card],
) -> None:
    """Every change gets its line before any gets its diff. The `listed` ones have had theirs."""
    items = {card: _item(review, card, headings[card], with_diff=False) for card in rest}
    room = document.room - sum(len(item.encode()) + 1 for item in items.values())
    for card in (*listed, *rest):
        if not any(point.major_edits for point in card.points):
            continue
        if room > 0:
            whole = _item(review, card, headings[card])
            room -= len(whole.encode()) + 1 - len(items.get(card, "").encode())
            items |= {card: whole} if room > 0 else {}
        if room <= 0:
            document.left_out += 1
    document.fold("The diffs of the changes above", [items[c] for c in listed if c in items])
    for impact, group in groupby(rest, headings.__getitem__):
        folded = list(group)
        count = plural(len({change for card in folded for change in card.changes}), "change")
        document.fold(f"{impact.capitalize()}: {count}", [items[card] for card in folded])


def _concerned(note: Note) -> str:
    rows = [
        _names(tools) + (f" at {summary.shortlist(list(map(code, places)), 2)}" if places else "")
        for tools, places in note.rows[:NOTE_ROWS]
    ]
    if rest := [tool for tools, _ in note.rows[NOTE_ROWS:] for tool in tools]:
        rows.append(f"and {_names(rest)}")
    return f" It concerns {'; '.join(rows)}." if rows else ""


def _verdict(review: Review) -> str:
    counts = ", ".join(f"{n} {impact}" for impact, n in summary.impact_counts(review).items())
    parts = filter(None, [counts, *summary.writers(review), summary.size(review)])
    return f"### {summary.title(review)}{': ' * bool(counts)}{'; '.join(parts)}"


def problems(review: Review) -> Iterator[str]:
    alert = "\n> [!CAUTION]\n> "
    for manifest, error in review.unusable.items():
        cause = _prose(error.replace("\n", " "))
        yield f"{alert}{code(manifest)} **could not be used, so its changes are missing:** {cause}"
    for problem, surfaces in review.problems.items():
        details = " ".join(map(_prose, problem.details))
        subject = f"{code(problem.tool)} " if problem.tool else ""
        yield f"{alert}{subject}**{_prose(problem.headline)}**{_where(review, surfaces)}. {details}"


def _open_items(
    review: Review, cards: Sequence[Card], heading: str, with_diffs: bool
) -> Iterator[str]:
    """Without their diffs, the new tools of which no more can be said take one line."""
    writers = [card for card in cards if summary.is_new_writer(card.changes[0])]
    if writers:
        names = list(dict.fromkeys(name for card in writers for name in card.tools))
        yield f"- **{plural(len(names), 'new tool')} can write:** {_names(names)}"
    for card in cards:
        others = card.changes[0].assessment.reasons[1:]
        is_plain = all(reason.impact not in _OPEN for reason in others)
        if with_diffs or not (is_plain and summary.is_new_writer(card.changes[0])):
            yield _item(review, card, heading, with_diffs)


def _item(review: Review, card: Card, heading: str, with_diff: bool = True) -> str:
    """One line, or with the diffs, a paragraph for each reason above its own edits."""
    tools, headline = card.tools, card.headline
    subject = f"{len(tools)} tools" if len(tools) > 1 else "".join(map(code, tools))
    if card.kind == "renamed":
        headline = f" was renamed from {code(card.changes[0].renamed_from or '')}"
    elif not tools:
        headline = _prose(headline)
    lines, left = [f"- {subject}{headline}{_where(review, card.surfaces)}."], _SENTENCES
    if len(tools) > 1:
        lines[0] += f" The tools are {_names(tools)}."
    if card.links:
        lines[0] += f" {card.link_intro} {', '.join(link.link_label for link in card.links)}."
    for point in card.points:
        for impact, reason in card.sentences(point, heading):
            left -= 1
            if with_diff or (left >= 0 and point.reasons):
                lines[-1] += f" **{impact.capitalize()}:**" if impact else ""
                lines[-1] += f" {_prose(reason.text)}"
                if (example := point.example(reason)) is not None:
                    lines[-1] += f" {EXAMPLE_INTRO} {code(example)}"
        if with_diff and point.major_edits:
            lines += [_diff(point.major_edits), " "]
    if left < 0 and not with_diff:
        lines[-1] += f" It has {plural(-left, 'more reason')}."
    return "\n".join(lines).rstrip()


def some_sentences(sentences: Sequence[str], limit: int) -> str:
    said, rest = list(map(_prose, sentences[:limit])), len(sentences) - limit
    return " ".join([*said, f"It has {plural(rest, 'more change')}."] if rest > 0 else said)


def _diff(edits: Sequence[Edit]) -> str:
    lines = [line for edit in edits for line in _diff_lines(edit)]
    kept = [_cut(line) for line in lines[:_DIFF_LINES]]
    if len(lines) > len(kept):
        kept.append(f"@@ {len(lines) - len(kept)} more lines are not shown @@")
    fence = _backticks("\n".join(kept), 3)
    return "\n".join(f"  {line}" for line in [f"{fence}diff", *kept, fence])


def _diff_lines(edit: Edit) -> Iterator[str]:
    segments = edit.segments()
    for sign, side, other in (
        ("-", "old", "new"),
        (" " if edit.form == "current" else "+", "new", "old"),
    ):
        if getattr(edit, side) is not None:
            text = legible("".join(part for kind, part in segments if kind != other))
            yield from (f"{sign} {line}" for line in f"{one_line(edit.path)}: {text}".split("\n"))


def _where(review: Review, surfaces: Sequence[SurfaceReview]) -> str:
    if not surfaces or len(review.surfaces) == 1:
        return ""
    return f" (in {summary.shortlist(list(map(code, review.where(surfaces))), 6)})"


def _names(names: Sequence[str]) -> str:
    return summary.shortlist(list(map(code, names)), 40)


def _prose(sentence: str) -> str:
    """A sentence may quote a tool anywhere, so only plain words stay outside code spans."""
    parts = []
    for opening, phrase, closing in _PHRASE.findall(one_line(sentence)):
        is_quoted = len(phrase) > 2 and phrase[0] == phrase[-1] == "`"
        shown = (
            phrase if _PLAIN_WORD.fullmatch(phrase) else code(phrase[1:-1] if is_quoted else phrase)
        )
        parts.append(opening + shown + closing)
    return " ".join(parts)


def code(text: str) -> str:
    text = _cut(one_line(text))
    fence, padding = _backticks(text, 1), " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _cut(line: str) -> str:
    rest = len(line) - _LINE_LENGTH
    return f"{line[:_LINE_LENGTH]} ... ({rest} more characters)" if rest > 0 else line
