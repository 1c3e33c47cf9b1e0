"""The approval options, and writing the lock files when the run ends."""

from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_tool_surface.core.compare.categories import APPROVABLE, listing
from pytest_tool_surface.core.compare.diff import Diff
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats.validation import suggest
from pytest_tool_surface.engine.results import Decision, Result
from pytest_tool_surface.engine.selection import Selection, matching_tools
from pytest_tool_surface.plugin.boundary import sanitized
from pytest_tool_surface.plugin.items import SurfaceItem
from pytest_tool_surface.plugin.reporter import REPORTER
from pytest_tool_surface.plugin.run import Run


def read_selection(config: pytest.Config) -> Selection | None:
    only, tools = config.getoption("surface_approve_only"), config.getoption("surface_approve_tool")
    approving = config.getoption("surface_approve") or only is not None or tools is not None
    if config.getoption("surface_review") and approving:
        raise pytest.UsageError("--surface-review asks what to approve; remove the other options")
    if not approving:
        return Selection() if config.getoption("surface_review") else None
    from pytest_tool_surface.core.impact import IMPACTS  # A plain run does not need it.

    names = None if only is None else frozenset(name.strip() for name in only.split(","))
    for name in sorted((names or frozenset()) - {*IMPACTS, *APPROVABLE}):
        hint = suggest(name, [*IMPACTS, *APPROVABLE])
        raise pytest.UsageError(f"--surface-approve-only cannot approve {name!r}; {hint}")
    return Selection(names, None if tools is None else tuple(tools))


def _names_drift(pattern: str, diff: Diff) -> bool:
    return bool(diff.findings and diff.findings_about(matching_tools([pattern], diff)))


class Approvals:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        self._run, self._reporter = run, config.stash[REPORTER]
        self._reporter.approving = True
        # By lock file and surface. None is a surface that drifted and was left for its xfail.
        self._decisions = defaultdict[Path, dict[str, Decision | None]](dict)
        self.unwritten: set[Path] = set()
        self._unmatched = list(config.getoption("surface_approve_tool") or ())
        run.on_result.append(self._note)

    def _note(self, result: Result, decision: Decision | None) -> None:
        self._unmatched = [
            pattern for pattern in self._unmatched if not _names_drift(pattern, result.diff)
        ]
        decisions = self._decisions[result.surfaces.path]
        if decision or result.verdict.findings:
            decisions[result.surface_id] = decision

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A test that fails for another reason, such as in its teardown, approves nothing."""
        report = yield
        if report.failed and isinstance(item, SurfaceItem):
            decision = self._decisions.get(item.manifest, {}).get(item.name)
            if not (report.when == "call" and decision and decision.refusal):
                item.engine.withdraw(item.name)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for pattern in self._unmatched if self._decisions else ():
            advice = "; give the option once for each pattern" if "," in pattern else ""
            self._reporter.say(
                f"--surface-approve-tool={pattern} matches no tool that changed{advice}"
            )
        for path, decisions in self._decisions.items():
            try:
                self._commit(session, path, decisions)
            except SurfaceError as error:
                self.unwritten.add(path)
                self._reporter.unapprove(path, error.code)
                self._reporter.fail(session, f"{self._reporter.shown(path)} is as it was: {error}")

    def _commit(
        self, session: pytest.Session, path: Path, decisions: dict[str, Decision | None]
    ) -> None:
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            raise SurfaceError("INTERRUPTED", "the run was interrupted; approve again")
        commit, name = sanitized(self._run.sessions[path].commit), self._reporter.shown(path)
        self._reporter.say(f"{name}: {commit.summary}")
        if commit.accepted:
            self._reporter.say(f"  accepted: {listing(commit.accepted)}")
        warned = defaultdict[str, list[str]](list)
        for surface_id, decision in sorted(decisions.items()):
            for warning in decision.warnings if decision else ():
                warned[warning].append(surface_id)
        for warning, ids in warned.items():
            self._reporter.say(f"  warning for {', '.join(ids)}: {warning}")
        if xfailed := sorted(name for name, decision in decisions.items() if decision is None):
            self._reporter.say(f"{name}: to approve {', '.join(xfailed)}, first remove the xfail")
        if commit.text_error:
            self._reporter.fail(session, f"{name}: {commit.text_error}")
