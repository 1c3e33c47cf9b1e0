"""Whatever a server sends gives a result or a coded error, and the error never quotes it."""

import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.inbox import Deadline, Inbox
from pytest_tool_surface.sources.mcp.listing import ListingOptions, capture
from pytest_tool_surface.sources.process import Output
from tests.sources.programs import MARKER

KEYS = (
    "result error id method code data supported protocolVersion capabilities instructions tools "
    "prompts name nextCursor resultType"
)
words = st.sampled_from([*KEYS.split(), MARKER, "\ud800"])
values = st.recursive(
    st.none() | st.integers(-32700, 3) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
changes = st.dictionaries(words, values, max_size=2)
RESULT = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"prompts": {}},
    "tools": [{"name": "a"}],
    "prompts": [],
}


@settings(max_examples=150)
@given(changes, changes, st.integers(0, 400), st.binary(max_size=2))
def test_any_reply(envelope, result, at, damage):
    inbox = Inbox(Deadline(30), Output())

    def send(request, revision):
        if "id" in request and "method" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": RESULT}
            line = json.dumps({**reply, "result": RESULT | result, **envelope}).encode()
            inbox.deliver(line[:at] + damage + line[at + 1 :])
            inbox.deliver(json.dumps(reply).encode())

    try:
        seen = capture(
            send, inbox, ListingOptions((), ("tools", "prompts"), None, None, None, Context(Path()))
        ).observation
    except SourceError as error:
        assert MARKER not in error.message
    else:
        assert all(isinstance(tool["name"], str) for tool in seen.tools)
