"""Setting up a run that has a lock file or a review option: its hooks and its order of tests."""

from collections.abc import Generator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.engine.session import SessionOptions
from pytest_tool_surface.plugin.approval import Approvals, read_selection
from pytest_tool_surface.plugin.items import LockFileItem, SurfaceItem
from pytest_tool_surface.plugin.reports import Reports
from pytest_tool_surface.plugin.run import RUN, Run


def run_of(config: pytest.Config) -> Run:
    if RUN in config.stash:
        return config.stash[RUN]
    explaining = config.getoption("surface_explain") or config.getoption("surface_html") is not None
    options = SessionOptions(
        config.getoption("surface_revision"),
        config.getoption("surface_now") or config.getini("surface_now"),
        reviewing=bool(explaining),
        approving=read_selection(config),
    )
    run = config.stash[RUN] = Run(config, options)
    plugins = [Ordering(), Reports()]
    approvals = Approvals(config, run) if options.approving else None
    if approvals:
        plugins.append(approvals)
    if config.getoption("surface_review"):
        from pytest_tool_surface.plugin.interactive import InteractiveReview

        plugins.append(InteractiveReview(config, run))
    # The ini key only adds output. Unlike the options, it lets no unapproved server start.
    by_ini = config.getini("surface_explain") and not run.for_agent
    if explaining or by_ini:
        from pytest_tool_surface.plugin.review import Explainer

        plugins.append(Explainer(config, run, by_ini, approvals.unwritten if approvals else set()))
    for plugin in plugins:
        config.pluginmanager.register(plugin)
    return run


class Ordering:
    """Surfaces run first, and each of them once."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, Any]:
        items[:] = _distinct(items)
        result = yield
        # This runs after other plugins have reordered the items. An ordinary test can change a
        # shared fixture, and a subset is approved after the surface that it is a subset of.
        surfaces = [item for item in items if isinstance(item, LockFileItem)]
        others = [item for item in items if not isinstance(item, LockFileItem)]
        paths = dict.fromkeys(item.manifest for item in surfaces)
        position = {path: index for index, path in enumerate(paths)}
        surfaces.sort(key=lambda item: (position[item.manifest], _depth(item)))
        items[:] = surfaces + others
        _move_database_flushes(items, surfaces)
        return result


def _move_database_flushes(items: list[pytest.Item], surfaces: list[LockFileItem]) -> None:
    """pytest-django's transactional fixtures empty the database that ordinary tests rely on."""
    flushing = {
        item
        for item in surfaces
        if not {"transactional_db", "live_server"}.isdisjoint(getattr(item, "fixturenames", ()))
    }
    items.sort(key=flushing.__contains__)


def _distinct(items: list[pytest.Item]) -> list[pytest.Item]:
    """Naming both files, or a folder through a link too, still runs a surface once.

    A link to the files alone is another test, since its folder has its own sources.
    """
    real = cache(Path.resolve)
    unique: dict[object, pytest.Item] = {}
    for index, item in enumerate(items):
        key: object = index
        if isinstance(item, LockFileItem):
            key = (real(item.manifest.parent), item.manifest.name, item.name)
        unique.setdefault(key, item)
    return list(unique.values())


def _depth(item: LockFileItem) -> int:
    return (
        len(item.engine.surfaces.plan.superset_chain(item.name))
        if isinstance(item, SurfaceItem)
        else 0
    )
