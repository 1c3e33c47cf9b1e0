"""Deciding whether a plan's xfail excuses a verdict."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.plan import Xfail


class Ruling(NamedTuple):
    excused: bool
    why: str


def evaluate_xfail(
    xfail: Xfail, verdict: Verdict, today: date, named: Collection[str] = ()
) -> Ruling:
    """An xfail is strict: whatever it does not excuse fails, a conformant surface included.

    `named` is the name hashes of the tools that the xfail's `tools` match.
    """
    if not verdict.findings:
        return Ruling(False, "the surface conforms, so remove its xfail from the plan")
    if xfail.until is not None and today > xfail.until:
        return Ruling(False, f"its xfail ended on {xfail.until}; remove it or move the date")
    if rest := [name for name in verdict.categories if name not in xfail.categories]:
        return Ruling(False, f"its xfail does not excuse {', '.join(rest)}")
    if xfail.tools is not None and (
        others := set(verdict.name_hashes(*verdict.categories)) - set(named)
    ):
        return Ruling(
            False, f"its xfail's tools do not name {len(others)} of the tools that drifted"
        )
    return Ruling(True, xfail.reason + (f" (until {xfail.until})" if xfail.until else ""))
