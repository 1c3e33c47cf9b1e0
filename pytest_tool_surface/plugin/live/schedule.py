"""Deciding which live surfaces are captured together, and which in a child process."""

from collections import defaultdict
from collections.abc import Generator

import pytest

from pytest_tool_surface.plugin.items import LockFileItem
from pytest_tool_surface.plugin.live.child_process import capture_in_children
from pytest_tool_surface.plugin.live.item import LiveItem

# With `jobs`, a test also captures the next few surfaces: not all, or one test would take long.
_BATCH_PER_JOB = 4
_BATCH_OF_WAITS = 8  # Servers that start one at a time, and then wait for late tools together.


class Schedule:
    def __init__(self) -> None:
        self._started = False
        self._ordinary_test_ran = False

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """An application may cache the stand-in's URL and key, which would break other tests."""
        if not all(isinstance(item, LockFileItem) for item in session.items):
            for item in session.items:
                if isinstance(item, LiveItem) and item.uses_stand_in:
                    item.only_in_child = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if hasattr(item.config, "workerinput"):
            self._before_workers_item(item)
        elif not self._started and not item.config.getoption("setuponly", False):
            self._started = True
            items = [live for live in item.session.items if isinstance(live, LiveItem)]
            _make_batches(items)
            # No fixture has been set up yet, so the children find its port or database free.
            capture_in_children(items)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if isinstance(item, LiveItem):  # A rerun needs new captures.
            capture_in_children([item])

    def _before_workers_item(self, item: pytest.Item) -> None:
        """An xdist worker does not know which items it will get, or in which order."""
        self._ordinary_test_ran |= not isinstance(item, LockFileItem)
        if not isinstance(item, LiveItem) or item.source.type.runs_program or item.child_captures:
            return
        if self._ordinary_test_ran or item.only_in_child:  # That test may have changed a fixture.
            alike = [
                other
                for other in item.session.items
                if isinstance(other, LiveItem)
                and other.engine is item.engine
                and other.source.variables == item.source.variables
                and not other.source.type.runs_program
            ]
            for other in alike:
                other.only_in_child = True
            capture_in_children(alike)


def _make_batches(items: list[LiveItem]) -> None:
    """Only items with the same marks share a batch, so none starts a surface that is skipped."""
    groups = defaultdict[object, list[LiveItem]](list)
    for item in items:
        if item.source.type.runs_program:
            groups[item.engine, repr(list(item.iter_markers()))].append(item)
    for group in groups.values():
        size = _batch_size(group[0])
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            for item in batch:
                item.batch = batch


def _batch_size(item: LiveItem) -> int:
    jobs = item.engine.jobs
    # pytest-timeout's limit is meant for one surface, so no capture may wait for another.
    if item.config.pluginmanager.has_plugin("timeout"):
        return jobs
    if jobs > 1:
        return jobs * _BATCH_PER_JOB
    return _BATCH_OF_WAITS if item.engine.overlaps_waits else 1
