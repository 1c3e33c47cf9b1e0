import asyncio
import io
import json
import logging
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from tests.builders import heavy
from tests.sources.programs import (
    MARKER,
    SPAWN,
    fault_of,
    names,
    needs_proc,
    observe_mcp,
    spawned,
    survivors,
    write_server,
)


@pytest.fixture
def observe(tmp_path):
    def run(*parts, command=None, **options):
        command = write_server(tmp_path, *parts) if command is None else command
        return observe_mcp(command, tmp_path, **options)

    return run


def test_every_page_and_the_instructions_are_read(observe, tmp_path):
    seen = observe("""
        hello["instructions"] = "Be brief."
        def page(cursor):
            return {None: {"tools": [tool("a")], "nextCursor": "1"},
                    "1": {"tools": [], "nextCursor": ""},
                    "": {"tools": [tool("b"), tool("a")], "nextCursor": None}}[cursor]
    """)
    assert (names(seen), seen.instructions) == (["a", "b", "a"], "Be brief.")
    assert (tmp_path / "said-goodbye").exists()


def test_tools_arrive_as_sent_even_where_the_sdk_would_reject_them(observe):
    schema = {"properties": {"z": {"const": 2**80 + 1}, "a": {}}}
    tools = [{"name": "a", "inputSchema": schema, "x-new": None, "description": "\ud83d\u2028"}]
    seen = observe(f"page = lambda _: {{'tools': {tools!a}}}")
    assert json.dumps(seen.tools) == json.dumps(tools)


def test_banners_logs_pings_and_an_abrupt_exit_are_harmless(observe):
    seen = observe("""
        sys.stdout.reconfigure(newline="\\r\\n", encoding="utf-8-sig")
        def page(cursor):
            print("Ready", "", {"jsonrpc": 1}, json.dumps({"log": {"jsonrpc": "2.0"}}), sep="\\n")
            print("x" * 300_000, file=sys.stderr)
            send(id="p", method="ping")
            send(id=999, result={"tools": [tool("unasked")]})
            send(id=request["id"], result={"tools": [tool("a")]})
            os._exit(0)
    """)
    assert names(seen) == ["a"]


def test_a_list_that_changes_while_it_is_read_is_read_again(observe):
    seen = observe("""
        listed = ["old"]
        def page(cursor):
            if cursor and listed == ["old"]:
                listed[:] = ["new"]
                send(method="notifications/tools/list_changed")
            first = {"tools": [tool(*listed)], "nextCursor": "1"}
            return {"tools": [tool("b")]} if cursor else first
    """)
    assert names(seen) == ["new", "b"]


def test_the_caller_may_be_running_an_event_loop(observe):
    async def main():
        return observe()

    assert names(asyncio.run(main())) == ["a"]


FAILED, INVALID = "source-failed", "invalid-observation"
FAULTS = {
    "crash": (f"raise KeyError('{MARKER}')", FAILED, "exited with status 1"),
    "crash in a page": ("page = lambda _: os._exit(3)", FAILED, "exited with status 3"),
    "endless line": ("while True: os.write(1, b'x' * 65536)", FAILED, "over 64 MiB"),
    "endless lines": (f"while True: print('{MARKER}')", FAILED, "over 16384 messages"),
    "cursor loop": (
        f"page = lambda _: {{'tools': [tool('a')], 'nextCursor': '{MARKER}'}}",
        FAILED,
        "repeated a cursor on page 2",
    ),
    "endless empty pages": (
        "page = lambda c: {'tools': [], 'nextCursor': (c or '') + 'x'}",
        FAILED,
        "over 100 empty pages",
    ),
    "endless full pages": (
        "page = lambda c: {'tools': [tool('a')] * 500, 'nextCursor': (c or '') + 'x'}",
        INVALID,
        "more than 4096 tools",
    ),
    "error": (
        f"page = lambda _: send(id=request['id'], error={{'code': -32603, 'message': '{MARKER}'}})",
        FAILED,
        "error -32603",
    ),
    "no tools method": ("page = lambda _: unknown()", FAILED, "that offers tools"),
    "no tools key": (f"page = lambda _: {{'{MARKER}': []}}", FAILED, "breaks the protocol"),
    "cursor of no text": (
        "page = lambda _: {'tools': [], 'nextCursor': 2}",
        FAILED,
        "breaks the protocol",
    ),
    "result of no object": ("page = lambda _: []", FAILED, "breaks the protocol"),
    "instructions of no text": ("hello['instructions'] = 1", FAILED, "breaks the protocol"),
    "not complete": (
        "page = lambda _: {'tools': [], 'resultType': 'input_required'}",
        FAILED,
        "not complete",
    ),
    "error with no id": (
        "initialize = unknown = lambda: send(error={'code': -32603})",
        FAILED,
        "initialize with error -32603",
    ),
    "refusal and exit": (
        "initialize = lambda: unknown() or sys.exit(1)",
        FAILED,
        "initialize with error -32601",
    ),
    "error code of its own": (
        "page = lambda _: send(id=request['id'], error={'code': 7})",
        FAILED,
        "with an error;",
    ),
    "requests that are never read": (
        "while True: send(id=1, method='ping')",
        FAILED,
        "over 16384 messages",
    ),
    "unknown revision": (f"hello['protocolVersion'] = '{MARKER}'", FAILED, "protocol revision"),
    "tools of no list": (f"page = lambda _: {{'tools': '{MARKER}'}}", INVALID, "not a list"),
    "repeated key": (
        f"""page = lambda _: send_text(b'{{"tools": [{{"name": "{MARKER}", "name": "a"}}]}}')""",
        INVALID,
        "repeats a key",
    ),
    "deep": ("page = lambda _: send_text(b'[' * 99999 + b']' * 99999)", INVALID, "nested"),
    "not UTF-8": ("""page = lambda _: send_text(b'{"tools": ["\\xff"]}')""", INVALID, "Unicode"),
    "restless": (
        "page = lambda _: send(method='notifications/tools/list_changed') or {'tools': "
        "[tool(str(request['id']))]}",
        "unstable-observation",
        "changed its list",
    ),
}


@pytest.mark.parametrize(("server", "category", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_without_the_servers_words(
    observe, server, category, cause, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    fault = fault_of(observe, server)
    assert (fault.code, cause in fault.message) == (category, True), fault.message
    assert len(fault.output) <= 1 << 14
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


def test_the_servers_words_are_kept_for_explain(observe):
    fault = fault_of(observe, "print('to stdout', flush=True); sys.exit('to stderr')")
    assert "to stdout" in fault.output and "to stderr" in fault.output


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ([], "is empty"),
        ([MARKER], "was not found; install it"),
        ([f"python {MARKER}.py"], "its own item"),
        ([f"{MARKER}.py"], "put the interpreter first"),
        (["python", f"{MARKER}\0"], "character that the system forbids"),
    ],
)
def test_a_command_that_cannot_start(observe, command, cause):
    assert cause in fault_of(observe, command=command).message


@pytest.mark.heavy
@needs_proc
def test_a_hang_ends_at_the_timeout_and_leaves_no_process(observe, tmp_path):
    fault = fault_of(observe, SPAWN, "print('Ready', flush=True); time.sleep(60)", timeout=1.5)
    assert "did not answer within 1.5 s" in fault.message
    assert "1 of its lines were not MCP messages" in fault.message
    assert survivors(spawned(tmp_path)) == []


@needs_proc
def test_a_crash_is_seen_while_a_child_holds_the_pipe(observe, tmp_path):
    spawn = SPAWN.replace("(False, True)", "[False]")
    assert "status 3" in fault_of(observe, spawn, "page = lambda _: os._exit(3)").message
    assert survivors(spawned(tmp_path)) == []


@needs_proc
def test_success_leaves_no_process_either(observe, tmp_path):
    assert names(observe(SPAWN)) == ["a"]
    assert survivors(spawned(tmp_path)) == []


@needs_proc
def test_ctrl_c_ends_the_server(observe, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        observe(SPAWN, "page = lambda _: os.kill(os.getppid(), 2) or time.sleep(60)")
    assert survivors(spawned(tmp_path)) == []


ONE_TOOL = {
    "dies of an unknown method": "unknown = lambda: sys.exit(1)",
    "oldest revision": "hello['protocolVersion'] = '2024-11-05'",
    "null cursor": "page = lambda _: {'tools': [tool('a')], 'nextCursor': None}",
    "empty cursor that starts again": "page = lambda _: {'tools': [tool('a')], 'nextCursor': ''}",
    "empty cursor that is refused": """
        def page(cursor):
            if cursor is None:
                return {"tools": [tool("a")], "nextCursor": ""}
            send(id=request["id"], error={"code": -32602, "message": "bad cursor"})
    """,
    "JSON log": "print(json.dumps({'level': 30, 'jsonrpc': '2.0', 'error': 'none'}))",
    "Python log": """print({'raw': '{"jsonrpc": "2.0"}'})""",
    "Node log": """print('{ raw: \\'{"jsonrpc":"2.0"}\\' }')""",
    "NaN in a notification": "send(method='notifications/message', params={'data': float('nan')})",
    "batch": """
        def page(cursor):
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": {"tools": [tool("a")]}}
            print(json.dumps([{"jsonrpc": "2.0", "method": "notifications/message"}, reply]),
                flush=True)
    """,
    "null error": (
        "page = lambda _: send(id=request['id'], result={'tools': [tool('a')]}, error=None)"
    ),
    "id as text": "page = lambda _: send(id=str(request['id']), result={'tools': [tool('a')]})",
    "error for a notification": "notified = lambda: send(id=None, error={'code': -32601})",
    "undeclared tools": "hello['capabilities'] = {}",
    "refuses our revision": """
        def initialize():
            if client["protocolVersion"] == "2024-11-05":
                return send(id=request["id"], result=hello)
            send(id=request["id"], error={"code": -32602, "data": {"supported": ["2024-11-05"]}})
    """,
}


@pytest.mark.parametrize("server", ONE_TOOL.values(), ids=ONE_TOOL)
def test_a_quirk_does_not_stop_the_listing(observe, server):
    assert names(observe(server)) == ["a"]


@pytest.mark.parametrize(
    "server",
    ["hello['capabilities'] = {}; page = lambda _: unknown()", "page = lambda _: {'tools': None}"],
)
def test_a_server_without_tools_has_an_empty_list(observe, server):
    assert observe(server).tools == ()


def test_one_cursor_may_stand_for_the_next_page_each_time(observe):
    seen = observe("""
        pages = [{"tools": [tool(name)], "nextCursor": "next"} for name in "ab"] + [{"tools": []}]
        page = lambda _: pages.pop(0)
    """)
    assert names(seen) == ["a", "b"]


STATELESS = """
    def initialize():
        send(%s error={"code": -32022, "data": {"supported": ["2026-07-28"]}})
    late = []
    def unknown():
        if request["method"] == "subscriptions/listen":
            late.extend(request["params"]["notifications"])
            return
        send(id=request["id"], result={"supportedVersions": ["2026-07-28"], "instructions": "Hi.",
                                       "capabilities": {"tools": {"listChanged": True}}})
    def page(cursor):
        declared = request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]
        return {"tools": [tool(name) for name in [*declared, *late]], "resultType": "complete"}
"""


@pytest.mark.parametrize("reply_id", ["id=request['id'],", "id=None,", ""])
def test_the_stateless_revision_is_used_when_the_handshake_is_refused(observe, reply_id):
    seen = observe(STATELESS % reply_id, capabilities=["roots"], waitForChanges=0)
    assert (names(seen), seen.instructions) == (["roots"], "Hi.")


def test_a_stateless_server_is_asked_to_announce_changes(observe):
    seen = observe(STATELESS % "", capabilities=[], waitForChanges=0.05)
    assert names(seen) == ["toolsListChanged"]


@pytest.mark.parametrize(
    ("options", "declared"),
    [
        ({}, ["roots", "sampling", "elicitation", "tasks", "extensions"]),
        ({"capabilities": ["apps"]}, ["extensions"]),
        ({"capabilities": ["sampling"]}, ["sampling"]),
        ({"capabilities": []}, []),
    ],
)
def test_capabilities_are_declared(observe, options, declared):
    server = 'page = lambda _: {"tools": [tool(name) for name in client["capabilities"]]}'
    assert names(observe(server, **options)) == declared


def test_the_servers_requests_get_replies_that_give_it_nothing(observe):
    server = """
        def ask(method):
            send(id=method, method=method)
            reply = json.loads(sys.stdin.readline())
            answer = reply["result"] if "result" in reply else reply["error"]["code"]
            return tool(reply["id"], reply=answer)
        methods = "ping roots/list sampling/createMessage elicitation/create other".split()
        page = lambda _: {"tools": [ask(method) for method in methods]}
    """
    replies = [tool["reply"] for tool in observe(server).tools]
    assert replies == [{}, {"roots": []}, -1, {"action": "decline"}, -32601]
    assert [tool["reply"] for tool in observe(server, capabilities=[]).tools] == [{}, *[-32601] * 4]


OTHER_LISTS = """
    hello["capabilities"] |= {"prompts": {}, "resources": {}}
    lists = {
        ("prompts/list", None): {"prompts": [{"name": "p1"}], "nextCursor": "2"},
        ("prompts/list", "2"): {"prompts": [{"name": "p2"}]},
        ("resources/list", None): {"resources": [{"uri": "a://r"}]},
        ("resources/templates/list", None): {"resourceTemplates": [{"uriTemplate": "a://{t}"}]},
    }
    refuse = unknown
    def unknown():
        result = lists.get((request["method"], request["params"].get("cursor")))
        send(id=request["id"], result=result) if result else refuse()
"""


def test_prompts_and_resources_are_read_when_included(observe):
    seen = observe(OTHER_LISTS, include=["resources", "prompts"])
    assert seen.prompts == ({"name": "p1"}, {"name": "p2"})
    assert seen.resources == ({"uri": "a://r"}, {"uriTemplate": "a://{t}"})
    assert list(observe(OTHER_LISTS, include=["prompts"]).texts) == ["prompts"]
    assert observe(OTHER_LISTS).texts == {}


def test_a_server_may_have_resources_and_no_templates(observe):
    seen = observe(OTHER_LISTS, "lists.popitem()", include=["resources"])
    assert seen.resources == ({"uri": "a://r"},)


def test_a_list_that_is_not_declared_is_not_asked_for(observe):
    assert observe("unknown = lambda: sys.exit(1)", include=["prompts", "resources"]).texts == {}


def test_a_failed_page_of_prompts_is_no_pass(observe):
    fault = fault_of(observe, OTHER_LISTS, "del lists['prompts/list', '2']", include=["prompts"])
    assert "prompts/list with error -32601" in fault.message


# It gains a tool after each of its first replies.
GATEWAY = """
    hello["capabilities"]["tools"]["listChanged"] = %s
    listed, late = [tool("a")], [tool(name) for name in %r]
    def page(cursor):
        send(id=request["id"], result={"tools": listed})
        if late:
            listed.append(late.pop(0))
            send(method="notifications/tools/list_changed")
"""


@pytest.mark.parametrize(
    ("declared", "late", "options", "expected"),
    [
        heavy(True, "bc", {"approving": True}, "abc"),
        heavy(False, "bc", {"waitForChanges": 1}, "abc"),
        (True, "", {"waitForChanges": 0.05}, "a"),
        (True, "bc", {}, "abc"),
        (False, "bc", {"approving": True}, "a"),
        (True, "bc", {"approving": True, "waitForChanges": 0}, "a"),
    ],
)
def test_when_late_tools_are_waited_for(observe, declared, late, options, expected):
    seen = observe(GATEWAY % (declared, late), **options)
    assert ("".join(names(seen)), seen.arrived_late) == (expected, expected != "a")


def test_the_wait_also_finds_a_change_that_was_not_announced(observe):
    server = "page = lambda _: {'tools': [tool('a'), tool('b')][: request['id'] - 1]}"
    seen = observe(server, waitForChanges=0.05)
    assert (names(seen), seen.arrived_late) == (["a", "b"], True)


def test_an_announcement_without_a_change_does_not_prolong_the_wait(observe):
    server = (
        "page = lambda _: send(method='notifications/tools/list_changed') or {'tools': [tool('a')]}"
    )
    seen = observe(server, waitForChanges=0.2)
    assert (names(seen), seen.arrived_late) == (["a"], False)


@pytest.mark.heavy
def test_a_list_that_never_stops_changing_is_unstable(observe):
    fault = fault_of(observe, GATEWAY % (True, "x" * 999), waitForChanges=1, timeout=1.5)
    assert (fault.code, "still changing" in fault.message) == ("unstable-observation", True)


def test_a_credential_is_passed_only_if_the_plan_names_it(observe, monkeypatch):
    for name in ("INHERITED", "DEPLOY_TOKEN", "NAMED_TOKEN"):
        monkeypatch.setenv(name, "ours")
    wanted = '["INHERITED", "DEPLOY_TOKEN", "NAMED_TOKEN", "PYTEST_CURRENT_TEST"]'
    server = f'page = lambda _: {{"tools": [tool(os.getenv(n, "unset")) for n in {wanted}]}}'
    assert names(observe(server, env={"NAMED_TOKEN": "named"})) == [
        "ours",
        "unset",
        "named",
        "unset",
    ]
    assert "held back" in fault_of(observe, "os.environ['DEPLOY_TOKEN']").message


def test_several_servers_at_once(tmp_path):
    command = write_server(tmp_path, "page = lambda _: {'tools': [tool(sys.argv[1])]}")
    with ThreadPoolExecutor(6) as pool:
        seen = pool.map(lambda name: observe_mcp([*command, name], tmp_path), "abcdef")
    assert [names(each) for each in seen] == [[name] for name in "abcdef"]


def test_a_pipe_is_closed_by_the_thread_that_uses_it(observe, monkeypatch):
    """Or a read that is under way could take the reply of the next server to get its number."""
    users, closed = defaultdict(set), threading.Semaphore(0)

    class Pipe(io.FileIO):
        def read(self, size):
            users[self].add(threading.current_thread())
            return super().read(size)

        def write(self, data):
            users[self].add(threading.current_thread())
            return super().write(data)

        def close(self):
            users[self].add(threading.current_thread())
            super().close()
            closed.release()

    monkeypatch.setattr(subprocess, "io", Mock(io, open=lambda fd, mode, _: Pipe(fd, mode)))
    assert names(observe(protocol="2025-06-18")) == ["a"]
    assert all(closed.acquire(timeout=30) for _ in range(2))
    assert [len(threads) for threads in users.values()] == [1, 1]


def test_stdio_imports_neither_the_sdk_nor_an_http_client():
    script = "import sys, pytest_tool_surface.sources.mcp; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"mcp", "anyio", "asyncio", "ssl", "http.client"}.isdisjoint(loaded)


def test_approving_an_empty_list_points_to_the_credentials_that_were_held_back(
    observe, monkeypatch
):
    monkeypatch.setenv("DEPLOY_TOKEN", "ours")
    fault = fault_of(observe, "page = lambda _: {'tools': []}", approving=True)
    assert "listed no tools" in fault.message and "DEPLOY_TOKEN" in fault.output
