"""Reading saved tools, in every provider's shape."""

import json

import pydantic
import pytest
from mcp.types import ListToolsResult, Tool

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.saved.file import observe_files
from pytest_tool_surface.sources.saved.reader import observe_object
from tests.builders import DATA, DIMENSIONS, THEN, drift, tool

FIND, SEND = tool(), tool("send")
NAMES = {
    "anthropic": "find_order web_search tool_search_tool_regex <browser_toolset_20260801> bash",
    "bedrock-converse": "find_order example_system_tool",
    "fastmcp": "find_order ship",
    "gemini": "find_order refund <googleSearch> <codeExecution>",
    "gemini-snake-case": "find_order refund <google_search> <code_execution>",
    "openai-agents-request-tools": "find_order <web_search> transfer_to_billing",
    "openai-chat": "find_order ping run_query",
    "openai-responses": "find_order run_query <web_search> <file_search> <tool_search> archive "
    "archive.find_order <mcp:shop>",
    "pydantic-ai-request-tools": "find_order final_result",
    "pydantic-ai-tooldefinitions": "find_order final_result",
}


@pytest.fixture
def saved(tmp_path):
    def observe(*values, encoding="utf-8", between="\n"):
        text = between.join(each if isinstance(each, str) else json.dumps(each) for each in values)
        (tmp_path / "saved").write_bytes(text.encode(encoding))
        return observe_files([tmp_path / "saved"])

    return observe


def leaves(text):
    """Each spelling of `text` in which one scalar is another."""
    lines = json.dumps(json.loads(text), indent=0).splitlines()
    for index, line in enumerate(lines):
        if not line.rstrip(",").endswith(tuple("[]{}")):
            key = line.partition(": ")[0] + ": " if '": ' in line else ""
            yield (
                line,
                "".join(
                    [*lines[:index], key, '"other"', "," * line.endswith(","), *lines[index + 1 :]]
                ),
            )


@pytest.mark.parametrize("path", sorted(DATA.glob("shapes/*.json")), ids=lambda path: path.stem)
def test_every_shape(path, saved):
    text = path.read_text()
    tools = saved(text).tools
    assert [each["name"] for each in tools] == NAMES.get(path.stem, "find_order").split()
    assert drift(tools, tools) == {}
    reworded = saved(text.replace("Find one order.", "Other.")).tools
    assert drift(tools, reworded) == {"description-changed": 1}
    assert "input-schema-changed" in drift(tools, saved(text.replace("order_id", "other")).tools)
    unlocked = set()
    for line, other in leaves(text):
        try:
            if not drift(tools, saved(other).tools):
                unlocked.add(line.rstrip(","))
        except SourceError:
            pass
    assert unlocked <= {
        *('"jsonrpc": "2.0"', '"id": 2', '"ttlMs": 0', '"cacheScope": "private"'),
        *('"name": "shop"', '"version": ""', '"authorization": "PLACEHOLDER"', '"type": "default"'),
    }


def test_a_list_of_requests_or_pages_is_read_as_their_lines_are(saved):
    requests = [{"model": "m"}, {"model": "m", "tools": [FIND]}, {"tools": [SEND, FIND]}]
    pages = [
        {"jsonrpc": "2.0", "result": {"tools": [FIND], "nextCursor": "2"}},
        {"jsonrpc": "2.0", "result": {"tools": [SEND]}},
    ]
    assert saved(requests).tools == saved(pages).tools == (FIND, SEND)
    space = {"type": "namespace", "name": "n", "tools": [FIND]}
    assert [each["name"] for each in saved([space]).tools] == ["n", "n.find"]
    for partial in (pages[:1], [*requests, FIND]):
        with pytest.raises(SourceError):
            saved(partial)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_event_stream(saved, line_end, encoding):
    tools = [tool(description="One.\ndata: two\nid: 3"), SEND]
    response = json.dumps({"jsonrpc": "2.0", "id": 2, "result": {"tools": tools}}, indent=1)
    lines = [": ping", "id: 1", "retry: 50", "data:", "", "event: message"]
    lines += [f"data: {line}" for line in response.splitlines()]
    assert list(saved(*lines, between=line_end, encoding=encoding).tools) == tools
    with pytest.raises(SourceError, match="not JSON"):
        saved(*lines[:-1], between=line_end, encoding=encoding)


def test_the_credentials_of_a_hosted_server_are_dropped(saved):
    hosted = {
        "type": "mcp",
        "server_label": "shop",
        "authorization": "KEY",
        "headers": {"X-Api-Key": "KEY"},
    }
    gemini = {
        "mcpServers": [
            {"name": "shop", "streamableHttpTransport": {"headers": {"X-Api-Key": "KEY"}}}
        ]
    }
    shown = json.dumps(saved([hosted, gemini]).tools)
    assert shown.count("shop") == 3 and "KEY" not in shown


def test_tools_that_a_request_switches_on_outside_its_list(saved):
    def request(url, token):
        servers = [{"type": "url", "url": url, "name": "shop", "authorization_token": token}]
        return saved({"tools": [FIND], "mcp_servers": servers}).tools

    assert drift(request("a", "1"), request("a", "2")) == {}
    assert drift(request("a", "1"), request("b", "1")) == {"other-fields-changed": 1}
    searching = saved({"tools": [FIND], "web_search_options": {}}).tools
    assert drift([FIND], searching) == {"tool-added": 1}


def test_tools_in_another_part_of_a_request(saved):
    choice = {"type": "allowed_tools", "tools": ["find", "send"]}
    for part in ("additionalModelRequestFields", "config", "extra_body"):
        assert saved({"tools": [FIND], "tool_choice": choice, part: {"tools": [SEND]}}).tools == (
            FIND,
            SEND,
        )


def test_a_prompt_is_locked_only_where_it_holds_the_tools(saved):
    block = "## Writing code for run_code\n```ts\nfind(): void\n```\nIn /home."
    for tools, prompt, locked in (
        ([tool("run_code"), FIND], "It is Monday.", None),
        ([tool("run_code"), FIND], block, "find(): void\n"),
        ([tool("run_code")], "find()", "find()"),
    ):
        assert saved({"model": "m", "system": prompt, "tools": tools}).instructions == locked


def test_a_wrapper_hides_no_field(saved):
    before, after = (
        [{"type": "function", "x": n, "function": {"name": "a", "x": 0}}] for n in (1, 2)
    )
    assert drift(saved(before).tools, saved(after).tools) == {"other-fields-changed": 1}


def test_tools_in_a_requests_input(saved):
    body = {
        "instructions": "A prompt.",
        "input": ["hi", {"type": "additional_tools", "tools": [FIND]}],
    }
    assert (saved(body).tools, saved(body).instructions) == ((FIND,), None)


@pytest.mark.parametrize(
    ("encoding", "between"), [("utf-8-sig", "\r\n\r\n"), ("utf-16", "\n\ufeff")]
)
def test_json_lines_give_each_distinct_list(saved, encoding, between):
    lines = {"model": "m"}, {"tools": [FIND]}, [SEND, dict(reversed(FIND.items()))]
    observation = saved(*lines, encoding=encoding, between=between)
    assert (observation.tools, observation.toolsets) == ((FIND, SEND), ((0,), (1, 0)))
    other = tool(description="Other.")
    redefined = saved([FIND], [other], [FIND])
    assert (redefined.tools, redefined.toolsets) == ((FIND, other), ((0,), (1,)))
    assert not redefined.unstable


def test_pages_and_instructions(saved):
    hello = {
        "result": {
            "protocolVersion": "x",
            "capabilities": {"tools": {}},
            "instructions": "Be brief.",
        }
    }
    first = {"result": {"tools": [FIND], "nextCursor": "2"}}
    observation = saved(
        hello,
        {"method": "notifications/message"},
        first,
        {"result": {"tools": [SEND], "nextCursor": None}},
    )
    assert (observation.tools, observation.instructions) == ((FIND, SEND), "Be brief.")
    assert drift([FIND], saved(first, {"tools": [FIND]}).tools) == {"duplicate-tool": 1}


@pytest.mark.parametrize(
    ("values", "category", "cause"),
    [
        ([{"tools": [FIND], "nextCursor": "2"}], "source-failed", "a page is unread"),
        ([[FIND], {"error": {"code": 1}}], "source-failed", "is an error"),
        ([{"resultType": "input_required", "tools": []}], "source-failed", "not complete"),
        ([""], "invalid-observation", "it is empty"),
        ([[FIND], "{"], "invalid-observation", "line 2, column 2"),
        ([[FIND], {"a": {"b": {"tools": [SEND]}}}], "invalid-observation", "found no tools"),
        ([{"model": "m"}], "invalid-observation", "found no tools"),
        ([[FIND], {"name": "send"}], "invalid-observation", "found no tools"),
        ([[FIND], {"model": "m", "send": SEND}], "invalid-observation", "deeper inside"),
        ([{"tools": "all"}], "invalid-observation", "not a list"),
        ([{"tools": {"find": True}}], "invalid-observation", "entry 1 of the map"),
        ([[tool(f"t{n}")] for n in range(257)], "invalid-observation", "more than 256 different"),
        ([[FIND, {"description": "x"}]], "invalid-observation", "entry 2"),
        ([[{"type": "function"}]], "invalid-observation", "entry 1 of the list has no name"),
        ([[tool(f"t{n}") for n in range(4097)]], "invalid-observation", "more than 4096"),
        ([{"tools": [], "recordedAt": "1/2/2026"}], "invalid-observation", "with its zone"),
        ([{"tools": [], "agentScope": "a"}], "invalid-observation", "'permissionMode'"),
    ],
)
def test_what_cannot_be_read_whole(saved, values, category, cause):
    with pytest.raises(SourceError, match=cause) as caught:
        saved(*values)
    assert caught.value.code == category


def test_a_saved_observation_brings_its_own_evidence(project):
    stamp = {**DIMENSIONS, "agentScope": "owner", "deploymentRevision": "r1", "recordedAt": THEN}
    project.lock(a={**stamp, "tools": [FIND]}, b=[FIND])
    assert '"agentScope": "owner"' in project.manifest.read_text()
    project.run("--surface-revision=r1")
    assert project.failures() == {"b": "surface drift: revision-mismatch 1"}


def test_changed_instructions(project):
    project.lock(a={"tools": [FIND], "instructions": "Be brief."})
    for tools in ({"tools": [FIND], "instructions": "Be bold."}, [FIND]):
        project.show(a=tools)
        project.run()
        assert project.failures() == {"a": "surface drift: instructions-changed 1"}


def test_a_path_may_use_a_variable(project, monkeypatch):
    project.lock(a=[FIND])
    project.plan({"a": {"source": {"file": "${SAVED_IN}/a.json"}}})
    assert "the environment variable SAVED_IN; set it" in project.run().stdout.str()
    monkeypatch.setenv("SAVED_IN", str(project.path))
    project.run().assert_outcomes(passed=1)


def test_a_read_only_hint_may_be_in_snake_case(project):
    project.show(a=[tool(annotations={"read_only_hint": True})])
    project.plan({"a": {"rules": {"readOnly": True}}})
    project.approve().assert_outcomes(passed=1)


def test_a_tool_that_one_list_gains_from_another_is_drift(project):
    project.lock(a=[{"tools": [FIND]}, {"tools": [SEND]}])
    project.show(a=[{"tools": [FIND, SEND]}, {"tools": [SEND]}])
    project.run()
    assert "toolset-changed" in project.failures()["a"]


def test_the_sdks_objects_are_locked_as_on_the_wire():
    for value in ([Tool(**FIND)], ListToolsResult(tools=[Tool(**FIND)]), iter([FIND])):
        assert drift([FIND], observe_object(value).tools) == {}


def test_a_models_defaults_are_locked():
    class Find(pydantic.BaseModel):
        name: str = "find"
        description: str = "One."
        title: str | None = None

    assert observe_object([Find()]).tools == ({"name": "find", "description": "One."},)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "found no tools"),
        ([{**FIND, "x": {1, 2}}], "must be made of JSON values"),
        ([{**FIND, "x": float("nan")}], "NaN"),
    ],
)
def test_a_value_that_is_not_json(value, cause):
    with pytest.raises(SourceError, match=cause) as caught:
        observe_object(value)
    assert caught.value.code == "invalid-observation"
