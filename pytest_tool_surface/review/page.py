"""An explanation as one page with no script and nothing from the network."""

import html
import pkgutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pytest_tool_surface.core.canonical import utf8
from pytest_tool_surface.core.invisible import code_point, reveal
from pytest_tool_surface.review.changes import Change
from pytest_tool_surface.review.edits import Edit
from pytest_tool_surface.review.explanation import HOW_TO_GET_OLD_TEXT, Column, Explanation

_SIGNS = {
    "fault": "!",
    "added": "+",
    "changed": "~",
    "removed": "-",
    "moved": "&#8597;",
    "same": "&#183;",
}
_TAGS = {"old": "<del>{}</del>", "new": "<ins>{}</ins>", "gap": '<span class="quiet">{}</span>'}
_MOST_CELLS = 20_000
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(explanation: Explanation) -> bytes:
    style = (pkgutil.get_data(__package__, "page.css") or b"").decode()
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Tool surface review</title><style>{style}</style>",
        '<header><p class="quiet">Tool surface review</p>',
        f"<h1>{_title(explanation.columns)}</h1>",
        *(_surface(column) for column in explanation.columns if column.verdict.findings),
        "</header><main>",
        *(_changes(explanation) if explanation.changes else ()),
        *(_matrices(explanation) if explanation.columns else ()),
        "</main></html>",
    ]
    return utf8("\n".join(parts))


def _title(columns: list[Column]) -> str:
    if drifted := sum(bool(column.verdict.findings) for column in columns):
        return f"Surfaces to review: {drifted} of {len(columns)}"
    return "Every checked surface matches its lock" if columns else "No surface was checked"


def _changes(explanation: Explanation) -> Iterator[str]:
    yield '<section class="changes"><h2>What changed, riskiest first</h2>'
    if any(change.lacks_old for change, _ in explanation.changes):
        yield f'<p class="notice">{HOW_TO_GET_OLD_TEXT}</p>'
    yield from (_change(index, *pair) for index, pair in enumerate(explanation.changes))
    yield "</section>"


def _matrices(explanation: Explanation) -> Iterator[str]:
    anchors: dict[str, int] = {}  # Each tool's first change, which is its riskiest.
    for index, (change, _) in enumerate(explanation.changes):
        for name in change.names:
            anchors.setdefault(name, index)
    yield '<section class="matrix"><h2>Tools by surface</h2>'
    drifted = {each.manifest_name for each in explanation.columns if each.verdict.findings}
    columns = sorted(explanation.columns, key=lambda column: column.manifest_name not in drifted)
    for name, group in groupby(columns, lambda column: column.manifest_name):
        yield from _matrix(name, list(group), anchors)
    keys = (f'<span><b class="{state}">{sign}</b> {state}</span>' for state, sign in _SIGNS.items())
    yield f'<p class="legend">{" ".join(keys)}</p></section>'


def _text(text: str) -> str:
    return reveal(html.escape(text), lambda char: f"<mark>{html.escape(code_point(char))}</mark>")


def _surface(column: Column) -> str:
    verdict = column.verdict
    chips = (
        f'<span class="chip">{name} <b>{n}</b></span>' for name, n in verdict.categories.items()
    )
    notes = (f'<span class="quiet">{_text(note)}</span>' for note in verdict.notes)
    name = f'<span class="quiet">{_text(column.manifest_name)}::</span>{verdict.surface_id}'
    return f'<p class="surface"><code>{name}</code> {" ".join([*chips, *notes])}</p>'


def _change(index: int, change: Change, surfaces: list[str]) -> str:
    names = [f"<code>{_text(name)}</code>" for name in change.names]
    many = len(names) > 1
    noise = [edit for edit in change.edits if edit.is_noise]
    kind = "alarming" if change.is_alarming else change.risk
    subject = f"{len(names)} tools" if many else "".join(names)
    parts = [
        f'<article id="change-{index}" class="{kind}">',
        f"<h3>{subject} <span>{_text(change.headline)}</span></h3>",
        f'<p class="quiet">in {_text(", ".join(surfaces))}</p>',
        f'<p class="names">{" ".join(names)}</p>' if many else "",
        _edits([edit for edit in change.edits if not edit.is_noise]),
        f"<details><summary>{len(noise)} plain labels</summary>{_edits(noise)}</details>"
        * bool(noise),
        "</article>",
    ]
    return "".join(parts)


def _edits(edits: Sequence[Edit]) -> str:
    rows = []
    for edit in edits:
        tags = {} if edit.current else _TAGS
        text = "".join(tags.get(kind, "{}").format(_text(text)) for kind, text in edit.segments)
        rows.append(f"<dt>{_text(edit.path)}</dt><dd>{text}</dd>")
    return f"<dl>{''.join(rows)}</dl>" if rows else ""


def _matrix(name: str, columns: list[Column], anchors: dict[str, int]) -> Iterator[str]:
    tools = Counter[str]()
    for column in columns:
        tools.update({tool: state != "same" for tool, state in column.states.items()})
    caption, rows = _text(name), list(tools)
    if len(rows) * len(columns) > _MOST_CELLS:
        columns = [column for column in columns if column.verdict.findings]
        rows = [tool for tool in rows if tools[tool]][: _MOST_CELLS // max(len(columns), 1)]
        caption += f" (too large to show whole: {len(rows)} changed tools of {len(tools)})"
    upright = ' class="upright"' * (len(columns) > 3)
    yield f'<div class="scroll"><table{upright}><caption>{caption}</caption><thead><tr><td></td>'
    yield from (f'<th scope="col"><span>{each.verdict.surface_id}</span></th>' for each in columns)
    yield "</tr></thead><tbody>"
    for tool in sorted(rows, key=lambda tool: (tool not in anchors, anchors.get(tool, 0))):
        link = (
            f'<a href="#change-{anchors[tool]}">{{}}</a>'
            if tools[tool] and tool in anchors
            else "{}"
        )
        cells = (
            f'<td class="{state}" title="{state}">{_SIGNS[state]}</td>' if state else "<td></td>"
            for state in (column.states.get(tool) for column in columns)
        )
        yield f'<tr><th scope="row">{link.format(_text(tool))}</th>{"".join(cells)}</tr>'
    yield "</tbody></table></div>"
