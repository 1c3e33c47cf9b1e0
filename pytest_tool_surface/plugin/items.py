"""One surface as one test. The engine does the work, and an item turns its result into pytest's."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from pytest_tool_surface.core.compare.categories import EXPLAIN
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats.reports import Report, surface_row
from pytest_tool_surface.engine.results import Capture, Decision, Result
from pytest_tool_surface.engine.session import Session
from pytest_tool_surface.plugin.boundary import gc_paused, message_only, sanitized
from pytest_tool_surface.plugin.compat import is_marked_xfail
from pytest_tool_surface.plugin.run import RUN

if TYPE_CHECKING:
    from pytest_tool_surface.core.impact.assessor import Assessor

_ORDER = {"order-changed", "parameter-order-changed"}
_SET_HINT = "only an order changed; if a Python set decides it, use sorted() and approve again"
_ASSESSOR = pytest.StashKey["Assessor"]()


def assessor_of(config: pytest.Config) -> "Assessor":
    """A failure, an approval and a review may all ask about one change."""
    from pytest_tool_surface.core.impact.assessor import Assessor

    return config.stash.setdefault(_ASSESSOR, Assessor())


class _Outcome(NamedTuple):
    failure: SurfaceError | None = None
    excuse: str | None = None  # The reason, if the plan's xfail covers that failure.


class LockFileItem(pytest.Item):
    def __init__(self, *, manifest: Path, **node: Any) -> None:
        super().__init__(**node)
        self.manifest = manifest
        self.row: Report = {}
        self.add_marker("tool_surface")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"[surface] {self.path.name}::{self.name}"

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return message_only(excinfo, self.path)


class UnusableFileItem(LockFileItem):
    def __init__(self, *, error: SurfaceError, **node: Any) -> None:
        super().__init__(**node)
        self.error = error

    def runtest(self) -> None:
        raise SurfaceError(self.error.code, f"{self.error.code}: {self.error}")


class SurfaceItem(LockFileItem):
    @property
    def engine(self) -> Session:
        return self.config.stash[RUN].sessions[self.manifest]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.manifest, 0, f"[surface] {self.manifest.name}::{self.name}"

    @property
    def is_approved_now(self) -> bool:
        """Approval leaves an xfailed surface alone."""
        approving = self.engine.options.approving is not None
        return (
            approving
            and not self.engine.surfaces.planned(self.name).xfail
            and not is_marked_xfail(self)
        )

    def runtest(self) -> None:
        try:
            with nullcontext() if isinstance(self, pytest.Function) else gc_paused():
                outcome = sanitized(self._run)
        except SurfaceError as error:
            self.row = {"outcome": "error", "error": error.code}
            outcome = _Outcome(SurfaceError(error.code, f"{error.code}: {error}"))
        if outcome.excuse is not None:
            pytest.xfail(outcome.excuse)  # It returns under --runxfail.
        if outcome.failure is not None:
            raise outcome.failure

    def check(self) -> tuple[Result, Capture | None]:
        """The result, and the second capture if approval wants one."""
        return self.engine.check(self.name, self.engine.observe(self.name)), None

    def _run(self) -> _Outcome:
        run, (result, second) = self.config.stash[RUN], self.check()
        for capture in filter(None, (result.capture, second)):
            run.keep_output(self, capture.error.output if capture.error else "")
        decision = run.approve(self.engine, result, second) if self.is_approved_now else None
        run.publish(result, decision)
        return self._checked(result) if decision is None else self._decided(decision)

    def _checked(self, result: Result) -> _Outcome:
        self.row, ruling = surface_row(result.verdict), result.xfail
        remark = ruling.why if ruling and not ruling.excused else None
        if self.engine.options.approving and result.verdict.findings:
            remark = remark or "not approved, because it has an xfail"
        excuse = ruling.why if ruling and ruling.excused else None
        is_drift = result.verdict.outcome == "drift" and excuse is None
        impacts = self._impacts(result) if is_drift else []
        return _Outcome(self._failure(result.verdict, remark, impacts), excuse)

    def _impacts(self, result: Result) -> list[str]:
        """Lines that hold no tool text, or none if the old text is not at hand."""
        from pytest_tool_surface.core.impact.change import count_impacts  # Only drift pays for it.

        diff, source = result.diff, result.planned.source
        changes = assessor_of(self.config).changes(diff) if diff.old and diff.new else []
        if not changes or any(change.lacks_text for change in changes):
            return []
        counts = count_impacts(impact for change in changes for impact in change.impacts)
        lines = ["impact: " + ", ".join(f"{impact} {count}" for impact, count in counts.items())]
        is_order = all(
            c.normalized_by == ("sortLists",) or _ORDER.issuperset(c.categories) for c in changes
        )
        return [*lines, _SET_HINT] if is_order and source and source.live else lines

    def _decided(self, decision: Decision) -> _Outcome:
        self.row = surface_row(decision.verdict)
        if decision.refusal and not decision.verdict.findings:
            return _Outcome(SurfaceError("NOT_APPROVED", f"not approved: {decision.refusal}"))
        if decision.refusal:
            return _Outcome(self._failure(decision.verdict, f"not approved: {decision.refusal}"))
        if decision.verdict.findings:
            self.row["outcome"] = "approved"
        return _Outcome()

    def _failure(
        self, verdict: Verdict, remark: str | None, impacts: Sequence[str] = ()
    ) -> SurfaceError | None:
        """`remark` is from an xfail or an approval, either of which rules out simply approving."""
        if not verdict.findings:
            return None if remark is None else SurfaceError("XPASS", f"[XPASS(strict)] {remark}")
        step = verdict.next_step(for_agent=self.config.stash[RUN].for_agent)
        if remark and verdict.outcome == "drift" and not self.config.stash[RUN].for_agent:
            step = f"{EXPLAIN} shows the drift"
        return verdict.failure(*impacts, *filter(None, [remark]), f"next: {step}")
