"""A server object that a fixture returns: from MCP SDK 1.x or 2.x, or from fastmcp.

It is served by its own SDK's stdio code, on streams in memory, and listed by the same client as
any other server. So it shows what it would show over stdio, whatever the SDK's version.
"""

import contextvars
import json
import queue
import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from importlib import import_module
from typing import Any

from pytest_tool_surface.core.errors import SourceError, describe_foreign
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.eras import list_eras
from pytest_tool_surface.sources.mcp.inbox import Deadline, Inbox, Message
from pytest_tool_surface.sources.mcp.listing import Listing, ListingOptions, capture
from pytest_tool_surface.sources.process import Output

_SHUTDOWN_SECONDS = 5.0


def observe_server(value: object, source: Source, context: Context) -> Observation | None:
    """None if `value` is not a server. Raises `SourceError`."""
    core = _low_level_server(value)
    if core is None:
        return None
    output = Output()

    def connect(options: ListingOptions) -> Listing:
        inbox = Inbox(Deadline(source.timeout), output)
        streams = _Streams(inbox)
        variables = contextvars.copy_context()  # The fixture may have set some for the server.
        # In a thread of its own, because the caller's may be running an event loop already.
        thread = inbox.spawn(lambda: variables.run(_run, value, core, streams, output))
        try:
            return capture(streams.send, inbox, options)
        finally:
            streams.close()
            thread.join(_SHUTDOWN_SECONDS)

    try:
        return list_eras(connect, ListingOptions.of(source, context), is_stream=True)
    except SourceError as error:
        failure = output.attached_to(error)
    raise failure


def as_mcp_tools(value: object) -> object:
    """A list or dict of fastmcp's tools, as its server lists them. Other values are unchanged."""
    tools: Any = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(tools, list | tuple) or not tools:
        return value
    if not all(hasattr(type(tool), "to_mcp_tool") for tool in tools):
        return value
    # In fastmcp 2, only the key has a mounted server's prefix, and disabled tools are included.
    names = list(value) if isinstance(value, dict) else [tool.name for tool in tools]
    return [
        tool.to_mcp_tool(name=name)
        for name, tool in zip(names, tools, strict=True)
        if getattr(tool, "enabled", True)
    ]


def _low_level_server(value: object) -> Any:
    """The SDK's `Server`, which each high-level class wraps and none exposes by a public name."""
    attributes = getattr(value, "__dict__", {})
    for candidate in (value, attributes.get("_mcp_server"), attributes.get("_lowlevel_server")):
        for base in type(candidate).__mro__:
            if base.__name__ == "Server" and base.__module__.startswith("mcp.server"):
                return candidate
    return None


class _Streams:
    """The server's stdin and stdout."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def send(self, message: Message, revision: str | None) -> None:
        self._lines.put(json.dumps(message) + "\n")

    def close(self) -> None:
        self._lines.put("")

    async def __aiter__(self) -> AsyncIterator[str]:
        import asyncio

        while line := await asyncio.to_thread(self._lines.get):
            yield line

    async def write(self, text: str) -> None:
        data = text.encode()
        self._inbox.count(len(data))
        self._inbox.deliver(data)

    async def flush(self) -> None:
        pass


def _run(server: Any, core: Any, streams: _Streams, output: Output) -> None:
    import asyncio

    try:
        asyncio.run(_serve(server, core, streams))
    except BaseException as error:
        while inner := getattr(error, "exceptions", None):  # Each task group wraps it once more.
            error = inner[0]
        if isinstance(error, SourceError):
            raise error from None
        output.add_line("".join(traceback.format_exception(error)))
        raise SourceError(f"the fixture's server raised {describe_foreign(error)}") from None
    raise SourceError("the fixture's server stopped before it had listed its tools")


async def _serve(server: Any, core: Any, streams: _Streams) -> None:
    async with AsyncExitStack() as stack:
        if hasattr(server, "_lifespan_manager"):  # fastmcp runs its lifespan itself.
            context = import_module("fastmcp.server.context")
            if hasattr(context, "set_transport"):
                context.set_transport("stdio")  # Otherwise it hides the tools that need a login.
            await stack.enter_async_context(server._lifespan_manager())
        stdio = import_module("mcp.server.stdio").stdio_server(streams, streams)
        read, write = await stack.enter_async_context(stdio)
        stack.callback(streams.close)  # Leaving `stdio_server` waits for both of its streams.
        stack.push_async_callback(write.aclose)
        stack.push_async_callback(read.aclose)  # A lifespan that raises would leave it open.
        await core.run(read, write, core.create_initialization_options())
