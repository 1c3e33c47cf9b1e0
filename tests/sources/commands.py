"""Observing a `command` source without a plan file."""

from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources.agent import command
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.registry import SOURCE_TYPES


def observe_command(folder, arguments, allow_empty=False, **options):
    """`options` have the plan's names."""
    source = Source(SOURCE_TYPES["command"], tuple(arguments), options)
    [observation] = command.observe(source, Context(folder, allow_empty=allow_empty))
    return observation
