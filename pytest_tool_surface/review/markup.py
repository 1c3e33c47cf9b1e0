"""Tool text as HTML, in which it stays text and hides nothing."""

import html
import re
from collections.abc import Sequence

from pytest_tool_surface.review.edits import Edit
from pytest_tool_surface.review.words import Segment, collapse_blanks, split_hidden

_TAGS = {"old": "<del>{}</del>", "new": "<ins>{}</ins>", "gap": '<span class="quiet">{}</span>'}
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# A JSON string is matched too, so that the backticks in a value are left as they are.
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"|(?<![^\s(])`(.+?)`(?![^\s.,;:)])')
_BLANKS = re.compile(r"&lt;\d+ (?:line breaks|spaces)&gt;")


def text(value: str) -> str:
    return "".join(
        f"<mark>{html.escape(piece)}</mark>" if is_hidden else html.escape(piece)
        for piece, is_hidden in split_hidden(value)
    )


def code(value: str) -> str:
    return f"<code>{text(value)}</code>"


def sentence(value: str) -> str:
    parts, position = [], 0
    for match in _QUOTED.finditer(value):
        if match[1]:
            parts += [text(value[position : match.start()]), code(match[1])]
            position = match.end()
    return "".join([*parts, text(value[position:])])


def edit_list(edits: Sequence[Edit]) -> str:
    rows = []
    for edit in edits:
        segments = edit.segments()
        rows.append(f"<dt>{text(edit.label)}</dt>")
        # Between right-to-left words, a removal and an insertion in one line cannot be read in
        # order. So each version gets a line of its own, which runs in that version's direction.
        if edit.old and edit.new and _RIGHT_TO_LEFT.search(edit.old + edit.new):
            for version, other in (("before", "new"), ("after", "old")):
                line = _line([segment for segment in segments if segment[0] != other])
                rows.append(f'<dd dir="auto" class="{version}">{line}</dd>')
        else:
            rows.append(f'<dd dir="auto">{_line(segments)}</dd>')
    return f"<dl>{''.join(rows)}</dl>" if rows else ""


def _line(segments: Sequence[Segment]) -> str:
    parts = (_TAGS.get(kind, "{}").format(text(collapse_blanks(part))) for kind, part in segments)
    return _BLANKS.sub(r"<mark>\g<0></mark>", "".join(parts))
