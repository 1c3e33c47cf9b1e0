"""The parent of a manifest's items when it has a live source: an empty module, for fixtures."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.plugin.live.event_loop import EventLoop
from pytest_tool_surface.plugin.live.fixture_setup import ANYIO_BACKEND, FixtureSetup
from pytest_tool_surface.plugin.live.item import LiveItem, fixture_of
from pytest_tool_surface.plugin.live.output_capture import OUTPUT, Descriptors, OutputCapture
from pytest_tool_surface.plugin.live.schedule import Schedule


class SurfaceModule(pytest.Module):
    def __init__(self, **node: Any) -> None:
        super().__init__(**node)
        self.obj = ModuleType(self.path.name)
        self.obj.__file__ = str(self.path)
        self._callspecs: dict[tuple[str, ...], Any] = {}

    @classmethod
    def beside(cls, file: pytest.File, manifest: Path) -> "SurfaceModule":
        _register_hooks(file.config)
        module: SurfaceModule = cls.from_parent(file.parent, path=manifest)
        module.path = file.path  # One that exists, or pytest would find no conftest.py for it.
        # Plugins add fixtures to a module when it is collected, as pytest-asyncio does its loops.
        module.ihook.pytest_collectstart(collector=module)
        list(module.collect())
        return module

    def live_item(self, name: str, source: Source, **node: Any) -> LiveItem:
        """A surface is one test, so each parametrized autouse fixture takes its first value."""
        fixtures = tuple(filter(None, [fixture_of(source)]))
        common = (ANYIO_BACKEND,) if self.config.pluginmanager.has_plugin("anyio") else ()
        callspec = self._first_callspec(common + fixtures)
        item: LiveItem = LiveItem.from_parent(
            self, name=name, callobj=_test_function(fixtures), source=source, **node
        )
        if _parameters(callspec) - _parameters(self._first_callspec(common)):
            # Its other values may give other tools, which nothing would check.
            item.unusable = SourceError(
                "a surface cannot use a parametrized fixture; write one fixture and one surface "
                "for each value, or use a matrix"
            )
        elif callspec:
            item.callspec = callspec  # Given to the constructor, it would change the node id.
        return item

    def _first_callspec(self, fixtures: tuple[str, ...]) -> Any:
        """The parameters of the first test that pytest makes from a function with `fixtures`."""
        if fixtures not in self._callspecs:
            # Named like a test, or pytest-asyncio before 1.0 would not prepare its fixtures.
            name = next(iter(self.config.getini("python_functions")), "test")
            function = vars(self.obj)[name] = _test_function(fixtures)
            vars(function)["__test__"] = True  # In case a pattern does not match itself.
            try:
                tests = self.ihook.pytest_pycollect_makeitem(
                    collector=self, name=name, obj=function
                )
            except (Exception, pytest.fail.Exception, pytest.skip.Exception):
                tests = []  # The suite's hooks need not expect us, and must not stop collection.
            usable = (
                getattr(test, "callspec", None)
                for test in (tests if isinstance(tests, list) else [])
                if not test.get_closest_marker("skip")
            )
            self._callspecs[fixtures] = next(usable, None)
        return self._callspecs[fixtures]


def _parameters(callspec: Any) -> set[str]:
    return set(callspec.params) if callspec else set()


def _test_function(fixtures: tuple[str, ...]) -> Callable[..., None]:
    """Being a function's test is the public way to have fixtures. It is never called."""

    def surface(request: pytest.FixtureRequest) -> None:
        pass

    return pytest.mark.usefixtures(*fixtures)(surface) if fixtures else surface


def _register_hooks(config: pytest.Config) -> None:
    if OUTPUT not in config.stash:
        config.stash[OUTPUT] = OutputCapture(config)
        for plugin in (
            config.stash[OUTPUT],
            Descriptors(),
            FixtureSetup(),
            EventLoop(),
            Schedule(),
        ):
            config.pluginmanager.register(plugin)
