"""The file and fixture sources."""

import json

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.saved import observe_file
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
        return observe_file(tmp_path / "saved")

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
        "headers": {"a": "KEY"},
    }
    gemini = {
        "mcpServers": [{"name": "shop", "streamableHttpTransport": {"headers": {"a": "KEY"}}}]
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
    choice = {"type": "allowed_tools", "tools": [{"type": "function", "name": "find"}]}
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
def test_json_lines_give_their_union(saved, encoding, between):
    lines = {"model": "m"}, {"tools": [FIND]}, [SEND, dict(reversed(FIND.items()))]
    observation = saved(*lines, encoding=encoding, between=between)
    assert (observation.tools, observation.unstable) == ((FIND, SEND), False)
    assert saved([FIND], [tool(description="Other.")]).unstable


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
        ([[FIND], SEND], "invalid-observation", "a list of them in"),
        ([{"tools": {}}], "invalid-observation", "not a list"),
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


def with_fixture(project, body, head="@pytest.fixture\ndef tools():"):
    project.plan_fixture(f"import os, pytest\nFIND = {FIND}\n{head}\n    {body}\n")


def test_a_fixture_has_the_suites_other_fixtures(project):
    head = (
        "@pytest.fixture(autouse=True)\n"
        "def role(monkeypatch): monkeypatch.setenv('ROLE', 'owner')\n"
        "@pytest.fixture\n"
        "def tools(tmp_path, caplog):"
    )
    with_fixture(project, "yield [{**FIND, 'name': os.environ['ROLE']}]", head)
    project.approve().assert_outcomes(passed=1)
    project.run("--surface-revision=any").assert_outcomes(passed=1)
    project.show(a=[tool("owner")])
    project.plan({"a": {}})
    project.run().assert_outcomes(passed=1)


def test_the_sdks_objects_are_locked_as_on_the_wire(project):
    project.lock(a=[FIND])
    for value in ("[Tool(**FIND)]", "ListToolsResult(tools=[Tool(**FIND)])", "iter([FIND])"):
        with_fixture(project, f"from mcp.types import ListToolsResult, Tool; return {value}")
        project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("body", "category", "cause"),
    [
        ("pytest.skip()", "source-failed", "raised Skipped at conftest.py:5"),
        ("pytest.xfail()", "source-failed", "raised XFailed"),
        ("raise SystemExit", "source-failed", "raised SystemExit"),
        ("import json; json.loads('')", "source-failed", "raised JSONDecodeError at conftest.py:5"),
        ("yield [FIND]; 1 / 0", "source-failed", "teardown raised ZeroDivisionError"),
        ("return None", "invalid-observation", "found no tools"),
        ("return [{**FIND, 'x': {1, 2}}]", "invalid-observation", "must return JSON values"),
        ("return [{**FIND, 'x': float('nan')}]", "invalid-observation", "NaN"),
    ],
)
def test_a_fixture_that_fails_or_skips_is_no_pass(project, body, category, cause):
    project.lock(a=[FIND])
    with_fixture(project, body)
    result = project.run()
    assert result.ret == pytest.ExitCode.TESTS_FAILED and cause in result.stdout.str()
    assert project.rows()["a"]["categories"] == {category: 1}


def test_a_models_defaults_are_locked(project):
    head = "import pydantic\nclass Find(pydantic.BaseModel):\n    name: str = 'find'\n    description: str = %r\n@pytest.fixture\ndef tools():"
    with_fixture(project, "return [Find()]", head % "One.")
    project.approve().assert_outcomes(passed=1)
    with_fixture(project, "return [Find()]", head % "Any at all.")
    project.run()
    assert project.failures() == {"a": "surface drift: description-changed 1"}


def test_a_parametrized_fixture_is_named_as_the_cause(project):
    with_fixture(project, "return [FIND]", "@pytest.fixture(params=[1, 2])\ndef tools():")
    assert "cannot use a parametrized fixture" in project.approve().stdout.str()


def test_a_parametrized_autouse_fixture_can_be_overridden_as_advised(project):
    head = "@pytest.fixture(autouse=True, params=[1, 2])\ndef db(): pass\n@pytest.fixture\ndef tools():"
    with_fixture(project, "return [FIND]", head)
    (project.path / "agent.surface.yaml").rename(project.write("sub/a.surface.yaml", ""))
    assert "override it" in project.approve().stdout.str()
    project.write("sub/conftest.py", "import pytest\n@pytest.fixture\ndef db(): pass")
    project.approve().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("@pytest.fixture\nasync def tools():", "return [FIND]"),
        ("@pytest.fixture\nasync def tools():", "yield [FIND]"),
        ("async def listed(): return [FIND]\n@pytest.fixture\ndef tools():", "return listed()"),
    ],
)
def test_a_fixture_that_nothing_awaits_is_named_as_the_cause(project, head, body):
    project.lock(a=[FIND])
    with_fixture(project, body, head)
    for run in (project.run, project.approve):
        assert "nothing awaits this fixture" in run("-p", "no:asyncio").stdout.str()
    with_fixture(project, "import asyncio; return asyncio.run(asyncio.sleep(0, [FIND]))")
    project.run().assert_outcomes(passed=1)


def test_a_missing_fixture(project):
    project.plan({"a": {"source": {"fixture": "tools"}}})
    assert "there is no such fixture" in project.approve().stdout.str()


def test_approval_runs_a_fixture_twice(project):
    with_fixture(project, "return [{**FIND, 'x': os.urandom(4).hex()}]")
    project.approve()
    assert project.failures() == {
        "a": "surface fault: unexpected-surface 1, unstable-observation 1"
    }
    assert not project.manifest.exists()


def test_a_failed_teardown_takes_the_approval_back(project):
    with_fixture(project, "yield [FIND]; 1 / 0", "@pytest.fixture(scope='session')\ndef tools():")
    assert project.approve().ret == pytest.ExitCode.TESTS_FAILED
    assert not project.manifest.exists()
