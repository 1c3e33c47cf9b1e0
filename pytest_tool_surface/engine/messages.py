"""The hash-only text of a failure."""

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import DriftError, SurfaceError
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.surface.digests import short

_SHOWN_DIGESTS = 4


def describe(verdict: Verdict) -> list[str]:
    """The categories come first, because JUnit and pytest's summary shorten a message."""
    if not verdict.findings:
        return ["surface conformant"]
    lines = [f"surface {verdict.outcome}: {categories.listing(verdict.categories)}", *verdict.notes]
    sides = [
        f"{side} {short(digest)} ({plural(count, 'tool')})"
        for side, digest, count in (
            ("lock", verdict.lock_hash, verdict.expected_count),
            ("observed", verdict.observation_hash, verdict.observed_count),
        )
        if digest and count is not None
    ]
    lines += [", ".join(sides)] if sides else []
    for category in verdict.categories:
        if hashes := verdict.name_hashes(category):
            more = " ..." if len(hashes) > _SHOWN_DIGESTS else ""
            lines.append(f"{category}: {' '.join(map(short, hashes[:_SHOWN_DIGESTS]))}{more}")
    return lines


def next_step(verdict: Verdict, *, for_agent: bool = False) -> str:
    """The step for the worst category. An agent is never pointed to approval or to tool text."""
    if for_agent:
        return "undo the change to the tools, or tell the user that it needs their review"
    steps = (
        each.next_step for each in reversed(categories.TABLE) if each.name in verdict.categories
    )
    return next(
        filter(None, steps), f"{categories.EXPLAIN} to review, then --surface-approve to accept"
    )


def failure(verdict: Verdict, *more_lines: str) -> SurfaceError:
    kind = DriftError if verdict.outcome == "drift" else SurfaceError
    return kind(verdict.outcome.upper(), "\n  ".join([*describe(verdict), *more_lines]))
