"""Every tool in a request is read, or the request fails."""

import io
import json
from collections.abc import Iterable

import pydantic
import pytest

from pytest_tool_surface import load_lock
from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.saved.reader import observe_object
from tests.builders import tool
from tests.sources.programs import MARKER, fault_of, names

FIND, SEND = tool(), tool("send")
REQUEST = {"model": "m", "messages": [], "tools": [FIND]}
TEXT = json.dumps({"system": "Be brief.", "tools": [SEND]})


@pytest.mark.parametrize(
    "line",
    [
        {"modelId": "m", "body": TEXT},
        {"modelId": "m", "body": TEXT.encode()},
        {"model": "m", "request": {"body": {"toolConfig": {"tools": [SEND]}}}},
        {"model": "m", "body": {"input": [{"type": "additional_tools", "tools": [SEND]}]}},
        {"model": "m", "extra_body": {"functions": [SEND]}},
    ],
)
def test_a_wrapped_request_is_read(line):
    assert names(observe_object([REQUEST, line])) == ["find", "send"]


def test_a_body_in_a_string_is_read_whole_or_fails():
    line = {"modelId": "m", "body": TEXT}
    assert observe_object(line, include_prompt=True).instructions == "Be brief."
    for text in (TEXT[:-9], MARKER):
        with pytest.raises(SourceError, match="`body` is not JSON"):
            observe_object({**line, "body": text})


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"fallbacks": [{"model": "n", "tools": [SEND]}]}, "/fallbacks/0/tools"),
        ({MARKER: {"a": {"b": SEND}}}, "/<key 4>/<key 1>/<key 1>"),
        ({MARKER: [{"name": "send", "parameters": {"properties": {}}}]}, "/<key 4>"),
        ({MARKER: TEXT}, "/<key 4>"),
        ({"contents": [{"parts": [{"functionDeclarations": [{"name": "a"}]}]}]}, "/contents/0/"),
        ({"tool_ids": [MARKER]}, "/tool_ids"),
        ({"extra_body": {f"mcp_{MARKER}": {"a": 1}}}, "/extra_body/<key 1>"),
    ],
)
def test_tools_in_a_place_that_we_do_not_read_fail_by_that_place(fields, place):
    assert fault_of(observe_object, {**REQUEST, **fields}).message.startswith(place)


@pytest.mark.parametrize(
    "fields",
    [
        {"fallbacks": [{"model": "n"}, {"model": "o", "tools": [FIND]}]},
        {"standard_built_in_tools_params": {"web_search_options": None}},
        {"parallel_tool_calls": True, "max_tool_calls": 3, "tool_ids": [], "top_k": {"a": 1}},
        {"messages": [{"role": "user", "content": TEXT}], "system": TEXT},
        {"messages": [{"role": "tool", "content": [{"tools": [SEND]}]}, {"type": "tool"}]},
        {"messages": [{"content": [{"toolResult": {"content": [{"json": {"tools": [SEND]}}]}}]}]},
        {"contents": [{"parts": [{"functionResponse": {"response": {"tools": [SEND]}}}]}]},
        {"input": [{"type": "function_call_output", "output": [SEND]}]},
        {"text": {"format": {"schema": {"properties": {"input_schema": {}, "tools": {"a": {}}}}}}},
        {"metadata": {"tools": [SEND]}, "conversation": [{"role": "user"}]},
    ],
)
def test_data_that_only_mentions_tools_is_passed_over(fields):
    assert observe_object({**REQUEST, **fields}).tools == (FIND,)


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": MARKER},
        {"previous_interaction_id": MARKER},
        {"conversation": MARKER},
        {"conversation": {"id": MARKER}},
        {"thread": {"type": "continue", "previous_message_id": MARKER}},
        {"input": [{"type": "item_reference", "id": MARKER}]},
        {"input": [{"id": MARKER}]},
        {"body": {"previous_response_id": MARKER}},
    ],
)
def test_a_stored_conversation_fails_unless_the_log_has_its_earlier_turn(fields):
    request = {**REQUEST, **fields}
    assert "an earlier conversation" in fault_of(observe_object, request).message
    assert names(observe_object([{**REQUEST, "response": {"id": MARKER}}, request])) == ["find"]


def test_a_request_to_a_hosted_agent_fails():
    request = {"agent": MARKER, "input": "Hello."}
    assert "a hosted agent" in fault_of(observe_object, [REQUEST, request]).message


def test_a_rule_sees_the_members_of_a_group(project):
    inner = {"name": "danger", "tools": [{"name": "delete_album"}]}
    groups = [{"name": "Browse", "description": "Look.", "tools": [FIND, inner]}]
    expected = ["Browse", "Browse.find", "Browse.danger", "Browse.danger.delete_album"]
    assert names(observe_object(groups)) == expected
    project.show(a=groups)
    project.plan({"a": {"rules": {"deny": ["delete_*"]}}})
    assert "rule-violated" in project.approve().stdout.str()


@pytest.mark.parametrize(
    "group",
    [
        {"name": "a", "children": [SEND]},
        {"name": "a", "tools": {"send": {"description": "Send."}}},
        {"name": "a", "tools": ["send"]},
        {"type": "group", "functions": [{"name": "send"}]},
        {"a": {"tools": [SEND]}},
    ],
)
def test_a_group_in_another_form_fails(group):
    assert fault_of(observe_object, [FIND, group]).code == "invalid-observation"


class Message(pydantic.BaseModel):
    content: Iterable[str]


class Stream:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return self.items


def test_a_check_never_changes_the_request(project):
    project.lock(a=REQUEST)
    lock = load_lock(project.manifest)
    for wrap in (lambda items: {"content": items}, lambda items: Message(content=items), Stream):
        items = iter(["Hello."])
        result = lock.check("a", {**REQUEST, "messages": [wrap(items)]})
        assert "iterator" in str(result) and list(items) == ["Hello."]
    upload = io.BytesIO(b"Hello.")
    assert not lock.check("a", {**REQUEST, "messages": [{"file": upload}]}) and not upload.tell()
    assert lock.check("a", {**REQUEST, "messages": {"a": {"role": "user"}}.values()})
    assert lock.check("a", {**REQUEST, "previous_response_id": "resp_1"})
