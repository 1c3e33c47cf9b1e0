"""The `mcp` source: what a live server lists, exactly as it was sent.

The client uses only the standard library. We share an environment with the server under test, so
we cannot choose a version of the MCP SDK.
"""

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.environment import note_held_back, source_environment
from pytest_tool_surface.sources.mcp import stdio
from pytest_tool_surface.sources.mcp.hosts import HostSource
from pytest_tool_surface.sources.mcp.inbox import Deadline
from pytest_tool_surface.sources.mcp.listing import ListingOptions
from pytest_tool_surface.sources.process import Output


def observe(source: Source, context: Context) -> list[Observation]:
    if isinstance(source, HostSource):
        return [source.filter_tools(_list(source.resolved(), context))]
    return [_list(source, context)]


def _list(source: Source, context: Context) -> Observation:
    options = ListingOptions.of(source, wait_if_declared=context.wait_for_changes)
    deadline, output = Deadline(source.timeout), Output()
    held_back: list[str] = []
    try:
        if isinstance(source.target, str):
            # Imported here, because a stdio server needs neither TLS nor an HTTP parser.
            from pytest_tool_surface.sources.mcp import remote

            headers = source.options.get("headers", {})
            return remote.observe(source.target, headers, options, deadline, output)
        env, held_back = source_environment(source.options.get("env", {}))
        cwd = context.locate(source.options.get("cwd", "."))
        observation = stdio.observe(source.target, cwd, env, options, deadline, output)
        # Approval would refuse this too, but could not name the likely cause.
        if (
            held_back
            and context.wait_for_changes
            and not (observation.tools or context.allow_empty)
        ):
            raise SourceError("the server listed no tools; set allowEmpty if that is intended")
        return observation
    except SourceError as error:
        failure = output.attached_to(error)
    raise note_held_back(failure, held_back if failure.code == "source-failed" else [])
