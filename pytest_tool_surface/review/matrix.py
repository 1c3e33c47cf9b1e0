"""The page's tables of tools by surface, in which each cell links to its tool's entry."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from pytest_tool_surface.core.impact import IMPACTS
from pytest_tool_surface.review import markup
from pytest_tool_surface.review.model import Review, SurfaceReview

Target = tuple[str, str]  # The id of an entry, and the impact that colors the link to it.
# By a surface and its tool. With None for the tool, the surface's first entry.
Targets = Mapping[tuple[SurfaceReview, str | None], Target]

_SIGNS = {
    "fault": "!",
    "added": "+",
    "changed": "~",
    "removed": "-",
    "same": "&#183;",
    "not observed": "?",
}
_STYLES = ("problems", *IMPACTS)
_MOST_CELLS = 20_000


def render(review: Review, targets: Targets) -> Iterator[str]:
    groups = [list(group) for _, group in groupby(review.surfaces, lambda s: s.manifest)]
    groups.sort(key=lambda group: not any(surface.changes or surface.problems for surface in group))
    tables = ["".join(_table(group, targets)) for group in groups]
    if any(tables):
        keys = (f"<span><b>{sign}</b> {state}</span>" for state, sign in _SIGNS.items())
        yield '<aside class="matrix" id="tables"><h2>Tools by surface</h2>'
        yield from (f'<p class="legend">{" ".join(keys)}</p>', *tables, "</aside>")


def _states(surface: SurfaceReview) -> dict[str, str]:
    states = dict.fromkeys(surface.tools, "same")
    for change in surface.changes:
        if change.tool:
            states[change.tool] = "changed" if change.kind == "renamed" else change.kind
    return states | {problem.tool: "fault" for problem in surface.problems if problem.tool}


def _table(surfaces: Sequence[SurfaceReview], targets: Targets) -> Iterator[str]:
    states = {surface: _states(surface) for surface in surfaces}
    found: dict[str, list[Target]] = {}
    for surface, tools in states.items():
        for tool in tools:
            found.setdefault(tool, []).extend(filter(None, [targets.get((surface, tool))]))
    worst = {tool: min(own, key=_rank, default=None) for tool, own in found.items()}
    if not worst:
        return
    caption = markup.text(surfaces[0].manifest)
    rows = sorted(worst, key=lambda tool: _rank(worst[tool]))
    if len(rows) * len(surfaces) > _MOST_CELLS:
        surfaces = [surface for surface in surfaces if surface.status != "unchanged"]
        rows = [tool for tool in rows if worst[tool]][: _MOST_CELLS // max(len(surfaces), 1)]
        caption += f" (too large to show whole: {len(rows)} changed tools of {len(worst)})"
    yield '<table class="upright">' if len(surfaces) > 3 else "<table>"
    yield f"<caption>{caption}</caption><thead><tr><td></td>"
    for surface in surfaces:
        name = link(targets.get((surface, None)), surface.surface_id)
        if surface.status not in ("changed", "unchanged"):
            name += f"<small>{surface.status}</small>"
        yield f'<th scope="col"><span>{name}</span></th>'
    yield "</tr></thead><tbody>"
    for tool in rows:
        yield f'<tr><th scope="row">{link(worst[tool], markup.text(tool))}</th>'
        for surface in surfaces:
            state, target = states[surface].get(tool), targets.get((surface, tool))
            if not states[surface] and (surface.problems or surface.status == "not checked"):
                state, target = "not observed", targets.get((surface, None))
            style = target[1] if target else "quiet"
            sign = link(target, _SIGNS[state]) if state else ""
            yield f'<td class="{style}" title="{state}">{sign}</td>' if state else "<td></td>"
        yield "</tr>"
    yield "</tbody></table>"


def _rank(target: Target | None) -> int:
    return _STYLES.index(target[1]) if target else len(_STYLES)


def link(target: Target | None, content: str) -> str:
    return f'<a href="#{target[0]}">{content}</a>' if target else content
