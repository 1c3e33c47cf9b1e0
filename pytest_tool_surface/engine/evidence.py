"""Saying how old the stored evidence is that a run's verdicts rest on."""

from collections.abc import Iterable, Mapping
from typing import Any

from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.times import parse_time, utc_date
from pytest_tool_surface.system import clock

_UNITS = (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))
_CLOCK_TOLERANCE_MS = 3_600_000  # An evaluation time that is further from now was not the clock's.


def describe_evidence(rows: Iterable[Mapping[str, Any]], by_clock_option: str) -> list[str]:
    """`rows` are those of a report. This goes to the terminal only, since it depends on today."""
    now, times, stated, undated = clock.now(), [], [], 0
    for row in rows:
        if (recorded := parse_time(row.get("recordedAt"))) is not None:
            times.append(recorded)
        elif row.get("observationHash") and row.get("source") is None:
            undated += 1
        judged = parse_time(row.get("evaluationTime"))
        if (
            judged is not None
            and row.get("source") is None
            and abs(now - judged) > _CLOCK_TOLERANCE_MS
        ):
            stated.append(judged)
    lines = []
    if times:
        age = (
            "is dated in the future"
            if min(times) > now
            else f"is {_duration(now - min(times))} old"
        )
        which = "it" if len(times) == 1 else "the oldest"
        decided = plural(len(times), "surface")
        lines.append(f"stored evidence decided {decided}; {which} {age} ({utc_date(min(times))})")
    if undated:
        lines.append(f"stored evidence of unknown age decided {plural(undated, 'surface')}")
    if stated:
        lines.append(
            f"freshness was judged at the lock file's own time ({utc_date(min(stated))}); "
            f"{by_clock_option} judges it by the clock"
        )
    return lines


def _duration(milliseconds: int) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if milliseconds >= size), _UNITS[-1])
    return plural(milliseconds // size, unit)
