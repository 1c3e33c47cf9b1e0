"""The plugin of a child pytest process: it captures some fixture surfaces and reports nothing."""

import json
import os
import pickle
from collections import defaultdict
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.engine.results import Capture, Result
from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.live.child_process import (
    ANSWERS,
    REQUEST,
    Answer,
    ChildFailure,
    Key,
)
from pytest_tool_surface.plugin.live.item import LiveItem
from pytest_tool_surface.plugin.live.output_capture import TEARDOWN_FAILURE
from pytest_tool_surface.plugin.reporter import REPORTER
from pytest_tool_surface.plugin.setup import run_of


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--surface-child", dest="tool_surface_child", type=Path)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A plugin such as pytest-env may just have replaced the matrix's variables."""
    folder = early_config.known_args_namespace.tool_surface_child
    os.environ.update(_read_request(folder)["variables"])


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    options = vars(config.option)
    options.update({name: None for name in options if name.startswith("surface_")})
    compat.disable_side_effects(config)
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.unregister(config.stash[REPORTER])
    config.pluginmanager.register(Child(config))


def pytest_plugin_registered(manager: pytest.PytestPluginManager) -> None:
    """The suite's closing hooks would remove a database or folder that the parent still uses.

    Its opening hooks do run, because the tools may depend on what they set up in this process.
    """
    compat.drop_closing_hooks(manager)


def _read_request(folder: Path) -> Any:
    return json.loads((folder / REQUEST).read_bytes())


class Child:
    def __init__(self, config: pytest.Config) -> None:
        self._folder: Path = config.getoption("tool_surface_child")
        self._request = _read_request(self._folder)
        self._items: dict[Key, LiveItem] = {}
        self._captures: dict[Key, Capture] = {}
        self._output = defaultdict[pytest.Item, list[str]](list)
        run = run_of(config)
        run.options = replace(run.options, reviewing=True)  # The lock may not exist yet.
        run.on_result.append(self._keep_capture)
        run.on_output.append(lambda item, text: self._output[item].append(text))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        session.perform_collect(self._request["files"])
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, Any]:
        """Other plugins may add marks. The parent has already selected and ordered the items."""
        live = {
            (str(item.manifest), item.name): item for item in items if isinstance(item, LiveItem)
        }
        result = yield
        for manifest, name in self._request["surfaces"]:
            if item := live.get((manifest, name)):
                item.only_in_child = False
                item.engine.observe_sibling = None  # The parent judges the rules.
                self._items[manifest, name] = item
        items[:] = self._items.values()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        """An autouse fixture that clears the environment must not make all combinations alike."""
        os.environ.update(self._request["variables"])

    pytest_fixture_setup = pytest_runtest_call

    def pytest_unconfigure(self) -> None:
        answers = {key: self._answer(key) for key in self._items.keys() & self._captures.keys()}
        (self._folder / ANSWERS).write_bytes(pickle.dumps(answers))

    def _keep_capture(self, result: Result, _: object) -> None:
        self._captures[str(result.surfaces.path), result.surface_id] = result.capture

    def _answer(self, key: Key) -> Answer:
        item, capture = self._items[key], self._captures[key]
        if error := capture.error or item.stash.get(TEARDOWN_FAILURE, None):
            return ChildFailure(error.code, error.message, "".join(self._output[item]))
        return capture
