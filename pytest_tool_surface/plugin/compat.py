"""Everything that relies on undocumented parts of pytest, its plugins, asyncio or logging.

mypy cannot see these break, so the two test_compat.py files check each against its real
owner. A run with no lock file does not import this module.
"""

import argparse
import logging
import os
import platform
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import pytest

__tracebackhide__ = True

Finalizer = Callable[[], object]

# Options of pytest and of common plugins that write a file, start a debugger or change which
# tests run. A report that is not listed here is written again by the parent, which ends later.
_CHILD_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("xmlpath", "pastebin", "debug", "allure_report_dir", "htmlpath")),
    **dict.fromkeys(("report_log", "json_report", "testmon", "usepdb", "trace", "lf")),
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset", "looponfail")),
    "log_file": os.devnull,
    "maxfail": 0,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
}
DRY_RUN_OPTIONS = ("collectonly", "setuponly", "setupplan")
DEFAULT_NORECURSEDIRS = frozenset(
    ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
)
_MUTED = -1  # Below the level of every logging handler, pytest's among them.


# pytest's fixtures and collection


@contextmanager
def wrapping_finalizers(fixturedef: Any, wrap: Callable[[Finalizer], Finalizer]) -> Iterator[None]:
    """Wrap each finalizer that a fixture adds, by `yield` or by `request.addfinalizer`."""
    add = fixturedef.addfinalizer
    fixturedef.addfinalizer = lambda finalizer: add(wrap(finalizer))
    try:
        yield
    finally:
        del fixturedef.addfinalizer


def forget_fixture(fixturedef: Any, request: pytest.FixtureRequest) -> None:
    """Tear down a fixture whose setup failed, so that the next test sets it up afresh.

    Otherwise pytest would hand that test our failure, or a fixture that is half set up.
    """
    fixturedef.cached_result = (None, None, None)  # `finish` skips a fixture that has no result.
    fixturedef.finish(request)


def collect_as_empty(module: pytest.Module) -> None:
    """Collect a node that has no Python file, so that plugins add their fixtures to it."""
    module.obj = ModuleType(module.path.name)
    module.obj.__file__ = str(module.path)
    module.ihook.pytest_collectstart(collector=module)
    list(module.collect())


def first_callspec(module: pytest.Module, function: Callable[..., None]) -> Any:
    """The parameters of the first test that pytest would make of `function` and not skip."""
    # Named like a test, or pytest-asyncio before 1.0 would not prepare its fixtures.
    name = next(iter(module.config.getini("python_functions")), "test")
    vars(module.obj)[name] = function
    vars(function)["__test__"] = True  # In case a pattern does not match itself.
    try:
        tests = module.ihook.pytest_pycollect_makeitem(collector=module, name=name, obj=function)
    except (Exception, pytest.fail.Exception, pytest.skip.Exception):
        return None  # The suite's hooks need not expect us, and must not stop collection.
    for test in tests if isinstance(tests, list) else []:
        if not test.get_closest_marker("skip"):
            return getattr(test, "callspec", None)
    return None


def parameter_names(callspec: Any) -> set[str]:
    return set(callspec.params) if callspec else set()


def set_callspec(item: pytest.Function, callspec: Any) -> None:
    item.callspec = callspec  # Given to the constructor, it would change the node id.


@contextmanager
def without_default_norecursedirs(config: pytest.Config) -> Iterator[None]:
    """Leave only the patterns that the project added. `getini` returns pytest's cached list."""
    patterns = config.getini("norecursedirs")
    before = patterns.copy()
    patterns[:] = [pattern for pattern in before if pattern not in DEFAULT_NORECURSEDIRS]
    try:
        yield
    finally:
        patterns[:] = before


def typed_options(config: pytest.Config) -> argparse.Namespace:
    """The options as they would be without addopts and PYTEST_ADDOPTS."""
    return config._parser.parse_known_args(config.invocation_params.args)


def deselected_by(
    config: pytest.Config, selection: Mapping[str, object], items: list[pytest.Item]
) -> set[pytest.Item]:
    """Those that pytest would deselect with these values of -k, -m and --deselect."""
    kept = items.copy()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config.hook, "pytest_deselected", lambda items: None)
        for name, value in selection.items():
            patch.setattr(config.option, name, value)
        for name in ("main", "mark"):
            plugin: Any = config.pluginmanager.get_plugin(name)
            plugin.pytest_collection_modifyitems(kept, config)
    return set(items) - set(kept)


def is_marked_xfail(item: pytest.Item) -> bool:
    """pytest has no public function that evaluates a mark's conditions."""
    for mark in item.iter_markers("xfail"):
        conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
        if not conditions or any(_holds(item, condition) for condition in conditions):
            return True
    return False


def _holds(item: pytest.Item, condition: object) -> bool:
    names = {"os": os, "sys": sys, "platform": platform, "config": item.config}
    try:
        if not isinstance(condition, str):
            return bool(condition)
        for namespace in reversed(item.ihook.pytest_markeval_namespace(config=item.config)):
            names.update(namespace)
        return bool(eval(condition, names))
    except Exception:  # pytest reports it when it sets the item up.
        return True


# pytest's output


@contextmanager
def suspend_capture(config: pytest.Config, *, resume: bool = True) -> Iterator[None]:
    """Give the terminal back, standard input included, in the way that pytest's debugger does."""
    manager = config.pluginmanager.get_plugin("capturemanager")
    if manager:
        manager.suspend(in_=True)
    try:
        yield
    finally:
        if manager and resume:
            manager.resume()


def set_crash_line(failure: Any, path: str, message: str) -> None:
    """Replace what the short summary, `--tb=line` and JUnit show of a failure."""
    failure.reprcrash.path, failure.reprcrash.lineno, failure.reprcrash.message = path, 1, message


def mute_log_record(record: logging.LogRecord) -> bool:
    """Keep a record from every handler. Returns False if it was muted already."""
    was_muted, record.levelno = record.levelno == _MUTED, _MUTED
    return not was_muted


# Other plugins


def disable_side_effects(config: pytest.Config) -> None:
    """Make pytest write no report, start no debugger and run the tests that it is given."""
    options = vars(config.option)
    options.update({name: value for name, value in _CHILD_OPTIONS.items() if name in options})


def disable_coverage(early_config: pytest.Config) -> None:
    """pytest-cov starts before any conftest.py is loaded, if it was given `--cov`."""
    early_config.known_args_namespace.cov_source = []


def drop_closing_hooks(manager: pytest.PytestPluginManager) -> None:
    """Leave only pytest's and our own hooks for the end of the run."""
    for hook in (manager.hook.pytest_sessionfinish, manager.hook.pytest_unconfigure):
        for found in hook.get_hookimpls():
            if not found.function.__module__.startswith(("_pytest.", "pytest_tool_surface.")):
                hook._remove_plugin(found.plugin)


def is_pytest_asyncio_fixture(function: object, config: pytest.Config) -> bool:
    if not config.pluginmanager.has_plugin("asyncio"):
        return False
    mode = config.getoption("asyncio_mode") or config.getini("asyncio_mode")
    return mode == "auto" or hasattr(function, "_force_asyncio_fixture")


@contextmanager
def real_sockets() -> Iterator[None]:
    """Undo pytest-socket, which replaces the socket class with a subclass that raises."""
    bases = getattr(socket.socket, "__mro__", ())
    real = next((base for base in bases if base.__module__ == "socket"), None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "socket", real or socket.socket)
        yield


# asyncio


def current_event_loop() -> Any:
    """This thread's loop, or None. asyncio has no public way to ask without creating one."""
    return getattr(_asyncio_thread_state(), "_loop", None)


def reset_event_loop() -> None:
    """Let `asyncio.get_event_loop` create a loop again, as it does in a new process."""
    if state := _asyncio_thread_state():
        state._set_called = False


def _asyncio_thread_state() -> Any:
    policy = getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None)
    return getattr(policy, "_local", None)
