"""`--surface-explain`, `--surface-html` and the ini key `surface_explain`, which show tool text."""

import pickle
import sys
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.core.canonical import utf8
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.engine.results import Decision, Result
from pytest_tool_surface.plugin.boundary import gc_paused, sanitized
from pytest_tool_surface.plugin.items import assessor_of
from pytest_tool_surface.plugin.reporter import ATTACHMENT, REPORTER
from pytest_tool_surface.plugin.reports import outcome_of
from pytest_tool_surface.plugin.run import Run
from pytest_tool_surface.plugin.summary import DEFAULT_FOLDER
from pytest_tool_surface.review import page, terminal
from pytest_tool_surface.review.model import Problem, Review, SurfaceReview
from pytest_tool_surface.review.results import review_results
from pytest_tool_surface.review.surfaces import Key
from pytest_tool_surface.system import git
from pytest_tool_surface.system.files import make_ignored_folder, replace_file
from pytest_tool_surface.system.paths import relative_if_inside

_WORKER_OUTPUT = "tool_surface_review"


class Explainer:
    """Under xdist, each worker reviews its own results and the controller prints them all."""

    def __init__(self, config: pytest.Config, run: Run, by_ini: bool, unwritten: set[Path]) -> None:
        """`unwritten` is filled with the lock files that an approval could not write."""
        self._config, self._run, self._by_ini, self._unwritten = config, run, by_ini, unwritten
        if not (config.getoption("surface_html") or ".html").lower().endswith((".html", ".htm")):
            # With its value forgotten, the next word would be a plan or a test to overwrite.
            raise pytest.UsageError("--surface-html needs a file that ends in .html")
        self._checked: dict[Key, tuple[Result, Decision | None]] = {}
        self._surfaces: dict[Key, SurfaceReview] = {}
        self._unusable: dict[str, str] = {}
        self._outcomes: dict[Key, str] = {}
        self._output: dict[str, str] = {}
        self._review: Review | None = None
        run.on_result.append(self._add_result)
        if config.getoption("surface_explain"):  # A source's output is not fit for a public log.
            run.on_output.append(self._add_output)

    def _add_result(self, result: Result, decision: Decision | None) -> None:
        name = self._shown(result.surfaces.path)
        self._checked[name, result.surface_id] = result, decision

    def _add_output(self, item: pytest.Item, text: str) -> None:
        self._output[item.nodeid] = self._output.get(item.nodeid, "") + text

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        attached = getattr(report, ATTACHMENT, None)
        if attached and attached["row"]:
            key = self._shown(Path(attached["path"])), attached["row"]["surfaceId"]
            if report.when == "setup" or not report.passed:
                self._outcomes[key] = outcome_of(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if data := getattr(node, "workeroutput", {}).get(_WORKER_OUTPUT):
            self._merge(*pickle.loads(data))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """A worker sends its review before it ends. The outcome is known only after approval."""
        reporter = self._config.stash.get(REPORTER, None)
        try:
            with gc_paused():
                sanitized(self._gather)
        except SurfaceError as error:
            self._unusable["the explanation"] = error.message
            if reporter and not self._by_ini:
                reporter.fail(session, f"no explanation: {error}")
        if reporter is None:
            found = list(self._surfaces.values()), self._unusable
            self._config.workeroutput[_WORKER_OUTPUT] = pickle.dumps(found)  # type: ignore[attr-defined]
        yield
        if reporter and reporter.runs_tests:
            self._review = Review([*self._with_outcomes()], dict(sorted(self._unusable.items())))
            if html := self._config.getoption("surface_html"):
                path = self._config.invocation_params.dir / Path(html).expanduser()
                self._write_page(session, self._review, path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        review, writer = self._review, self._config.get_terminal_writer()
        if review is None:
            return
        sections = {}
        if self._config.getoption("surface_explain") or (
            self._by_ini and (review.changes or review.problems)
        ):
            sections["what changed"] = terminal.render(review, writer.fullwidth)
        for name, text in self._output.items():
            if text.strip():
                sections[f"what the source of {name} said"] = terminal.quoted(
                    text, writer.fullwidth
                )
        for title, lines in sections.items():
            terminalreporter.section(title)
            with gc_paused():
                text = sanitized(
                    partial(terminal.as_text, lines, writer.hasmarkup, sys.stdout.encoding)
                )
            terminalreporter.write(text)

    def _gather(self) -> None:
        surfaces = review_results(self._checked, assessor_of(self._config))
        for path, session in self._run.sessions.items():
            name = self._shown(path)
            ids = session.surfaces.surface_ids if path not in self._run.unusable else ()
            surfaces += [SurfaceReview(name, surface_id, "not checked") for surface_id in ids]
        self._merge(surfaces, {self._shown(p): e.message for p, e in self._run.unusable.items()})

    def _merge(self, surfaces: list[SurfaceReview], unusable: dict[str, str]) -> None:
        self._unusable |= unusable
        for surface in surfaces:
            key = surface.manifest, surface.surface_id
            if key not in self._surfaces or surface.status != "not checked":
                self._surfaces[key] = surface

    def _with_outcomes(self) -> Iterator[SurfaceReview]:
        unwritten = set(map(self._shown, self._unwritten))
        for key, surface in sorted(self._surfaces.items()):
            outcome = self._outcomes.get(key)
            if outcome == "xfailed" and surface.status != "not checked":
                yield replace(surface, status="xfailed")
            elif "approved" in surface.status and surface.manifest in unwritten:
                yield replace(surface, status="changed", remark="the lock file was not written")
            elif outcome == "failed" and surface.status in ("unchanged", "approved", "not checked"):
                problem = Problem("source-failed", "The test failed; see pytest's output")
                yield replace(surface, status="failed", problems=[*surface.problems, problem])
            else:
                yield surface

    def _write_page(self, session: pytest.Session, review: Review, path: Path) -> None:
        """It is written even with nothing to show, or an old page would pass for this run's."""
        reporter = self._config.stash[REPORTER]
        try:
            _ignore_in_git(path, self._config)
            data = sanitized(lambda: utf8(page.render(review)))
            replace_file(path, data, "the review page", private=True)
        except SurfaceError as error:
            reporter.fail(session, str(error))
            return
        reporter.say(f"review page: {reporter.shown(path)}")
        if git.ls_files(path.parent, "--cached", "--others", "--exclude-standard", "--", path.name):
            advice = f"write it to {DEFAULT_FOLDER}/ instead"
            reporter.say(f"  it holds tool text, and git does not ignore it; {advice}")

    def _shown(self, path: Path) -> str:
        return relative_if_inside(path, self._config.invocation_params.dir).as_posix()


def _ignore_in_git(page_path: Path, config: pytest.Config) -> None:
    """A folder that the user chose for reports may be committed, so only its pages are ignored."""
    folder = page_path.parent
    chosen = config.getoption("surface_artifact_dir") or config.getini("surface_artifact_dir")
    if chosen and Path(chosen).name == folder.name:
        if not (folder / ".gitignore").exists():
            replace_file(
                folder / ".gitignore", b"*.htm\n*.html\n.gitignore\n", f"the folder {folder.name}"
            )
    elif folder.name == DEFAULT_FOLDER:
        make_ignored_folder(folder)
