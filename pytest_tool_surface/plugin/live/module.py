"""The parent of a lock file's items when it has a live source: an empty module, for fixtures."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.live.child_process import capture_sibling
from pytest_tool_surface.plugin.live.fixture_setup import ANYIO_BACKEND, EventLoop, FixtureSetup
from pytest_tool_surface.plugin.live.item import LiveItem, fixture_of
from pytest_tool_surface.plugin.live.output_capture import OUTPUT, Descriptors, OutputCapture
from pytest_tool_surface.plugin.live.schedule import Schedule


class SurfaceModule(pytest.Module):
    def __init__(self, **node: Any) -> None:
        super().__init__(**node)
        self._callspecs: dict[tuple[str, ...], Any] = {}
        self._items: dict[str, LiveItem] = {}  # Whether or not they are selected.

    @classmethod
    def beside(cls, file: pytest.File, manifest: Path) -> "SurfaceModule":
        _register_hooks(file.config)
        module: SurfaceModule = cls.from_parent(file.parent, path=manifest)
        module.path = file.path  # One that exists, or pytest would find no conftest.py for it.
        compat.collect_as_empty(module)
        return module

    def live_item(self, name: str, source: Source, **node: Any) -> LiveItem:
        """A surface is one test, so each parametrized autouse fixture takes its first value."""
        fixtures = tuple(filter(None, [fixture_of(source)]))
        common = (ANYIO_BACKEND,) if self.config.pluginmanager.has_plugin("anyio") else ()
        callspec = self._first_callspec(common + fixtures)
        item: LiveItem = LiveItem.from_parent(
            self, name=name, callobj=_test_function(fixtures), source=source, **node
        )
        if compat.parameter_names(callspec) - compat.parameter_names(self._first_callspec(common)):
            # Its other values may give other tools, which nothing would check.
            item.unusable = SourceError(
                "a surface cannot use a parametrized fixture; write one fixture and one surface "
                "for each value, or use a matrix"
            )
        elif callspec:
            compat.set_callspec(item, callspec)
        self._items[name], item.siblings = item, self._items
        item.engine.observe_sibling = lambda sibling: capture_sibling(self._items[sibling])
        return item

    def _first_callspec(self, fixtures: tuple[str, ...]) -> Any:
        """The parameters of the first test that pytest makes from a function with `fixtures`."""
        if fixtures not in self._callspecs:
            self._callspecs[fixtures] = compat.first_callspec(self, _test_function(fixtures))
        return self._callspecs[fixtures]


def _test_function(fixtures: tuple[str, ...]) -> Callable[..., None]:
    """Only a test function can request fixtures through pytest's public API. It is never called."""

    def surface(request: pytest.FixtureRequest) -> None:
        pass

    return pytest.mark.usefixtures(*fixtures)(surface) if fixtures else surface


def _register_hooks(config: pytest.Config) -> None:
    if OUTPUT not in config.stash:
        config.stash[OUTPUT] = OutputCapture(config)
        others = Descriptors(), FixtureSetup(), EventLoop(), Schedule()
        for plugin in (config.stash[OUTPUT], *others):
            config.pluginmanager.register(plugin)
