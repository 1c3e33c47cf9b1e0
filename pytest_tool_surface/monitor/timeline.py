"""A replayed session in the terminal."""

import json
from bisect import bisect_left

from pytest_tool_surface.monitor.interventions import LEVELS
from pytest_tool_surface.monitor.replay import Summary, worst
from pytest_tool_surface.monitor.scoring import BANDS
from pytest_tool_surface.monitor.settings import Settings

_LABEL = 15
_LETTERS = {"unknown": ".", "spec": "s", "mixed": "m", "react": "R"}
_LISTED = 10


def describe(summary: Summary, settings: Settings, columns: int, *, plain: bool) -> str:
    """`plain` keeps to ASCII."""
    last, reading = summary.last, summary.last.reading
    dropped = f", {summary.dropped:,} dropped for a stale sequence" if summary.dropped else ""
    ratio = "no ratio" if reading.ratio is None else f"ratio {reading.ratio:.2f}"
    # With interventions off the phase never moves, and "healthy" would read as a verdict.
    phase = f", phase {last.phase}" if settings["intervention"]["enabled"] else ""
    ending = f"{reading.band}, {ratio}{phase}"
    if reading.mean is None:
        needed = settings["threshold"]["baseline_min_samples"]
        ending += f" ({reading.samples} of the {needed} blocks that a band needs)"
    rows = [
        ("blocks", f"{summary.blocks:,}{dropped}"),
        ("markers", f"{summary.positive:,} positive, {summary.negative:,} negative"),
        ("bands", ", ".join(f"{band} {summary.bands[band]:,}" for band in (*BANDS, "unknown"))),
        ("at the end", ending),
        *_interventions(summary, settings),
        *_timeline(summary, max(20, columns - _LABEL - 3), "_.,-=+*#" if plain else "▁▂▃▄▅▆▇█"),
    ]
    # Quoted, because an id is somebody's text and may hold a terminal's escape sequences.
    name = json.dumps(last.session, ensure_ascii=plain or not last.session.isprintable())
    lines = [f"  {label:<{_LABEL}}{text}".rstrip() for label, text in rows]
    return "\n".join([f"session {name}", *lines])


def _interventions(summary: Summary, settings: Settings) -> list[tuple[str, str]]:
    if not settings["intervention"]["enabled"]:
        return [("interventions", "off (--interventions shows what would have been sent)")]
    rows = [("interventions", ", ".join(f"{level} {summary.levels[level]}" for level in LEVELS))]
    for sent in summary.interventions[:_LISTED]:
        rows.append(("", f"{sent['level']} at block {sent['sequence']} ({sent['reason']})"))
    if (more := summary.levels.total() - _LISTED) > 0:
        rows.append(("", f"and {more:,} more; --json has them all"))
    return rows


def _timeline(summary: Summary, width: int, bars: str) -> list[tuple[str, str]]:
    group = -(-len(summary.points) // width)
    groups = [summary.points[at : at + group] for at in range(0, len(summary.points), group)]
    shown = [worst(points) for points in groups]
    curve = [" " if p.ratio is None else bars[round(p.ratio * (len(bars) - 1))] for p in shown]
    rows = [("ratio 0 to 1", "".join(curve)), ("band", "".join(_LETTERS[p.band] for p in shown))]
    if summary.interventions:
        marks, ends = [" "] * len(shown), [points[-1].sequence for points in groups]
        for sent in summary.interventions:
            column = min(bisect_left(ends, sent["sequence"]), len(marks) - 1)
            marks[column] = max(marks[column], sent["level"][1])
        rows.append(("level sent", "".join(marks)))
    blocks = group * summary.stride
    scale = "one block" if blocks == 1 else f"the worst of {blocks:,} blocks"
    return [*rows, ("", f"s spec, m mixed, R react, . unknown; a column is {scale}")]
