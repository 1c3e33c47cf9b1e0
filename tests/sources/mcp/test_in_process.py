import asyncio
import threading
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
from mcp.server import MCPServer

from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.in_process import as_mcp_tools, observe_server
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from tests.sources.programs import MARKER, fault_of, names


def observe(value, **options):
    return observe_server(
        value, Source(SOURCE_TYPES["fixture"], "server", options), Context(Path())
    )


def shop(**options):
    server = MCPServer("shop", instructions="Be brief.", **options)
    server.add_tool(lambda order: "", name="refund")
    server.prompt("greet")(lambda: "")
    server.resource("shop://hours", name="hours")(lambda: "")
    server.resource("shop://orders/{number}", name="order")(lambda number: "")
    return server


def test_a_server_gives_its_tools_and_instructions_and_what_is_included():
    seen = observe(shop())
    assert (names(seen), seen.texts) == (["refund"], {"instructions": "Be brief."})
    seen = observe(shop(), include=["prompts", "resources", "systemPrompt"])
    assert [entry["name"] for entry in seen.prompts + seen.resources] == ["greet", "hours", "order"]


def test_the_caller_may_be_running_an_event_loop():
    async def main():
        return observe(shop())

    assert names(asyncio.run(main())) == ["refund"]


def test_the_lifespan_runs_to_its_end_and_no_thread_is_left():
    ended = []

    @asynccontextmanager
    async def lifespan(server):
        server.add_tool(lambda: "", name="from_lifespan")
        yield
        ended.append(True)

    before = set(threading.enumerate())
    assert names(observe(shop(lifespan=lifespan))) == ["refund", "from_lifespan"]
    assert ended and set(threading.enumerate()) <= before


def test_an_exception_is_named_without_its_text():
    @asynccontextmanager
    async def lifespan(server):
        yield {}[MARKER]

    fault = fault_of(observe, shop(lifespan=lifespan))
    assert "raised KeyError at test_in_process.py" in fault.message
    assert MARKER in fault.output


@pytest.mark.parametrize(
    "value", [None, [], {}, [{"name": "a"}], {"tools": []}, Mock(), [Mock()], MCPServer]
)
def test_other_values_are_left_alone(value):
    assert observe(value) is None
    assert as_mcp_tools(value) is value
