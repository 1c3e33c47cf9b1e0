"""A review as Markdown that fits a pull request comment.

Anything that may come from a tool is put in a code span or a fenced block, where it can make no
link, image, mention or tag.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from pytest_tool_surface.core.invisible import code_point, one_line, reveal
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.review import summary
from pytest_tool_surface.review.cards import Card, cards_of
from pytest_tool_surface.review.edits import Edit
from pytest_tool_surface.review.model import Review, SurfaceReview
from pytest_tool_surface.review.words import collapse_blanks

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
    document, cards = _Document(), cards_of(review)
    document.add(_verdict(review), always=True)
    document.add(*_problems(review))
    worst = [card for card in cards if card.impact in (*_OPEN, cards[0].impact)]
    lines = (line for card in worst for line in _item(review, card).split("\n"))
    is_brief = len(list(islice(lines, _OPEN_LINES + 1))) <= _OPEN_LINES
    for impact, group in groupby(worst, lambda card: card.impact):
        document.add(f"\n#### {impact.capitalize()}\n", always=True)
        document.add(*_open_items(review, list(group), is_brief))
    if notes := summary.notes(review):
        document.add("\n#### Notes\n", always=True)
    for note, surfaces in notes:
        tools = f" It concerns {_names(note.tools)}." if note.tools else ""
        document.add(f"- {_prose(note.text)}{tools}{_where(review, surfaces)}")
    _add_folded(document, review, [] if is_brief else worst, cards[len(worst) :])
    if document.left_out:
        what = plural(document.left_out, "more item")
        document.add(f"\n**{what} did not fit.** `tool-surface diff` prints them all.", always=True)
    return "\n".join(document.blocks) + "\n"


def _add_folded(
    document: _Document, review: Review, listed: Sequence[Card], rest: Sequence[Card]
) -> None:
    """Every change gets its line before any gets its diff. The `listed` ones have had theirs."""
    items = {card: _item(review, card, with_diff=False) for card in rest}
    room = document.room - sum(len(each.encode()) + 1 for each in items.values())
    for card in (each for each in (*listed, *rest) if each.major_edits):
        if room > 0:
            whole = _item(review, card)
            room -= len(whole.encode()) + 1 - len(items.get(card, "").encode())
            items |= {card: whole} if room > 0 else {}
        document.left_out += room <= 0
    document.fold("The diffs of the changes above", [items[c] for c in listed if c in items])
    for impact, group in groupby(rest, lambda card: card.impact):
        folded = list(group)
        count = plural(len({each for card in folded for each in card.changes}), "change")
        document.fold(f"{impact.capitalize()}: {count}", [items[card] for card in folded])


def _verdict(review: Review) -> str:
    counts = ", ".join(f"{n} {impact}" for impact, n in summary.impact_counts(review).items())
    parts = filter(None, [counts, summary.size(review)])
    return f"### {summary.title(review)}{': ' * bool(counts)}{'; '.join(parts)}"


def _problems(review: Review) -> Iterator[str]:
    alert = "\n> [!CAUTION]\n> "
    for manifest, error in review.unusable.items():
        cause = _prose(error.replace("\n", " "))
        yield f"{alert}{_code(manifest)} **could not be used, so its changes are missing:** {cause}"
    for problem, surfaces in review.problems.items():
        details = " ".join(map(_prose, problem.details))
        yield f"{alert}**{_prose(problem.headline)}**{_where(review, surfaces)}. {details}"


def _open_items(review: Review, cards: Sequence[Card], with_diffs: bool) -> Iterator[str]:
    """Without their diffs, the new tools take one line between them."""
    writers = [card for card in cards if summary.is_new_writer(card.changes[0])]
    if writers:
        names = list(dict.fromkeys(name for card in writers for name in card.tools))
        yield f"- **{plural(len(names), 'new tool')} can write:** {_names(names)}"
    listed = set() if with_diffs else {card for card in writers if len(card.reasons) == 1}
    for card in sorted(cards, key=lambda card: card.example is None):  # What is proved comes first.
        if card not in listed:
            yield _item(review, card, with_diffs)


def _item(review: Review, card: Card, with_diff: bool = True) -> str:
    tools, sentences = card.tools, card.sentences
    subject = f"{len(tools)} tools" if len(tools) > 1 else "".join(map(_code, tools))
    headline = card.headline
    if card.kind == "renamed":
        headline = f" was renamed from {_code(card.changes[0].renamed_from or '')}"
    elif not tools:
        headline = _prose(headline)
    said = [_prose(each) for each in sentences[:_SENTENCES]]
    if len(sentences) > _SENTENCES:
        said.append(f"There are {len(sentences) - _SENTENCES} more reasons.")
    if (example := card.example) is not None:
        said.append(f"This call was valid and is now rejected: {_code(example)}")
    if len(tools) > 1:
        said.append(f"The tools are {_names(tools)}.")
    line = " ".join([f"- {subject}{headline}{_where(review, card.surfaces)}.", *said])
    return f"{line}\n{_diff(card.major_edits)}" if with_diff and card.major_edits else line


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
            text = collapse_blanks("".join(part for kind, part in segments if kind != other))
            yield from (
                f"{sign} {line}" for line in reveal(f"{edit.path}: {text}", code_point).split("\n")
            )


def _where(review: Review, surfaces: Sequence[SurfaceReview]) -> str:
    if not surfaces or len(review.surfaces) == 1:
        return ""
    return f" (in {summary.shortlist([_code(review.label(each)) for each in surfaces], 6)})"


def _names(names: Sequence[str]) -> str:
    return summary.shortlist([_code(each) for each in names], 40)


def _prose(sentence: str) -> str:
    """A sentence may quote a tool anywhere, so only plain words stay outside code spans."""
    parts = []
    for opening, phrase, closing in _PHRASE.findall(one_line(sentence)):
        is_quoted = len(phrase) > 2 and phrase[0] == phrase[-1] == "`"
        shown = (
            phrase
            if _PLAIN_WORD.fullmatch(phrase)
            else _code(phrase[1:-1] if is_quoted else phrase)
        )
        parts.append(opening + shown + closing)
    return " ".join(parts)


def _code(text: str) -> str:
    text = _cut(one_line(text))
    fence, padding = _backticks(text, 1), " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _cut(line: str) -> str:
    rest = len(line) - _LINE_LENGTH
    return f"{line[:_LINE_LENGTH]} ... ({rest} more characters)" if rest > 0 else line
