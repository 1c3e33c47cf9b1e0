"""An explanation as lines of styled text. Tool text cannot reach the terminal as a control."""

import re
from collections.abc import Iterator

from pytest_tool_surface.core.categories import listing
from pytest_tool_surface.core.invisible import code_point, reveal
from pytest_tool_surface.review.changes import Change
from pytest_tool_surface.review.edits import Edit, Segment
from pytest_tool_surface.review.explanation import HOW_TO_GET_OLD_TEXT, Explanation

Line = list[Segment]

STYLES: dict[str, dict[str, bool]] = {
    "same": {},
    "gap": {"light": True},
    "old": {"red": True},
    "new": {"green": True},
    "name": {"bold": True},
    "alarm": {"bold": True, "red": True},
}
_MARKS = {"old": "[-{}-]", "new": "{{+{}+}}"}
# Continued text is marked, so that it cannot pass for a line of ours.
_GUTTER = "      | "
_PIECE = re.compile(r"\n|[^ \n]+ *| +")


def render(explanation: Explanation, width: int) -> list[Line]:
    drifted = [column for column in explanation.columns if column.verdict.findings]
    lines: list[Line] = [] if drifted else [[("same", "Nothing: every surface matches its lock.")]]
    for change, surfaces in explanation.changes:
        lines += _change(change, surfaces, width)
    for verdict in (column.verdict for column in drifted if not column.has_changes):
        lines.append([("name", verdict.surface_id), ("same", f": {listing(verdict.categories)}")])
    if any(change.lacks_old for change, _ in explanation.changes):
        lines += [[], *_wrap([("same", HOW_TO_GET_OLD_TEXT)], width, "")]
    return lines


def quoted(text: str, width: int) -> list[Line]:
    plain = text.replace("\r\n", "\n").replace("\t", "    ").rstrip()
    return list(_wrap([("gap", "| "), ("same", reveal(plain, code_point))], width, "| "))


def _change(change: Change, surfaces: list[str], width: int) -> Iterator[Line]:
    names = ", ".join(map(_one_line, change.names))
    many = len(change.names) > 1
    separator = ": " if change.headline.startswith(change.risk) else " " * bool(names)
    alarming = "alarm" if change.is_alarming else "same"
    yield from _wrap(
        [
            ("name", f"{len(change.names)} tools" if many else names),
            (alarming, separator + _one_line(change.headline)),
            ("gap", f"  ({_one_line(', '.join(surfaces))})"),
        ],
        width,
        _GUTTER,
    )
    if many:
        yield from _wrap([("same", f"    {names}")], width, _GUTTER)
    folded = sum(edit.is_noise for edit in change.edits)
    for edit in change.edits:
        if not edit.is_noise:
            yield from _wrap(_edit(edit), width, _GUTTER)
    if folded and change.risk != "tool-added":
        yield [("gap", f"    {folded} plain title or $schema labels, folded")]


def _edit(edit: Edit) -> Line:
    line = [("same", f"    {_one_line(edit.path)}: ")]
    for kind, text in edit.segments:
        shown = reveal(text, code_point)
        if edit.current:
            line.append(("same", shown))
        else:
            line.append((kind, _MARKS.get(kind, "{}").format(shown)))
    return line


def _one_line(text: str) -> str:
    return reveal(text, code_point).replace("\n", code_point("\n"))


def _wrap(segments: Line, width: int, gutter: str) -> Iterator[Line]:
    line, used = Line(), 0
    for kind, text in segments:
        for piece in _PIECE.findall(text):
            if piece == "\n" or (used > len(gutter) and used + len(piece.rstrip()) >= width):
                yield [*line[:-1], (line[-1][0], line[-1][1].rstrip(" "))] if line else line
                line, used = [("gap", gutter)], len(gutter)
            if piece != "\n":
                joined = line.pop()[1] + piece if line and line[-1][0] == kind else piece
                line.append((kind, joined))
                used += len(piece)
    yield line
