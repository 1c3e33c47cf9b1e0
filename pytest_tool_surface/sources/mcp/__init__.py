"""The `mcp` source: what a live server lists, exactly as it was sent.

The client uses only the standard library. We share an environment with the server under test, so
we cannot choose a version of the MCP SDK.
"""

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.environment import (
    mask_passed_credentials,
    note_held_back,
    source_environment,
)
from pytest_tool_surface.sources.mcp import stdio
from pytest_tool_surface.sources.mcp.eras import list_eras
from pytest_tool_surface.sources.mcp.hosts import HostSource
from pytest_tool_surface.sources.mcp.inbox import Deadline
from pytest_tool_surface.sources.mcp.listing import Listing, ListingOptions
from pytest_tool_surface.sources.process import OBSERVING, Output


def observe(source: Source, context: Context) -> list[Observation]:
    host = source.resolved() if isinstance(source, HostSource) else None
    source, output = host or source, Output()
    target, options = source.target, source.options
    env, held_back = (
        ({}, []) if isinstance(target, str) else source_environment(options.get("env", {}))
    )
    if host and env:
        env = {name: value for name, value in env.items() if host.passes(name)}
        held_back = list(filter(host.passes, held_back))

    def connect(wanted: ListingOptions) -> Listing:
        deadline = Deadline(source.timeout)
        if isinstance(target, str):
            # Imported here, because a stdio server needs neither TLS nor an HTTP parser.
            from pytest_tool_surface.sources.mcp import remote

            listing = remote.observe(target, options.get("headers", {}), wanted, deadline, output)
        else:
            cwd = context.locate(options.get("cwd", "."))
            listing = stdio.observe(target, cwd, env | {OBSERVING: "1"}, wanted, deadline, output)
        return (
            listing._replace(observation=host.filter_tools(listing.observation))
            if host
            else listing
        )

    try:
        seen = list_eras(
            connect, ListingOptions.of(source, context), is_stream=not isinstance(target, str)
        )
        # Approval would refuse this too, but could not name the likely cause.
        if held_back and context.is_review and not (seen.tools or context.allow_empty):
            raise SourceError("the server listed no tools; set allowEmpty if that is intended")
        return [mask_passed_credentials(seen, source) if host else seen]
    except SourceError as error:
        failure = output.attached_to(error)
    raise note_held_back(failure, held_back if failure.code == "source-failed" else [])
