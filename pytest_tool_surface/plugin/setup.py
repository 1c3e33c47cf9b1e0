"""Registering the hooks that only a process with a manifest, or with a review option, needs."""

import pytest

from pytest_tool_surface.engine.session import SessionOptions
from pytest_tool_surface.plugin.approval import Approvals, read_selection
from pytest_tool_surface.plugin.ordering import Ordering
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
