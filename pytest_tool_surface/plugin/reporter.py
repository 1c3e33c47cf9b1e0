"""Gathering the run's results from its test reports, in the main process only."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

ATTACHMENT = "tool_surface"
LATE_FAILURES = "tool_surface_failures"
SCRATCH = "tool_surface_scratch"


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.approving = False
        # `tool-surface check` and `approve` change these two.
        self.writes_report = True
        self.reword: Callable[[str], str] = str
        # What is left out on purpose, by the lock file's path. No ids stand for the whole file.
        self.left_out: dict[str, list[str]] = {}
        # By the lock file's path: the node ids of files outside the root can collide.
        self._manifests: dict[str, dict[str, Any]] = {}
        self._lines: list[tuple[str, bool]] = []
        self._scratch: Path | None = None
        self._late_failures: list[str] = []  # Of shared fixtures, torn down in an ordinary test.
        junit = config.getoption("xmlpath", None)
        is_device = str(junit).startswith(("/dev/", "/proc/"))
        self._junit = (
            Path(os.path.expandvars(junit)).expanduser().absolute()
            if junit and not is_device
            else None
        )

    @property
    def runs_tests(self) -> bool:
        return not (
            self._config.getoption("collectonly") or self._config.getoption("setuponly", False)
        )

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [row for manifest in self._manifests.values() for row in manifest["rows"].values()]

    @property
    def has_unusable(self) -> bool:
        return any(manifest["error"] for manifest in self._manifests.values())

    def add_unusable(self, manifest: Path, code: str) -> None:
        self._manifests[str(manifest)] = {"rows": {}, "surfaceIds": [], "error": code}

    def add_unchecked(self, manifest: Path, surface_ids: list[str]) -> None:
        """If another surface of that lock file ran, all of its ids are known already."""
        unchecked: dict[str, Any] = {"rows": {}, "surfaceIds": surface_ids, "error": None}
        self._manifests.setdefault(str(manifest), unchecked)

    def say(self, line: str) -> None:
        self._lines.append((line, False))

    def fail(self, session: pytest.Session, line: str) -> None:
        self._lines.append((f"ERROR: {line}", True))
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def unapprove(self, manifest: Path, code: str) -> None:
        """The lock was not written after all."""
        for row in self._manifests[str(manifest)]["rows"].values():
            if row["outcome"] == "approved":
                row.update(outcome="error", error=code)

    def shown(self, path: Path) -> Path:
        from pytest_tool_surface.system.paths import relative_if_inside

        return relative_if_inside(path, self._config.invocation_params.dir)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # Only a name: a worker creates the folder if it has something to share.
        name = f"tool-surface-{os.urandom(16).hex()}"
        self._scratch = self._scratch or Path(tempfile.gettempdir(), name)
        node.workerinput[SCRATCH] = str(self._scratch)

    def pytest_unconfigure(self) -> None:
        if self._scratch is not None:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._late_failures += getattr(report, LATE_FAILURES, [])
        # Each phase replaces the row, so a rerun leaves its last attempt and a crash "unfinished".
        if attached := getattr(report, ATTACHMENT, None):
            manifest = self._manifests.setdefault(attached["path"], {"rows": {}})
            manifest.update(attached["manifest"])
            if row := attached["row"]:
                manifest["rows"][row["surfaceId"]] = row

    @pytest.hookimpl(trylast=True)  # After pytest has written the JUnit file.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for line in self._late_failures:
            self.fail(session, line)
        for name, ids in sorted(self.left_out.items()):
            self.say(f"left out: {self.shown(Path(name))}{'::' if ids else ''}{', '.join(ids)}")
        if not self._manifests or not self.runs_tests:
            return
        from pytest_tool_surface.core.errors import SurfaceError
        from pytest_tool_surface.engine.evidence import describe_evidence
        from pytest_tool_surface.plugin import summary

        evidence = describe_evidence(self.rows, "--surface-now")
        self._lines[:0] = [(line, False) for line in (summary.tally(self._manifests), *evidence)]
        try:
            if self.writes_report:
                path = summary.write_report(
                    self._config, self._manifests, self.left_out, approving=self.approving
                )
                self.say(f"report: {self.shown(path)}")
        except SurfaceError as error:
            self.fail(session, f"no report: {error} (--surface-artifact-dir chooses the folder)")
        is_xunit2 = self._junit and self._config.getini("junit_family") == "xunit2"
        if self._junit and is_xunit2 and self._junit.is_file():
            try:
                summary.move_properties_to_suite(self._junit)
            except SurfaceError as error:
                self.fail(session, str(error))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("tool surfaces")
        for line, failed in self._lines:
            terminalreporter.line(self.reword(line), red=failed)


REPORTER = pytest.StashKey[Reporter]()
