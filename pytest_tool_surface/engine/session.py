"""One run over one manifest: observe, check, approve and commit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.judge import Judgement, judge, unobserved
from pytest_tool_surface.core.compare.verdict import CheckOptions, Verdict
from pytest_tool_surface.core.compare.xfail import evaluate_xfail
from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.times import utc_date
from pytest_tool_surface.engine import clock
from pytest_tool_surface.engine.discovery import LogCache
from pytest_tool_surface.engine.observe import observe, run_user_code
from pytest_tool_surface.engine.results import Capture, Commit, Decision, Result
from pytest_tool_surface.engine.selection import Selection, matching_tools
from pytest_tool_surface.engine.surface_set import SurfaceSet, load_surface_set
from pytest_tool_surface.engine.texts import Texts
from pytest_tool_surface.sources.context import Context, Fixtures

if TYPE_CHECKING:
    from pytest_tool_surface.engine.approval import Approval

_HOST_JOBS = 16  # A host starts all its servers together.


@dataclass(frozen=True)
class SessionOptions:
    revision: str | None = field(default=None, repr=False)
    by_clock: bool = False  # Judge even a version 1 manifest's freshness by the clock.
    reviewing: bool = False  # Someone asked to read or approve, so unapproved servers may start.
    approving: Selection | None = None
    recording: bool = False

    @property
    def handles_text(self) -> bool:
        return self.reviewing or self.recording or self.approving is not None


class Session:
    """`observe` changes nothing, so it may run in several threads. The other steps may not."""

    def __init__(self, surfaces: SurfaceSet, options: SessionOptions | None = None) -> None:
        self.surfaces, self.options = surfaces, options or SessionOptions()
        self.texts = Texts(surfaces.path, surfaces.plan.approved_text)
        self._approval: Approval | None = None
        if self.options.approving:
            from pytest_tool_surface.engine import approval  # A plain check has no use for it.

            self._approval = approval.Approval(surfaces, self.texts, self.options.approving)
        self._supersets = {
            (each.rules or {}).get("subsetOf") for each in surfaces.plan.surfaces.values()
        }
        self._observed_names: dict[str, set[str]] = {}
        self._failed: dict[str, Verdict] = {}

    @classmethod
    def load(
        cls, path: Path, options: SessionOptions | None = None, logs: LogCache | None = None
    ) -> "Session":
        """`path` is the manifest's or the plan's. Raises `InvalidInputError`."""
        return cls(load_surface_set(path, logs), options)

    @property
    def jobs(self) -> int:
        plan = self.surfaces.plan
        return plan.jobs or (_HOST_JOBS if plan.mcp_config else 1)

    def observe(self, surface_id: str, fixtures: Fixtures | None = None) -> Capture:
        """A source that fails never falls back to a stored observation."""
        lock = self.surfaces.manifest.locks.get(surface_id)
        may_start = lock is not None or self.options.reviewing or self._approval is not None
        if not may_start and surface_id in self.surfaces.discovered.servers:
            return Capture(started=False)
        wait = lock is None or lock.late_tools or self._approval is not None
        return self._capture(surface_id, fixtures, wait)

    def observe_again(
        self, surface_id: str, first: Capture, fixtures: Fixtures | None = None
    ) -> Capture | None:
        """The second capture that approval wants of a live source, made as a check would be."""
        source = self.surfaces.planned(surface_id).source
        if not (source and source.live and first.observations):
            return None
        return self._capture(surface_id, fixtures, first.observations[-1].arrived_late)

    def check(self, surface_id: str, capture: Capture, fixtures: Fixtures | None = None) -> Result:
        """`fixtures` are used only if a `subsetOf` rule has to observe the sibling."""
        if self._approval:
            self._approval.withdraw(surface_id)
        # The time is taken after observing, or a log written meanwhile would be from the future.
        options = CheckOptions(
            clock.now(),
            self.options.revision,
            self.options.by_clock,
            trust_lock=not self.options.handles_text,
        )
        judgement = self._judge(surface_id, capture, options, fixtures)
        verdict = self._with_earlier_attempt(judgement.verdict)
        result = Result(
            self.surfaces, capture, options, verdict, judgement.policy, judgement.comparisons
        )
        if self._has_stale_text(result):
            note = "the approved text is missing, or is not the text of this lock"
            verdict = verdict.plus([Finding("approved-text-stale")], note)
            result = replace(result, verdict=verdict)
        if xfail := result.planned.xfail:
            text = self.texts.committed(surface_id) if xfail.tools else None
            named = matching_tools(xfail.tools or (), result, [text] if text else [])
            return replace(
                result, xfail=evaluate_xfail(xfail, verdict, utc_date(options.now), named)
            )
        return result

    def approve(
        self, result: Result, second: Capture | None = None, tools: Collection[str] | None = None
    ) -> Decision:
        """Nothing is written until `commit`. `tools` limits it to those name hashes."""
        assert self._approval, "the session's options must have a selection to approve"
        decision = self._approval.decide(result, second, tools)
        if "unstable-observation" in decision.verdict.categories:
            self._failed[result.surface_id] = decision.verdict
        return decision

    def withdraw(self, surface_id: str) -> None:
        if self._approval:
            self._approval.withdraw(surface_id)

    def commit(self) -> Commit:
        """Raises `SurfaceError` if the lock file could not be written."""
        assert self._approval, "the session's options must have a selection to approve"
        return self._approval.commit()

    def _has_stale_text(self, result: Result) -> bool:
        if not (result.lock and result.comparisons and self.texts.is_committed):
            return False
        verdict = result.verdict
        identical = (
            result.comparisons[-1].normalized
            if verdict.observation_hash == verdict.lock_hash
            else None
        )
        if self.texts.is_current(result.surface_id, result.lock, identical):
            return False
        # Approval leaves the lock of a surface with an xfail alone, but not its stale text.
        return not (self._approval and result.planned.xfail and self._approval.repair_text(result))

    def _capture(self, surface_id: str, fixtures: Fixtures | None, wait: bool) -> Capture:
        try:
            return Capture(tuple(self._observe(surface_id, fixtures, wait)))
        except SourceError as error:
            return Capture(error=error)

    def _observe(
        self, surface_id: str, fixtures: Fixtures | None, wait: bool
    ) -> Sequence[Observation]:
        surfaces, planned = self.surfaces, self.surfaces.planned(surface_id)
        manifest, found = surfaces.manifest, surfaces.discovered
        if planned.source is None:
            if surface_id in manifest.invalid:
                raise SourceError(manifest.invalid[surface_id], category="invalid-observation")
            return manifest.observations.get(surface_id, ())
        if not surfaces.is_discovered(surface_id):
            if surface_id in found.logged or surface_id in found.servers:
                raise SourceError("discover finds a surface with this id too; rename the plan's")
        elif found.error:
            raise SourceError(found.error)
        elif surface_id not in found.servers:
            return found.logged.get(surface_id, ())
        source, context = (
            planned.source,
            Context(surfaces.path.parent, fixtures, wait, planned.allow_empty),
        )
        if source.live:
            return run_user_code("the source", lambda: observe(source, context))
        return observe(source, context)

    def _judge(
        self, surface_id: str, capture: Capture, options: CheckOptions, fixtures: Fixtures | None
    ) -> Judgement:
        manifest = self._approval.manifest if self._approval else self.surfaces.manifest
        planned = self.surfaces.planned(surface_id)
        if surface_id in self._supersets:
            self._observed_names[surface_id] = _names(capture)
        if capture.error:
            return unobserved(
                manifest, surface_id, planned, options, capture.error.code, capture.error.message
            )
        if not capture.started:
            note = "nobody has approved this server, so it was not started"
            return unobserved(manifest, surface_id, planned, options, "unexpected-surface", note)

        def sibling_names(sibling: str) -> set[str]:
            if sibling not in self._observed_names:
                # A fixture runs once in a test, so it cannot be run again under other variables.
                source = self.surfaces.planned(sibling).source
                usable = None if source and source.variables else fixtures
                self._observed_names[sibling] = _names(self.observe(sibling, usable))
            return self._observed_names[sibling]

        return judge(manifest, surface_id, planned, capture.observations, options, sibling_names)

    def _with_earlier_attempt(self, verdict: Verdict) -> Verdict:
        """A rerun must not erase drift that was seen. Only a failed source may be retried."""
        earlier = self._failed.get(verdict.surface_id)
        if earlier and (earlier.observation_hash, earlier.findings) != (
            verdict.observation_hash,
            verdict.findings,
        ):
            note = "an earlier attempt in this run failed, and showed other tools"
            return verdict.plus([Finding("unstable-observation")], note)
        if verdict.findings and "source-failed" not in verdict.categories:
            self._failed[verdict.surface_id] = verdict
        return verdict


def _names(capture: Capture) -> set[str]:
    return {tool["name"] for each in capture.observations[-1:] for tool in each.tools}
