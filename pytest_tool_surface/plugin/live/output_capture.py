"""Keeping a live surface's fixtures out of every report, from their setup to their teardown.

Other plugins wrap a fixture's setup and its finalizers, and record what those raise. So our
wrappers are the innermost ones, and an exception has lost its text before any plugin sees it.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import pytest

from pytest_tool_surface.core.errors import SourceError, SurfaceError
from pytest_tool_surface.engine.observe import run_user_code, source_failure
from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.boundary import sanitized
from pytest_tool_surface.plugin.items import SurfaceItem
from pytest_tool_surface.plugin.live.sink import Sink, restoring_descriptors
from pytest_tool_surface.plugin.reporter import REPORTER
from pytest_tool_surface.plugin.reports import attach_late_failure
from pytest_tool_surface.plugin.run import RUN

__tracebackhide__ = True  # These hooks also wrap the suite's own tests.

TEARDOWN_FAILURE = pytest.StashKey[SourceError]()  # On the item that set the fixture up.
_TEARDOWN = "a fixture's teardown"


class _Failure(NamedTuple):
    item: SurfaceItem
    message: str


def is_live(item: pytest.Item | None) -> bool:
    return isinstance(item, SurfaceItem) and isinstance(item, pytest.Function)


class OutputCapture:
    def __init__(self, config: pytest.Config) -> None:
        self.item: SurfaceItem | None = None  # The one whose source or fixture is running.
        self._run = config.stash[RUN]
        self._sink = Sink()
        config.add_cleanup(self._sink.stream.close)
        self._last_was_live = False
        self._used_by_tests: set[str] = set()  # Fixtures that an ordinary test has asked for.
        self._finalized = False  # One of a surface's finalizers ran in this phase.
        self._failures: list[_Failure] = []  # Of finalizers, and not yet reported.

    @contextmanager
    def capturing(self, item: SurfaceItem) -> Iterator[None]:
        outer, self.item = self.item, item
        try:
            with self._sink.capturing():
                yield
        finally:
            self.item = outer
            self._run.keep_output(item, self._sink.take())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        item = self.item
        if item is None:
            return (yield)

        def captured(finalizer: compat.Finalizer) -> compat.Finalizer:
            return partial(self._finalize, item, fixturedef.argname, finalizer)

        failure: BaseException
        try:
            with compat.wrapping_finalizers(fixturedef, captured):
                return (yield)
        except (SourceError, pytest.FixtureLookupError):
            raise  # From another fixture that this one asked for.
        except KeyboardInterrupt:
            failure = KeyboardInterrupt()
        except BaseException as error:
            failure = source_failure("a fixture's setup", error)
        raise failure  # Outside the handlers, so that it has no context.

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._last_was_live = is_live(item)
        self._used_by_tests.update(() if is_live(item) else getattr(item, "fixturenames", ()))
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        if not (isinstance(item, SurfaceItem) and is_live(item)):
            return (yield)
        interrupted = False
        try:
            with self.capturing(item):
                yield
        except KeyboardInterrupt:
            interrupted = True
        except BaseException as error:  # From a finalizer that was added after a fixture's setup.
            self._record(item, source_failure(_TEARDOWN, error))
        if interrupted:
            raise KeyboardInterrupt
        if failures := self._take_failures():
            message = f"surface fault: source-failed 1\n  {failures[0].message}"
            raise SurfaceError("FAULT", message)
        return None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A stream that was saved before the source ran still writes to pytest's own capture."""
        report = yield
        if is_live(item) or self._finalized:
            latest = [section for section in report.sections if section[0].endswith(report.when)]
            self._run.keep_output(item, "".join(text for _, text in latest))
            earlier = [section for section in report.sections if section not in latest]
            report.sections = [] if is_live(item) else earlier
        self._finalized = False
        if report.when == "teardown":
            for owner, message in self._take_failures():
                attach_late_failure(report, owner, message)
        return report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """An interrupted run tears its fixtures down here."""
        yield
        reporter = session.config.stash.get(REPORTER, None)
        for owner, message in self._take_failures():
            if reporter:
                reporter.fail(session, f"{owner.nodeid}: {message}")

    def pytest_enter_pdb(self, config: pytest.Config) -> None:
        if config.getoption("capture") != "fd":  # Otherwise pytest has just restored the terminal.
            self._sink.release()

    def _finalize(self, item: SurfaceItem, name: str, finalizer: compat.Finalizer) -> None:
        if name in self._used_by_tests and not self._last_was_live:
            finalizer()  # The suite shares this fixture, so it ends as it would without us.
            return
        self._finalized = True
        try:
            with self.capturing(item):
                sanitized(lambda: run_user_code(_TEARDOWN, finalizer))
        except SourceError as error:
            self._record(item, error)

    def _record(self, item: SurfaceItem, error: SourceError) -> None:
        item.stash[TEARDOWN_FAILURE] = error
        item.engine.withdraw(item.name)
        self._run.keep_output(item, error.output)
        self._failures.append(_Failure(item, error.message))

    def _take_failures(self) -> list[_Failure]:
        failures, self._failures = self._failures, []
        return failures


class Descriptors:
    """`capfd` starts and stops out of step with our capture, and would leave our sink in place."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with restoring_descriptors() if is_live(item) else nullcontext():
            return (yield)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


OUTPUT = pytest.StashKey[OutputCapture]()
