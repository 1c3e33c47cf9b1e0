"""From all of a surface's log segments to the one observation that is compared with its lock."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise

from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation, join_instructions


def since_approval(segments: Sequence[Observation], lock: Surface | None) -> Observation:
    """The newest segment, with every other that has a request after the approved one.

    `segments` is oldest first. Approval locks the newest, which settles all that came before it.
    """
    newest = segments[-1]
    last_request = max(segment.recorded_at or 0 for segment in segments)
    newest = replace(newest, seen_through=max(last_request, newest.began_at or 0))
    if lock is None or lock.began_at is None:
        return newest
    since = lock.began_at if lock.seen_through is None else lock.seen_through + 1
    older = [
        segment
        for segment in segments[:-1]
        if segment.began_at is not None and max(segment.began_at, segment.recorded_at or 0) >= since
    ]
    return _combined([*older, newest], lock.dimensions) if older else newest


def _combined(parts: Sequence[Observation], approved: Dimensions) -> Observation:
    """It differs from the lock in every way in which one of the parts does."""
    newest, distinct = parts[-1], list({id(part.tools): part.tools for part in parts}.values())
    bounds = pairwise(accumulate(map(len, distinct), initial=0))
    texts = {part.instructions for part in parts}
    if len(texts) > 1:  # Joining leaves out a missing text, which is a difference too.
        texts = {text or "(no instructions)" for text in texts}
    dimensions = (
        next((value for value in reversed(values) if value != locked), locked)
        for locked, *values in zip(
            approved, *(p.dimensions or approved for p in parts), strict=True
        )
    )
    current = {tool["name"] for tool in newest.tools} - set(newest.transient_tools)
    tools = tuple(chain(*distinct))
    return replace(
        newest,
        tools=tools,
        toolsets=tuple(tuple(range(*bound)) for bound in bounds),
        instructions=join_instructions(texts),
        dimensions=Dimensions(*dimensions) if newest.dimensions else None,
        unstable=any(part.unstable for part in parts),
        transient_tools=tuple({tool["name"]: 0 for tool in tools if tool["name"] not in current}),
        parts=tuple(parts),
    )
