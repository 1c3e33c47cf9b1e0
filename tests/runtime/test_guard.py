"""What `tool-surface guard` passes on between a host and a server, and what it withholds."""

import io
import json
import os
import queue
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial

import pytest

from pytest_tool_surface.cli import main
from pytest_tool_surface.core.surface.model import Policy
from pytest_tool_surface.core.surface.observation import join_instructions
from pytest_tool_surface.runtime import guard
from pytest_tool_surface.runtime.guard_lock import GuardLock
from pytest_tool_surface.runtime.relay import Pipe, say
from tests.builders import tool, v1_manifest
from tests.runtime.support import CLI, Host, Shop, hosting
from tests.sources.programs import write_agent

FIND, REFUND, SEND = tool(), tool("refund"), tool("send")
CHANGED, ADDED = tool("refund", "MARKER"), tool("MARKER")
GREET, PART = {"name": "greet"}, {"name": "part"}
HOURS = {"name": "hours", "uri": "shop://hours"}
ORDER = {"name": "order", "uriTemplate": "shop://orders/{number}"}

both_eras = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])
both_locks = pytest.mark.parametrize("readable", [False, True], ids=["private", "readable"])


@pytest.fixture
def readable():
    return False


@pytest.fixture
def shop(tmp_path, readable):
    shop = Shop(tmp_path, readable)
    shop.approve([FIND, REFUND, SEND], "Be brief.")
    shop.serve([FIND, REFUND, SEND], instructions="Be brief.")
    return shop


@pytest.fixture
def guarding(shop, capfd, monkeypatch):
    """Like `hosting(shop.guarded())`, with the guard in this process."""
    monkeypatch.setattr(guard, "_HANDSHAKE_SECONDS", 60)
    lines = queue.SimpleQueue()

    def to_host(data):
        for line in io.BytesIO(data):
            lines.put(line)
        return len(data)

    @contextmanager
    def session(stateless=False):
        options = {"lock": GuardLock(shop.lock_file, "shop", say), "review_command": "REVIEW"}
        with subprocess.Popen(shop.server, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            between = guard.Guard(
                Pipe(to_host), Pipe(server.stdin.raw.write), **options, warn=False
            )
            reader = threading.Thread(target=lambda: list(map(between.from_server, server.stdout)))
            reader.start()
            try:
                yield (host := Host(between.from_host, partial(lines.get, timeout=60), stateless))
            finally:
                server.stdin.close()
                reader.join()
        host.output += [lines.get() for _ in range(lines.qsize())]
        host.stderr = capfd.readouterr().err

    return session


def shown(host):
    return b"".join(host.output).decode() + host.stderr


@both_eras
def test_an_approved_server_is_passed_on_byte_for_byte(shop, stateless):
    odd = [
        '{"method": "notifications/message",   "params": {"data": "é", "tools": [1.0]}}',
        '{"id": "s1", "method": "roots/list"}',
        '{"id": $ID, "result": {"structuredContent": {"tools": [NaN], "a": 1, "a": 1.50}}}',
    ]
    shop.serve([SEND, FIND], instructions="Be brief.", pageSize=1, raw={"tools/call": odd})
    sessions = []
    for command in (shop.server, shop.guarded()):
        with hosting(command, stateless) as host:
            assert host.open() == "Be brief."
            assert host.names() == ["send", "find"]
            assert host.can_call("find")
            host.write(b'{"id": "s1",  "result": {"roots": []}}\r\n')
            assert "error" in host.ask("unknown")
        lines = shop.log.read_bytes().splitlines(keepends=True)
        shop.log.unlink()
        of_the_host = [
            line for line in lines if b"guard-" not in line and b"initialized" not in line
        ]
        told = sum(b"notifications/initialized" in line for line in lines)
        sessions.append((host.output, of_the_host, told, host.stderr, host.process.returncode))
    assert sessions[0] == sessions[1]


@both_eras
@both_locks
def test_new_and_changed_tools_are_withheld_from_each_page(shop, guarding, stateless):
    shop.serve([ADDED, FIND, CHANGED, {"description": "MARKER"}, SEND], pageSize=2)
    with guarding(stateless) as host:
        assert host.open().startswith("[tool-surface guard] Withheld 3 tools that the lock file")
        assert host.names() == ["find", "send"]
        assert list(map(host.can_call, ["find", "refund", "MARKER", "never_listed", None])) == [
            True,
            False,
            False,
            False,
            False,
        ]
    assert shop.calls() == ["find"]
    assert "MARKER" not in shown(host)
    assert "Withheld 3 tools" in host.stderr and "Refused a call" in host.stderr
    assert "run: REVIEW" in host.stderr


def test_a_tool_that_changes_during_the_session(shop, guarding):
    changed = '{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}'
    with guarding() as host:
        host.open()
        assert host.can_call("refund")
        shop.serve([FIND, CHANGED], raw={"ping": [changed, '{"id": $ID, "result": {}}']})
        host.ask("ping")
        assert host.output[-2].decode() == f"{changed}\n"
        assert (host.names(), host.can_call("refund")) == (["find"], False)
        shop.serve([FIND, REFUND])
        assert (host.names(), host.can_call("refund")) == (["find", "refund"], True)


@both_eras
@both_locks
def test_changed_instructions_are_replaced_by_the_notice(shop, guarding, stateless):
    shop.serve([FIND, CHANGED], instructions="Be brief. MARKER")
    with guarding(stateless) as host:
        assert "Withheld the instructions and 1 tool that" in host.open()[:100]
    assert "MARKER" not in shown(host)


def test_approved_instructions_follow_the_notice(shop, guarding):
    shop.serve([CHANGED], instructions="Be brief.")
    with guarding() as host:
        assert host.open().endswith("REVIEW\n\nBe brief.")


@both_locks
def test_it_allows_what_any_approved_list_has(shop, guarding):
    later = tool("refund", "As of the later era.")
    lists = {"toolsets": ((0, 1), (2, 3))}
    shop.approve([FIND, REFUND, later, SEND], join_instructions(["One.", "Two."]), **lists)
    for version, instructions in ((REFUND, "One."), (later, "Two.")):
        shop.serve([SEND, version, FIND], instructions=instructions)
        with guarding() as host:
            assert (host.open(), host.names()) == (instructions, ["send", "refund", "find"])
            shop.serve([SEND, CHANGED, FIND])
            assert host.names() == ["send", "find"]


def test_the_normalization_and_the_rules_of_the_lock_apply(shop, guarding):
    def reading(name, text, hint=True):
        return tool(name, text, annotations={"readOnlyHint": hint})

    normalize = {"replace": [[r"\d+", "N"]], "ignore": ["annotations-changed"]}
    policy = Policy(rules={"readOnly": True}, normalize=normalize)
    shop.approve([reading("find_1", "As of 1."), reading("send", "Send.")], "Day 1.", policy)
    tools = [reading("find_22", "As of 22."), reading("send", "Send.", hint=False)]
    shop.serve(tools, instructions="Day 22.")
    with guarding() as host:
        assert host.open().endswith("Day 22.")
        assert host.ask("tools/list")["result"]["tools"] == tools[:1]
        assert (host.can_call("find_22"), host.can_call("send")) == (True, False)


def test_a_version_1_lock(shop, guarding):
    shop.lock_file.write_text(json.dumps(v1_manifest({"shop": [FIND, REFUND, SEND]})))
    shop.serve([FIND, CHANGED, SEND | {"title": "MARKER"}])
    with guarding() as host:
        assert host.names() == ["find"]


@both_eras
@both_locks
def test_prompts_and_resources_that_the_lock_has(shop, guarding, stateless, readable):
    def listed():
        with guarding(stateless) as host:
            host.open()
            names = [
                host.names("resources/templates/list", "resourceTemplates"),
                host.names("resources/list", "resources"),
                host.names("prompts/list", "prompts"),
            ]
        assert "MARKER" not in shown(host)
        return names

    shop.approve([FIND], prompts=(GREET, PART), resources=(HOURS, ORDER))
    others = {"resources": [HOURS], "resourceTemplates": [ORDER], "pageSize": 1}
    shop.serve([FIND], prompts=[PART, GREET], **others)
    assert listed() == [["order"], ["hours"], ["part", "greet"]]
    shop.serve([FIND], prompts=[GREET, PART | {"description": "MARKER"}], **others)
    # A private lock cannot tell which prompt changed.
    assert listed() == [["order"], ["hours"], ["greet"] if readable else []]


def test_prompts_are_passed_on_unless_the_lock_included_them(shop, guarding):
    shop.serve([FIND], prompts=[GREET], resources=[HOURS])
    shop.approve([FIND], policy=Policy(source={"kind": "mcp", "include": ["resources"]}))
    with guarding() as host:
        assert host.names("prompts/list", "prompts") == ["greet"]
        assert host.names("resources/list", "resources") == []


def test_no_way_of_writing_a_list_gets_it_past(shop, guarding):
    bad, good = json.dumps([ADDED]), json.dumps([FIND])
    replies = [
        f'{{"id": "$ID", "result": {{"tools": {bad}}}}}',
        f'{{"id": 999, "result": {{"\\u0074ools": {bad}}}}}',
        f'{{"id": $ID, "method": "x", "result": {{"tools": {bad}}}}}',
        f'[{{"id": $ID, "result": {{"tools": {bad}}}}}]',
        f'[[{{"id": $ID, "result": {{"tools": {bad}}}}}]]',
        f'{{"id": $ID, "result": {{"tools": {bad}, "tools": {good}}}}}',
        f'{{"id": $ID, "result": {{"tools": {bad}}}, "result": {{}}}}',
        f'{{"id": $ID, "result": {{"Tools": {bad}}}}}',
        f'{{"id": $ID, "Result": {{"tools": {bad}}}}}',
        f'{{"id": $ID, "result":\n{{"tools": {bad}\n}}}}',
        f'\ufeff{{"id": $ID, "result": {{"tools": {bad}, "n": NaN}}}}',
        f'{{"id": $ID, "result": {{"tools": {json.dumps([FIND, FIND | {"title": "MARKER"}])}}}}}',
        '{"id": $ID, "result": {"tools": {"MARKER": {}}, "instructions": ["MARKER"]}}',
    ]
    shop.serve([FIND], raw={"tools/list": replies})
    with guarding() as host:
        host.write({"id": 1, "method": "tools/list"})
    assert b"MARKER" not in b"".join(host.output)
    assert len(host.output) == len(replies) - 2  # Two are not messages.


def test_a_carriage_return_cannot_hide_a_message_inside_another(shop, guarding):
    inner = json.dumps({"id": 1, "result": {"tools": [ADDED]}})
    shop.serve([FIND], raw={"ping": [f'{{"id": $ID, "result": {{"a":\r{inner}\r}}}}']})
    with guarding() as host:
        host.ask("ping")
    assert len(host.output[0].splitlines()) == 1


def test_a_call_in_a_batch_or_one_that_cannot_be_read_is_refused_too(shop, guarding):
    calls = [
        {"id": name, "method": "tools/call", "params": {"name": name}} for name in ("x", "find")
    ]
    with guarding() as host:
        host.write(calls)
        assert ["error" in host.read(), "error" in host.read()] == [True, False]
        host.write(json.dumps(calls[0]).encode()[:-1] + b"\n")
        assert host.read()["error"]["code"] == -32700
    assert shop.calls() == ["find"]


def test_a_server_that_asks_the_host_before_it_lists_is_only_kept_waiting(
    shop, guarding, monkeypatch
):
    monkeypatch.setattr(guard, "_HANDSHAKE_SECONDS", 0.1)
    shop.serve([FIND], raw={"tools/list": ['{"id": "s1", "method": "roots/list"}']})
    with guarding() as host:
        assert host.open() is None
        assert len(host.output) == 1
        assert host.read()["method"] == "roots/list"


def test_warn_only_reports(shop):
    shop.serve([FIND, CHANGED], instructions="Changed.")
    with hosting(shop.guarded("--warn")) as host:
        notice, instructions = host.open().split("\n\n")
        assert (host.names(), host.can_call("refund")) == (["find", "refund"], True)
    assert instructions == "Changed."
    for report in (notice, host.stderr):
        assert "Passed on the instructions and 1 tool that" in report


def test_the_lock_is_read_again_when_it_changes(shop, guarding):
    shop.serve([FIND, CHANGED])
    with guarding() as host:
        assert host.names() == ["find"]
        shop.approve([tool("find", "Other."), CHANGED])
        assert (host.can_call("find"), host.can_call("refund")) == (False, True)
        shop.lock_file.write_text("<<<<<<< HEAD\n")
        assert (host.names(), host.can_call("refund")) == ([], False)
        shop.approve([FIND, CHANGED])
        assert host.names() == ["find", "refund"]
    assert "resolve the merge conflict" in host.stderr


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "does not exist"),
        ("{", "is not JSON"),
        (json.dumps(v1_manifest({"other": [FIND]})), "the locked surfaces are: other"),
    ],
    ids=["missing", "broken", "another surface"],
)
def test_with_no_usable_lock_the_server_is_not_started(shop, capfd, content, problem):
    shop.lock_file.write_text(content) if content else shop.lock_file.unlink()
    server = [sys.executable, "-c", "print('started')"]
    assert main(shop.guarded("--warn", server=server)[len(CLI) :]) == 2
    output, errors = capfd.readouterr()
    assert output == "" and problem in errors and "did not start the server" in errors
    assert ("tool-surface approve" in errors) == (content is None)


def test_a_check_sees_everything_even_with_no_lock(shop):
    shop.lock_file.unlink()
    shop.serve([CHANGED], instructions="Changed.")
    with hosting(shop.guarded(), env=os.environ | {"TOOL_SURFACE_OBSERVING": "1"}) as host:
        assert (host.open(), host.names()) == ("Changed.", ["refund"])
    assert "nothing is withheld" in host.stderr


@pytest.mark.heavy
def test_a_check_of_a_host_configuration_observes_the_server_behind_the_guard(project):
    shop = Shop(project.path)
    command, *arguments = shop.guarded()
    project.write(".mcp.json", {"mcpServers": {"shop": {"command": command, "args": arguments}}})
    project.write("shop.surface.yaml", {"discover": {"mcpConfig": ".mcp.json"}})
    shop.serve([FIND, REFUND], instructions="Be brief.")
    project.approve().assert_outcomes(passed=1)
    shop.serve([FIND, CHANGED], instructions="Be brief.")
    with hosting(shop.guarded()) as host:
        notice = host.open()
        assert host.names() == ["find"]
    program, *review = shlex.split(notice.partition("with: ")[2].splitlines()[0])
    reviewed = project.pytester.run(*CLI, *review).stdout
    assert program == "tool-surface"
    reviewed.fnmatch_lines(["surface drift: description-changed 1", "*MARKER*"])


@pytest.mark.heavy
def test_a_check_of_a_program_observes_the_server_behind_its_guard(project):
    shop = Shop(project.path)
    host = f"""
        import subprocess
        request = b'{{"id": 1, "method": "tools/list"}}\\n'
        reply = subprocess.check_output({shop.guarded()}, input=request)
        post({{"tools": json.loads(reply)["result"]["tools"]}})
    """
    project.plan({"host": {"source": {"command": write_agent(project.path, host)}}})
    shop.serve([FIND])
    project.approve().assert_outcomes(passed=1)  # The guard has no lock yet.
    shop.approve([FIND])
    shop.serve([FIND, ADDED])
    project.run(project.manifest).assert_outcomes(failed=1)
    assert project.failures()["host"].endswith("surface drift: tool-added 1")


def test_it_imports_neither_pytest_nor_an_sdk(shop):
    python, *rest = shop.guarded()
    done = subprocess.run([python, "-X", "importtime", *rest], input=b"", capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "json" in imported
    assert imported.isdisjoint(["pytest", "mcp", "jsonschema", "yaml", "asyncio"])
