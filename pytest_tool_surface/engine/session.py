"""One run over one lock file: observe, check, approve and commit."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.diff import Diff, compare
from pytest_tool_surface.core.compare.judge import CheckOptions, judge, unobserved
from pytest_tool_surface.core.compare.verdict import Verdict, evaluate_xfail
from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.disclosure import (
    TextPool,
    secret_texts,
    with_text,
    without_secrets,
)
from pytest_tool_surface.core.surface.normalize import replace_all
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.times import utc_date
from pytest_tool_surface.engine.discovery import LogCache
from pytest_tool_surface.engine.observe import as_one, observe, run_user_code
from pytest_tool_surface.engine.results import Capture, Commit, Decision, Result
from pytest_tool_surface.engine.selection import Selection, matching_tools
from pytest_tool_surface.engine.surface_set import SurfaceSet, conflict_error, load_surface_set
from pytest_tool_surface.engine.texts import private_text
from pytest_tool_surface.sources.context import Context, Fixtures
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.system import clock

if TYPE_CHECKING:
    from pytest_tool_surface.engine.approval import Approval

_WIDER_CLIENT = (
    "the lock may be from a client that saw less: it now also lists the newest protocol, declares "
    "URL elicitation, tasks and apps, and waits for late tools"
)
_HOST_JOBS = 16  # A host starts all its servers together.


@dataclass(frozen=True)
class SessionOptions:
    revision: str | None = field(default=None, repr=False)
    by_clock: bool = False  # Judge freshness by the clock, even if the lock file states a time.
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
        if surfaces.has_conflicts and not (self.options.reviewing or self.options.approving):
            raise conflict_error(surfaces.path, can_be_read=True)
        self._approval: Approval | None = None
        if self.options.approving:
            from pytest_tool_surface.engine import approval  # A plain check has no use for it.

            self._approval = approval.Approval(surfaces, self.options.approving)
        self._supersets = {
            (entry.rules or {}).get("subsetOf") for entry in surfaces.plan.surfaces.values()
        }
        # A fixture runs once in a test, so only the plugin can run one under other variables.
        self.observe_sibling: Callable[[str], Capture] | None = None
        self.on_idle: Callable[[], None] = lambda: None  # A capture has begun to wait.
        self._observed_names: dict[str, set[str]] = {}
        self._failed: dict[str, Verdict] = {}

    @classmethod
    def load(
        cls, path: Path, options: SessionOptions | None = None, logs: LogCache | None = None
    ) -> "Session":
        """`path` is the lock file's or the plan's. Raises `InvalidInputError`."""
        return cls(load_surface_set(path, logs), options)

    @property
    def jobs(self) -> int:
        plan = self.surfaces.plan
        return plan.jobs or (_HOST_JOBS if plan.mcp_config else 1)

    @property
    def overlaps_waits(self) -> bool:
        """Whether a server may start while others only wait for late tools."""
        sources = (entry.source for entry in self.surfaces.plan.surfaces.values() if entry.source)
        kinds = {source.kind for source in sources if source.type.runs_program}
        return self.surfaces.plan.jobs != 1 and kinds <= {"mcp"}

    def observe(self, surface_id: str, fixtures: Fixtures | None = None) -> Capture:
        """A source that fails never falls back to a stored observation."""
        lock = self.surfaces.lock_file.locks.get(surface_id)
        is_review = self.options.reviewing or self._approval is not None
        if not (lock or is_review) and surface_id in self.surfaces.discovered.servers:
            return Capture(started=False)
        context = self._context(surface_id, fixtures)
        if lock is None or is_review:
            return self._capture(
                surface_id, replace(context, wait_for_changes=True, is_review=True)
            )
        return self._capture(
            surface_id,
            replace(
                context, wait_for_changes=lock.late_tools, checked_protocol=lock.checked_protocol
            ),
        )

    def observe_again(
        self, surface_id: str, first: Capture, fixtures: Fixtures | None = None
    ) -> Capture | None:
        """The second capture that approval wants of a live source, made as a check would be."""
        source = self.surfaces.planned(surface_id).source
        if not (source and source.live and first.observation):
            return None
        context = replace(
            self._context(surface_id, fixtures),
            wait_for_changes=first.observation.arrived_late,
            checked_protocol=first.observation.checked_protocol,
        )
        return self._capture(surface_id, context)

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
        verdict, diff = self._judge(surface_id, capture, options, fixtures)
        verdict, ruling = self._with_earlier_attempt(verdict), None
        if diff.old and diff.new and (note := self._staleness(surface_id)):
            verdict = verdict.plus([Finding("approved-text-stale")], note)
        if _may_predate_client(diff, self.surfaces.planned(surface_id)):
            verdict = verdict.plus([], _WIDER_CLIENT)
        # This comes before private text is read, so that it is the same on every machine.
        if xfail := self.surfaces.planned(surface_id).xfail:
            named = matching_tools(xfail.tools or (), diff)
            ruling = evaluate_xfail(xfail, verdict, utc_date(options.now), named)
        if verdict.findings:
            diff = self._with_text(diff, verdict, capture.observation)
        result = Result(self.surfaces, capture, options, verdict, diff, ruling)
        if self._approval:
            self._approval.keep_text(result)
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

    def _staleness(self, surface_id: str) -> str | None:
        """Why the committed text cannot be relied on. An approval rewrites it, and so is exempt."""
        if self._approval:
            return None
        if self.surfaces.has_conflicts:
            return "the lock file has merge conflict markers, and this is the drift from your side"
        if surface_id in self.surfaces.stale_files:
            return "the approved text is missing, or is not the text of this lock"
        return None

    def _with_text(self, diff: Diff, verdict: Verdict, observation: Observation | None) -> Diff:
        """The same comparison, with the old text that this machine has, and with no credential."""
        old, new = diff.old, diff.new
        if new and observation:
            # Credentials were sought before `normalize`, which may have masked or renamed them.
            found, options = verdict.name_hashes("secret-material"), (old or new).policy.normalize
            names = [tool["name"] for tool in observation.tools] if found else []
            masked = {
                replace_all(n, options) or n: n for n in names if new.digests.name(n) in found
            }
            keys = secret_texts(observation.texts, new.policy.allow_examples, new.digests)
            masked |= {f"<{key}>": key for key in keys}
            new = without_secrets(new, {new.digests.name(now): was for now, was in masked.items()})
        if old:
            saved = private_text(self.surfaces.path, verdict.surface_id, old)
            old = with_text(old, chain([TextPool([new] if new else [])], saved))
        return compare(old, new, diff.extent)

    def _context(self, surface_id: str, fixtures: Fixtures | None) -> Context:
        allow_empty = self.surfaces.planned(surface_id).allow_empty
        return Context(
            self.surfaces.path.parent, fixtures, allow_empty=allow_empty, on_idle=self.on_idle
        )

    def _capture(self, surface_id: str, context: Context) -> Capture:
        lock = self.surfaces.lock_file.locks.get(surface_id)
        try:
            return Capture(as_one(self._observe(surface_id, context), lock))
        except SourceError as error:
            return Capture(error=error)

    def _observe(self, surface_id: str, context: Context) -> Sequence[Observation]:
        surfaces, planned = self.surfaces, self.surfaces.planned(surface_id)
        lock_file, found = surfaces.lock_file, surfaces.discovered
        if planned.source is None:
            if surface_id in lock_file.invalid:
                raise SourceError(lock_file.invalid[surface_id], category="invalid-observation")
            # A recording says what a live source showed once, which is no check of it now.
            return [
                replace(seen, source=None) if _is_live(seen) else seen
                for seen in lock_file.observations.get(surface_id, ())
            ]
        if not surfaces.is_discovered(surface_id):
            if surface_id in found.logged or surface_id in found.servers:
                raise SourceError("discover finds a surface with this id too; rename the plan's")
        elif found.error:
            raise SourceError(found.error)
        elif surface_id not in found.servers:
            return found.logged.get(surface_id, ())
        source = planned.source
        if source.live:
            return run_user_code("the source", lambda: observe(source, context))
        return observe(source, context)

    def _judge(
        self, surface_id: str, capture: Capture, options: CheckOptions, fixtures: Fixtures | None
    ) -> tuple[Verdict, Diff]:
        lock_file = self._approval.lock_file if self._approval else self.surfaces.lock_file
        planned = self.surfaces.planned(surface_id)
        if surface_id in self._supersets:
            self._observed_names[surface_id] = _names(capture)
        if capture.error or not capture.started:
            cause = "unexpected-surface", "nobody has approved this server, so it was not started"
            if capture.error:
                cause = capture.error.code, capture.error.message
            verdict = unobserved(lock_file, surface_id, planned, options, *cause)
            return verdict, Diff(lock_file.locks.get(surface_id), None)

        def sibling_names(sibling: str) -> set[str]:
            if sibling not in self._observed_names:
                source = self.surfaces.planned(sibling).source
                if not (source and source.variables and source.kind == "fixture"):
                    seen = self.observe(sibling, fixtures)
                else:
                    seen = (self.observe_sibling or self.observe)(sibling)
                self._observed_names[sibling] = _names(seen)
            return self._observed_names[sibling]

        return judge(lock_file, surface_id, planned, capture.observation, options, sibling_names)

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


def _may_predate_client(diff: Diff, planned: SurfacePlan) -> bool:
    """A lock of one list names its protocol, unless the plan pins one or the lock is old."""
    old, source = diff.old, planned.source
    if not (old and diff.new and diff.differences and source and source.kind == "mcp"):
        return False
    return not (old.checked_protocol or old.lists[1:] or "protocol" in source.options)


def _is_live(observation: Observation) -> bool:
    source_type = SOURCE_TYPES.get((observation.source or {}).get("kind", ""))
    return source_type is not None and source_type.live


def _names(capture: Capture) -> set[str]:
    tools = capture.observation.latest.tools if capture.observation else ()
    return {tool["name"] for tool in tools}
