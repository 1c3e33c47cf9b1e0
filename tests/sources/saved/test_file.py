"""The forms that a `file` source reads."""

import base64
import gzip
import json
import subprocess
import sys

import pytest
import yaml

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.saved import file
from pytest_tool_surface.sources.saved.reader import observe_object, observe_text
from tests.builders import source, tool
from tests.sources.programs import MARKER, names

FIND, SEND = tool(), tool("send")
REQUEST = {"model": "m", "messages": [{"role": "system", "content": "Be brief."}], "tools": [FIND]}
LIST = {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}
JSON = {"Content-Type": ["application/json"]}
NOON = 1_772_366_400_000


@pytest.fixture
def observe(tmp_path):
    folder = tmp_path / "[a] project"

    def write_and_observe(files, target=None, **options):
        for name, value in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            dump = yaml.safe_dump if name.endswith(".yaml") else json.dumps
            text = value if isinstance(value, str) else dump(value, sort_keys=False)
            (folder / name).write_bytes(text.encode())
        return file.observe(source("file", target or name, **options), Context(folder))[0]

    return write_and_observe


def fault_of(observe, *arguments):
    with pytest.raises(SourceError) as caught:
        observe(*arguments)
    assert MARKER not in repr(caught.value)
    return caught.value


def unnamed(definition):
    return {key: value for key, value in definition.items() if key != "name"}


def answer(**result):
    return {"jsonrpc": "2.0", "id": 2, "result": result}


def cassette(*exchanges):
    return {"interactions": list(exchanges), "version": 1}


def exchange(body, response=None, status=200, headers=JSON):
    body = json.dumps(body) if isinstance(body, dict) else body
    return {
        "request": {"method": "POST", "uri": "http://host/", "headers": headers, "body": body},
        "response": {"status": {"code": status}, "body": {"string": response}, "headers": {}},
    }


def har(*entries):
    return {"log": {"version": "1.2", "entries": list(entries)}}


def entry(body, **content):
    request = {
        "headers": [{"name": "content-type", "value": "application/json"}],
        "bodySize": 9,
        "postData": body and {"mimeType": "application/json", "text": json.dumps(body)},
    }
    response = {"status": 200, "content": {"mimeType": "application/json", **content}}
    return {"startedDateTime": "2026-03-01T12:00:00.000Z", "request": request, "response": response}


FORMS = {
    "list": [FIND, SEND],
    "map": {"find": unnamed(FIND), "send": SEND},
    "map under tools": {"resources": {"a": {}}, "tools": {"find": FIND, "send": unnamed(SEND)}},
    "empty cursor": answer(tools=[FIND, SEND], nextCursor=""),
    "cassette": cassette(exchange({**REQUEST, "tools": [FIND, SEND]})),
    "har": har(entry({**REQUEST, "tools": [FIND, SEND]})),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_tools_from_json_yaml_and_memory(observe, form):
    seen = [observe({"a.json": form}), observe({"a.yaml": form})]
    seen += [observe_object(form), observe_text(json.dumps(form))]
    assert [(each.tools, each.toolsets) for each in seen] == [((FIND, SEND), ())] * 4


@pytest.mark.parametrize("name", ["tools", "error", "result", "model", "name", "log", "parameters"])
def test_a_tool_in_a_map_may_have_any_name(observe, name):
    assert names(observe({"a.json": {name: unnamed(FIND), "send": SEND}})) == [name, "send"]


def test_a_key_that_differs_from_the_name_is_locked_too(observe):
    assert observe({"a.json": {"search": FIND}}).tools == ({**FIND, "mapKey": "search"},)


@pytest.mark.parametrize(
    "definition",
    [FIND, {"name": "find", "description": "a"}, {"type": "function", "function": FIND}],
)
def test_one_tool(observe, definition):
    assert names(observe({"a.snap": definition})) == ["find"]


@pytest.mark.parametrize("target", ["snaps", "snaps/", "snaps/**/*", "s*", "snaps\\**"])
def test_a_folder_or_pattern_is_one_list_in_the_order_of_its_paths(observe, target):
    files = {"snaps/b/send.yaml": SEND, "snaps/a.snap": FIND, "snaps/.DS_Store": "\0"}
    seen = observe({**files, "snaps/a.surface.json": "{}"}, target)
    assert (seen.tools, seen.toolsets) == ((FIND, SEND), ())


def test_a_name_with_brackets_is_not_a_pattern_if_the_file_exists(observe):
    assert names(observe({"a.json": [SEND], "[a].json": [FIND]})) == ["find"]


def test_requests_in_a_folder_are_distinct_lists(observe):
    files = {"r/1.json": REQUEST, "r/2.json": {**REQUEST, "tools": [FIND, SEND]}}
    assert observe(files, "r").toolsets == ((0,), (0, 1))


@pytest.mark.parametrize("content", ["# Notes", "", {"title": "x"}, unnamed(SEND)])
def test_a_file_that_is_not_understood_fails_the_folder_without_its_name(observe, content):
    error = fault_of(observe, {"d/a.json": FIND, f"d/{MARKER}": content}, "d")
    assert error.message.startswith("file 2 of 2: ") and MARKER in error.output
    assert names(observe({}, "d/*.json")) == ["find"]


def test_a_pattern_that_matches_nothing_fails(observe):
    assert "has no files" in fault_of(observe, {"a.json": FIND}, "*.snap").message


def test_yaml_documents_are_read_like_json_lines(observe):
    text = "---\nname: a\ndescription: 2026-01-01\n---\n---\nname: b\nparameters: {maximum: 1.0}\n"
    assert json.dumps(observe({"a.yml": text}).tools) == json.dumps(
        [{"name": "a", "description": "2026-01-01"}, {"name": "b", "inputSchema": {"maximum": 1}}]
    )


def test_a_json_file_does_not_import_yaml(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([FIND]))
    program = (
        "import sys, pathlib; from pytest_tool_surface.sources.saved.file import observe_files;"
        "observe_files([pathlib.Path('a.json')]); assert 'yaml' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_fastmcp_inspect_gives_its_instructions_and_a_stable_order_of_tags(observe):
    def inspected(*tags):
        listed = {**FIND, "key": "tool:find@", "tags": tags}
        return observe({"a.json": {"server": {"instructions": "Be brief."}, "tools": [listed]}})

    assert inspected("a", "b") == inspected("b", "a")
    assert inspected().instructions == "Be brief."


def test_the_plans_options_reach_the_reader(observe):
    files = {"a.yaml": cassette(exchange({**REQUEST, "preset": "x"}))}
    assert "allowPresets" in fault_of(observe, files).message
    assert observe(files, allowPresets=True, include=["systemPrompt"]).instructions == "Be brief."


def test_a_cassette_of_an_mcp_session(observe):
    hello = {**LIST, "method": "initialize"}
    page = f"event: message\ndata: {json.dumps(answer(tools=[FIND], nextCursor='2'))}\n\n"
    recorded = cassette(
        exchange({**LIST, "method": "server/discover"}, json.dumps({"error": {"code": -32601}})),
        exchange(hello, json.dumps(answer(capabilities={"tools": {}}, instructions="Be brief."))),
        exchange(LIST, "Log in.", status=401),
        exchange(LIST, page),
        exchange(LIST, gzip.compress(json.dumps(answer(tools=[SEND])).encode())),
        exchange({**LIST, "method": "tools/call", "params": {"tools": [{"name": "x"}]}}),
    )
    seen = observe({"a.yaml": recorded})
    assert (seen.tools, seen.toolsets, seen.instructions) == ((FIND, SEND), (), "Be brief.")


def test_a_har_file_gives_its_time_and_decodes_its_content(observe):
    text = base64.b64encode(json.dumps(answer(tools=[FIND])).encode()).decode()
    seen = observe({"a.har": har(entry(LIST, text=text, encoding="base64"))})
    assert (seen.tools, seen.recorded_at) == ((FIND,), NOON)


def test_a_cassette_is_dated_by_its_response(observe):
    recorded = exchange(REQUEST)
    recorded["response"]["headers"]["Date"] = ["Sun, 01 Mar 2026 12:00:00 GMT"]
    assert observe({"a.yaml": cassette(recorded)}).recorded_at == NOON


def test_other_traffic_is_passed_over(observe):
    others = [exchange(None), exchange("a=1&b=2", headers={}), exchange(b"\xff\0", headers={})]
    others += [exchange({"instructions": "Leave at the door."}), exchange("[1, 2]")]
    seen = observe({"a.yaml": cassette(*others, exchange(REQUEST))})
    assert (seen.tools, seen.instructions) == ((FIND,), None)
    assert "found no tools" in fault_of(observe, {"a.yaml": cassette(*others)}).message


@pytest.mark.parametrize(
    ("recorded", "cause"),
    [
        (exchange('{"model": "m", "too'), "its body is not JSON"),
        (exchange(None, headers={**JSON, "Content-Length": ["9"]}), "was not recorded"),
        (entry(None), "was not recorded"),
        (exchange(f"--part\n\n{json.dumps(REQUEST)}", headers={}), "its body is not JSON"),
        (exchange(b"\x1b\xff", headers={"Content-Encoding": "br"}), "not valid Unicode"),
        (exchange({"requests": [{"params": REQUEST}]}), "deeper inside"),
        (exchange(LIST, "", status=202), "was not recorded"),
        (exchange(LIST, json.dumps({"jsonrpc": "2.0", "error": {"code": 1}})), "is an error"),
        ({"response": {}}, "has no request"),
    ],
)
def test_traffic_that_could_hold_tools_is_never_skipped(observe, recorded, cause):
    message = fault_of(observe, {"a.yaml": cassette(exchange(REQUEST), recorded)}).message
    assert message.startswith("recorded request 2: ") and cause in message


def test_a_log_is_as_old_as_the_list_that_has_gone_unseen_for_longest():
    def logged(seconds, *tools):
        return {"model": "m", "startTime": seconds, "model_parameters": {"tools": list(tools)}}

    log = [logged(100.5, FIND), logged(200.5, SEND), logged(300.5, FIND), logged(50, FIND)]
    assert observe_object(log).recorded_at == 200_500
    assert observe_object([*log, {"model": "m", "tools": [FIND, SEND]}]).recorded_at is None


def streamed(form, body):
    data = base64.b64encode(body.encode()).decode()
    recorded = cassette(exchange(REQUEST), exchange("STREAM"))
    return {"a.yaml": yaml.safe_dump(recorded, sort_keys=False).replace("STREAM", form % data)}


@pytest.mark.parametrize(
    "form",
    [
        "!!python/object/new:_io.BytesIO {state: !!python/tuple [!!binary '%s', 0, null]}",
        "!!python/object/apply:builtins.iter {args: [[' ', !!binary '%s']], state: 0}",
    ],
)
def test_a_streamed_body_is_read(observe, form):
    assert names(observe(streamed(form, json.dumps({"tools": [SEND]})))) == ["find", "send"]
    assert "not JSON" in fault_of(observe, streamed(form, '{"too')).message


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("!!python/object/apply:builtins.iter {args: [[]]} #%s", "was not recorded"),
        ("!!python/object:app.Upload {buffer: !!binary '%s'}", "deeper inside"),
    ],
)
def test_a_body_in_a_form_that_we_cannot_read_fails(observe, form, cause):
    assert cause in fault_of(observe, streamed(form, json.dumps(REQUEST))).message


def test_tools_on_a_websocket_fail_a_har_file(observe):
    socket = {"request": {}, "_webSocketMessages": [{"data": json.dumps(REQUEST)}]}
    assert "WebSocket" in fault_of(observe, {"a.har": har(entry(REQUEST), socket)}).message


def test_a_recorded_conversation_must_start_in_the_recording(observe):
    first = exchange(REQUEST, 'data: {"response": {"id": "resp_12"}}')
    second, stray = (
        exchange({**REQUEST, "previous_response_id": turn}) for turn in ("resp_12", "resp_1")
    )
    fetched = {**first, "request": {"method": "GET"}}
    assert names(observe({"a.yaml": cassette(first, second)})) == ["find"]
    for exchanges in ([second, first], [first, stray], [fetched, second]):
        assert "earlier conversation" in fault_of(observe, {"a.yaml": cassette(*exchanges)}).message


@pytest.mark.parametrize(
    ("value", "at"),
    [
        ({"contributes": {"languageModelTools": [FIND, SEND]}}, "/contributes/languageModelTools"),
        ({"version": 1, "a/b": [{"~": {"tools": [FIND, SEND]}}]}, "/a~1b/0/~0/tools"),
        ({"version": 1, "all": {"find": FIND, "send": SEND}}, "/all"),
        ({"line": json.dumps({"tools": [FIND, SEND]})}, "/line"),
    ],
)
def test_the_suggested_pointer_selects_the_nested_tools(observe, value, at):
    assert fault_of(observe, {"a.json": value}).output == f"at: {at}"
    assert observe({"a.json": value}, at=at).tools == (FIND, SEND)


def test_a_suggested_pointer_shows_only_keys_that_are_not_the_users(observe):
    nested = {"languageModelTools": [FIND]}
    message = fault_of(observe, {"a.json": {"contributes": nested}}).message
    assert "`at: /contributes/languageModelTools`" in message
    error = fault_of(observe, {"a.json": {"version": 1, MARKER: nested, "other": nested}})
    assert "in 2 places" in error.message and "/<key 2>/languageModelTools" in error.message
    assert error.output.count("at: ") == 2 and MARKER in error.output


@pytest.mark.parametrize("step", [MARKER, "1", "-1", "00", ""])
def test_a_pointer_that_leads_nowhere_fails(observe, step):
    error = fault_of(lambda: observe({"a.json": {"a": [[FIND]]}}, at=f"/a/{step}"))
    assert "step 2 of the pointer" in error.message


def test_a_pointer_cannot_select_what_a_lock_file_approved(observe):
    lock = {"schemaVersion": 3, "approvedSurfaces": [{"tools": [FIND]}]}
    error = fault_of(lambda: observe({"a.json": lock}, at="/approvedSurfaces/0/tools"))
    assert "a lock file" in error.message


def mutations(value):
    """Each copy of `value` in which one part is replaced by a value of another type."""
    yield from (None, True, 1, "a", [], [{}], {}, {"base64_string": 1})
    if isinstance(value, dict):
        for key, member in value.items():
            yield from ({**value, key: other} for other in mutations(member))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], other, *value[index + 1 :]] for other in mutations(item))


@pytest.mark.parametrize(
    "form",
    [*FORMS.values(), cassette(exchange(LIST, "{}")), har(entry(LIST, text="", encoding="base64"))],
)
def test_a_damaged_form_is_read_or_refused_but_never_crashes(form):
    refused = 0
    for damaged in mutations(form):
        try:
            assert all(names(observe_object(damaged, include_prompt=True)))
        except SourceError:
            refused += 1
    assert refused
