"""A lock and fresh observations as one recording, on which `verify` reaches pytest's verdict."""

from collections.abc import Callable
from dataclasses import replace

from pytest_tool_surface.core.canonical import readable
from pytest_tool_surface.core.compare.diff import Diff, compare
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.lock_writer import Members, observation_entry, salted_document
from pytest_tool_surface.core.plan import planned_dimensions
from pytest_tool_surface.engine.parallel import capture_together
from pytest_tool_surface.engine.results import Result
from pytest_tool_surface.engine.session import Session

# What must not be stored, and what `verify` could no longer see without the plan.
_UNRECORDABLE = {
    "secret-material": "remove the credential",
    "unstable-observation": "one tool was seen with two definitions",
    "policy-changed": "approve the plan's policy and rules first",
    "revision-mismatch": "its stored observation is of another revision",
}


def record(session: Session, revision: str | None, progress: Callable[[str], None]) -> bytes:
    """Raises `SurfaceError` unless every surface could be observed."""
    surfaces, entries, locks = session.surfaces, [], dict(session.surfaces.lock_file.locks)
    captures = capture_together(
        session,
        surfaces.surface_ids,
        progress=lambda done, total: progress(f"observed {done} of {total} surfaces"),
    )
    for surface_id, (capture, _) in captures.items():
        result = session.check(surface_id, capture)
        entries += _entries(result, revision)
        if result.lock and result.diff.new:  # A lock that holds no rules takes the plan's along.
            locks[surface_id] = replace(result.lock, policy=result.diff.new.policy)
    data = readable(salted_document(surfaces.lock_file, surfaces.new_digests, locks, entries))
    read_lock_file(data, strict=True)
    return data


def _entries(result: Result, revision: str | None) -> list[Members]:
    surface_id, planned = result.surface_id, result.planned
    if error := result.capture.error:
        raise _refusal(surface_id, error.code, error.message)
    if not result.capture.started:
        raise _refusal(surface_id, "unexpected-surface", "approve this server first")
    for category in filter(_UNRECORDABLE.__contains__, result.verdict.categories):
        raise _refusal(surface_id, category, _UNRECORDABLE[category])
    if _depends_on_agents(result.diff):
        advice = "a recording cannot show which agent has which list; undo or approve that drift"
        raise _refusal(surface_id, "toolset-changed", advice)
    entries, whole = [], result.capture.observation
    for observation in (whole.parts or [whole]) if whole else ():
        dimensions = planned_dimensions(observation, planned)
        if planned.source:
            observation = replace(observation, source=planned.source.policy)
        if planned.source and planned.source.live:
            observation = replace(observation, revision=revision, recorded_at=result.options.now)
        entries.append(observation_entry(surface_id, observation, dimensions))
    if any(
        entry[key] != value for entry in entries[-1:] for key, value in planned.dimensions.items()
    ):
        raise _refusal(
            surface_id,
            "source-failed",
            "the plan states other dimensions than the evidence; correct the plan",
        )
    return entries


def _depends_on_agents(diff: Diff) -> bool:
    """Whether some of the drift is seen only by telling agents apart, which takes their prompts."""
    if not (diff.findings and diff.new and diff.new.agents):
        return False
    return not diff.findings <= compare(diff.old, replace(diff.new, agents=())).findings


def _refusal(surface_id: str, category: str, advice: str) -> SurfaceError:
    return SurfaceError(category, f"{surface_id}: {category}: {advice}")
