"""Whatever an agent sends, it gets a reply or causes an error that does not quote it."""

import json
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources.agent.model import Model
from pytest_tool_surface.sources.agent.recorder import RequestRecorder
from pytest_tool_surface.sources.agent.route import Route
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.process import Output
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from tests.sources.programs import MARKER

WORDS = """
    tools name type function run_code system messages input role content text stream model
    toolConfig toolSpec anthropic_version functionDeclarations result method
    tool_addition tool definition configuration_update add mcp_list_tools container thread id
    properties required object enum anyOf $ref # minimum items
"""
TARGETS = """
    /v1/chat/completions /v1/responses /v1/messages /v1/models/m:streamGenerateContent?alt=sse
    /model/m/converse-stream /model/m/invoke /model/m/invoke-with-response-stream /other
    /api/chat /v2/chat /v1beta/interactions
"""
words = st.sampled_from([*WORDS.split(), MARKER, "\ud800"])
values = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(
    st.sampled_from(TARGETS.split()),
    st.dictionaries(words, values, max_size=3),
    st.sampled_from([None, "run_code", {"reply": {"name": {}}}]),
    values,
)
@example("/v1/messages", {"messages": [{"role": [], "content": [1]}], "system": 1}, "run_code", 1)
def test_any_request_is_answered_or_refused(target, body, step, schema):
    if step == "run_code":
        body |= {"tools": [{"name": step, "input_schema": schema}]}
    elif step is not None:
        body |= {"tools": [], "format": schema}
    capture = RequestRecorder(Source(SOURCE_TYPES["command"], ()), Context(Path()), Route())
    route = Route([step] if step else [])
    model = Model(lambda request: bool(capture.add(request)), route, Output(), close_on_fault=True)
    response = model.answer("POST", target, json.dumps(body).encode())
    if response is None:
        assert MARKER not in model.fault.message
    else:
        assert response.status == 200 or step is None
