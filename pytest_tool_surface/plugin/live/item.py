"""The item of a surface whose source runs code."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, TypeVar

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.engine.observe import run_user_code
from pytest_tool_surface.engine.parallel import Captures, capture_together
from pytest_tool_surface.engine.results import Capture, Result
from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.boundary import sanitized
from pytest_tool_surface.plugin.items import SurfaceItem
from pytest_tool_surface.plugin.live.fixture_setup import NOT_AWAITED
from pytest_tool_surface.plugin.live.output_capture import OUTPUT
from pytest_tool_surface.plugin.run import RUN

_T = TypeVar("_T")


def fixture_of(source: Source) -> str | None:
    """The source's fixture, unless its name has a placeholder that is expanded only later."""
    name = str(source.target)
    return None if source.type.runs_program or "$" in name else name


class LiveItem(SurfaceItem, pytest.Function):
    """A surface that gets the suite's fixtures. What they and its source print is captured."""

    def __init__(self, *, source: Source, **node: Any) -> None:
        super().__init__(**node)
        self.source = source
        self.unusable: SourceError | None = None
        # A fixture may read a matrix's variables at import, or keep its value for the session, so
        # only a process of its own gives each combination its own tools.
        self.only_in_child = bool(source.variables) and not source.type.runs_program
        self.siblings: Mapping[str, LiveItem] = {}  # The live items of its lock file.
        self.child_captures: list[Capture] = []
        self.batch: list[LiveItem] = []  # Programs that are captured together, this one included.
        self._batch_captures: Captures | None = None
        self._setup_failure: SourceError | None = None

    @property
    def uses_stand_in(self) -> bool:
        return "stand_in_model" in self.fixturenames and not self.source.type.runs_program

    @property
    def child_captures_needed(self) -> int:
        if self.source.type.runs_program or self.unusable:
            return 0
        if self.only_in_child:
            return 2 if self.is_approved_now else 1
        return 1 if self.is_approved_now else 0

    def setup(self) -> None:
        self._setup_failure = self.unusable
        if self.unusable or self.only_in_child:
            return
        try:
            with self.config.stash[OUTPUT].capturing(self):
                sanitized(lambda: run_user_code("a fixture's setup", self._set_up_fixtures))
        except SourceError as error:  # Raised here, it would be an error rather than a failure.
            self._setup_failure = error

    def check(self) -> tuple[Result, Capture | None]:
        if self._setup_failure is not None:
            return self.engine.check(self.name, Capture(error=self._setup_failure)), None
        with self.config.stash[OUTPUT].capturing(self):
            is_program = self.source.type.runs_program
            first, second = self._capture_program() if is_program else self._capture_fixture()
            return self.engine.check(self.name, first, self._superset_fixtures()), second

    def _superset_fixtures(self) -> Callable[[str], object] | None:
        """None if the fixture of its `subsetOf` sibling has to run in another process."""
        rules = self.engine.surfaces.planned(self.name).rules or {}
        superset = self.siblings.get(rules.get("subsetOf", ""))
        return (
            None if self.only_in_child or (superset and superset.uses_stand_in) else self._fixture
        )

    def _capture_program(self) -> Captures:
        if self._batch_captures is None:
            items = {item.name: item for item in self.batch or [self]}
            self.batch.clear()  # The list is shared, so a rerun of any of them is captured alone.
            # The stand-in model of a command listens on 127.0.0.1.
            serves = any(item.source.kind == "command" for item in items.values())
            with compat.real_sockets() if serves else nullcontext():
                if len(items) == 1:
                    first = self.engine.observe(self.name)
                    twice = self.is_approved_now
                    return Captures(
                        first, self.engine.observe_again(self.name, first) if twice else None
                    )
                self._capture_batch(items)
        captures, self._batch_captures = self._batch_captures, None
        assert captures is not None
        return captures

    def _capture_batch(self, items: dict[str, "LiveItem"]) -> None:
        twice = {name for name, item in items.items() if item.is_approved_now}

        with self.config.stash[RUN].progress as show_line:

            def show(done: int, total: int) -> None:
                show_line(f"capturing {total} surfaces, {done} done")

            show(0, len(items))
            together = capture_together(self.engine, list(items), twice.__contains__, show)
        for name, captures in together.items():
            items[name]._batch_captures = captures

    def _capture_fixture(self) -> Captures:
        others, self.child_captures = self.child_captures, []
        if self.only_in_child:
            first = others.pop(0)
        else:
            first = self.engine.observe(self.name, self._fixture)
        return Captures(first, others[0] if others else None)

    def _set_up_fixtures(self) -> None:
        if len(self.batch) > 1:  # Earlier items of the batch were skipped or failed in setup.
            del self.batch[: self.batch.index(self)]
        _naming_missing(fixture_of(self.source), super().setup)

    def _fixture(self, name: str) -> object:
        request: Any = self.funcargs["request"]
        value = _naming_missing(name, lambda: request.getfixturevalue(name))
        if inspect.iscoroutine(value):
            value.close()  # Or Python would warn of it later, in some other test.
        if inspect.iscoroutine(value) or inspect.isasyncgen(value):
            raise SourceError(NOT_AWAITED)
        return value


def _naming_missing(name: str | None, work: Callable[[], _T]) -> _T:
    try:
        return work()
    except pytest.FixtureLookupError as error:
        if error.argname != name:
            raise
    raise SourceError(
        "there is no such fixture; define it in a conftest.py beside or above the plan, or move "
        "the plan to the folder of its conftest.py"
    )
