"""Setting up the suite's fixtures for a surface, which is not an async test.

Nothing that happens to a fixture here may break one of the suite's own tests.
"""

import inspect
import sys
from collections.abc import Generator
from typing import Any

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.live.output_capture import OUTPUT, is_live

__tracebackhide__ = True  # These hooks also wrap the suite's own tests.

ANYIO_BACKEND = "anyio_backend"
NOT_AWAITED = (
    "nothing awaits this fixture; write it with async def, and install anyio or "
    "use @pytest_asyncio.fixture"
)


class FixtureSetup:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        config = request.config
        if config.stash[OUTPUT].item is None:
            return (yield)
        # Under anyio, a fixture of pytest-asyncio would run on another loop than the tests.
        on_asyncio = compat.is_pytest_asyncio_fixture(fixturedef.func, config)
        needs_runner = _is_async(fixturedef.func) and not on_asyncio
        has_anyio = config.pluginmanager.has_plugin("anyio")
        try:
            if needs_runner and has_anyio:
                _start_anyio(request)
            return (yield)
        except BaseException as error:
            compat.forget_fixture(fixturedef, request)
            if has_anyio or not needs_runner or not isinstance(error, SourceError):
                raise
        raise SourceError(NOT_AWAITED)


def _is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _start_anyio(request: pytest.FixtureRequest) -> None:
    """anyio runs an async fixture only for a test that has asked for its backend."""
    try:
        request.getfixturevalue(ANYIO_BACKEND)
    except pytest.fail.Exception:
        raise SourceError(
            f"an async fixture has {request.scope} scope; define anyio_backend with that scope in "
            "conftest.py, or use @pytest_asyncio.fixture"
        ) from None


class EventLoop:
    """Gives the suite's tests their current event loop back after a surface.

    `asyncio.run` and anyio's runner leave the thread with no current loop. After that,
    `asyncio.get_event_loop` raises, which breaks older suites and pytest-asyncio's shared loops.
    """

    def __init__(self) -> None:
        self._seen: list[Any] = []  # Each loop that was current between a surface's fixtures.

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
        if request.config.stash[OUTPUT].item is None:
            return (yield)
        self._note()
        value = yield
        self._note()
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            if is_live(item):
                self._restore()

    def _note(self) -> None:
        loop = compat.current_event_loop()
        if loop is not None and loop not in self._seen:
            self._seen.append(loop)

    def _restore(self) -> None:
        self._seen = [loop for loop in self._seen if not loop.is_closed()]
        if compat.current_event_loop() is not None:
            return
        if self._seen:
            sys.modules["asyncio"].set_event_loop(self._seen[-1])
        else:
            compat.reset_event_loop()
