"""Offline verification, and optionally the gate's checks, as an MCP server on the official SDK."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from pytest_tool_surface import __version__
from pytest_tool_surface.core.errors import as_ours
from pytest_tool_surface.engine.api import inspect_json, verify_json
from pytest_tool_surface.gate import state
from pytest_tool_surface.gate.project import find_root, read_setup_or_defaults
from pytest_tool_surface.gate.runner import Supervision
from pytest_tool_surface.gate.verify import ChecksRun, verify_for_agent
from pytest_tool_surface.harness.tools import bundle_tools, text_arguments

_LAST_POLLS, _POLL_SECONDS = 100, 0.01
_OFFLINE: dict[str, Callable[[str], dict[str, Any]]] = {
    "tool_surface_inspect": inspect_json,
    "tool_surface_verify": verify_json,
}


def serve(*, gate: bool, settings_file: Path | None) -> None:
    tools = {tool.name: tool for tool in _tools() if gate or tool.name in _OFFLINE}

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(tools.values()))

    async def call_tool(
        _context: object, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f"unknown tool; use one of: {', '.join(tools)}")
        try:
            arguments = text_arguments(call.arguments or {}, tools[call.name].input_schema)
            if call.name in _OFFLINE:
                return _result(_OFFLINE[call.name](arguments["manifestJson"]))
            verification = await _verify(settings_file, arguments.get("only"))
            return _result(verification.as_json(), verification.as_text())
        except Exception as error:
            return _result(as_ours(error).as_json(), is_error=True)

    server = Server(
        "tool-surface",
        version=__version__,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    anyio.run(_run, server)


async def _run(server: Server[Any]) -> None:
    """Serve stdio. The SDK drops pending requests when input ends, so it is told of that late."""
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[object] = set()

    async def relay_requests() -> None:
        async with to_server:
            async for item in incoming:
                if isinstance(item, SessionMessage) and type(item.message) is types.JSONRPCRequest:
                    unanswered.add(item.message.id)
                await to_server.send(item)
            # Polls are counted, not timed, because a large manifest blocks the event loop.
            for _ in range(_LAST_POLLS):
                await anyio.sleep(_POLL_SECONDS if unanswered else 0)

    async def relay_replies() -> None:
        async with outgoing, from_server:
            async for item in from_server:
                await outgoing.send(item)
                unanswered.discard(getattr(item.message, "id", None))

    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as relays:
        relays.start_soon(relay_requests)
        relays.start_soon(relay_replies)
        async with replies:
            await server.run(requests, replies, server.create_initialization_options())


def _tools() -> list[types.Tool]:
    shared = bundle_tools()
    inspect, checks = shared["dsh_tool_surface_inspect"], shared["verify"]
    inert = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    return [
        types.Tool(
            name="tool_surface_inspect",
            description=inspect["description"],
            input_schema=inspect["parameters"],
            annotations=inert,
        ),
        types.Tool(
            name="tool_surface_verify",
            description="Judge the observations in a tool-surface manifest against its lock. The "
            "verdict is conformant or drift; the report holds counts and digests, never tool "
            "text. Touches no file.",
            input_schema=inspect["parameters"],
            annotations=inert,
        ),
        # No annotations: the project's commands may do anything, which is what MCP then assumes.
        types.Tool(
            name="verify", description=checks["description"], input_schema=checks["parameters"]
        ),
    ]


async def _verify(settings_file: Path | None, only: str | None) -> ChecksRun:
    finished = threading.Event()

    def work() -> ChecksRun:
        root = find_root(Path.cwd())
        turn = state.open_turn_in(root)
        if turn and settings_file and Path(turn.setup.settings_file) != settings_file.absolute():
            turn = None
        setup = turn.setup if turn else read_setup_or_defaults(root, settings_file)
        return verify_for_agent(setup, only, Supervision(cancelled=finished.is_set))

    try:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
    finally:
        finished.set()


def _result(
    value: dict[str, Any], text: str = "", *, is_error: bool = False
) -> types.CallToolResult:
    content = types.TextContent(type="text", text=text or json.dumps(value))
    return types.CallToolResult(content=[content], structured_content=value, is_error=is_error)
