"""The `fixture` source."""

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.agent import Recording
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.in_process import as_mcp_tools, observe_server
from pytest_tool_surface.sources.saved.reader import observe_object, reading_options


def observe(source: Source, context: Context) -> list[Observation]:
    if context.fixtures is None:
        raise SourceError("a fixture runs only in pytest; move this surface to another plan")
    value = context.fixtures(str(source.target))
    if isinstance(value, Recording):  # The `stand_in_model` fixture.
        return [value.observe(source, context)]
    served = observe_server(value, source, context)
    return [served or observe_object(as_mcp_tools(value), **reading_options(source))]
