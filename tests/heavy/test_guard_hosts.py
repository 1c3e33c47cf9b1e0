"""A guarded server in real hosts. Only the model is scripted."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest
from mcp import Client, StdioServerParameters

from pytest_tool_surface.runtime.messages import LISTS
from pytest_tool_surface.system.process import child_environment
from tests.builders import tool
from tests.heavy.environments import codex_settings, coding_agent, npm_programs
from tests.heavy.harness import Harness, Reply
from tests.pages import fenced, follow
from tests.runtime.support import Shop, hosting

ARGUMENTS = {"order": "7", "limit": "1"}
CALLS = ("find", "refund", "send")


class Responses(BaseHTTPRequestHandler):
    """OpenAI's Responses API. It gives each of the server's `items`, and then ends the turn."""

    def do_POST(self):
        self.server.requests.append(
            json.loads(self.rfile.read(int(self.headers["content-length"])))
        )
        done = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Done."}],
        }
        events = (
            {"type": "response.output_item.done", "item": next(self.server.items, done)},
            {"type": "response.completed", "response": {"id": f"r{len(self.server.requests)}"}},
        )
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())

    def log_message(self, *_):
        pass


def run_host(name, arguments, folder, **variables):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "DO_NOT_TRACK": "1",
        **variables,
    }
    options = {"cwd": folder, "env": environment, "input": b"", "timeout": 200}
    done = subprocess.run([coding_agent(name), *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def claude(folder, command):
    servers = json.dumps({"mcpServers": {"shop": {"command": command[0], "args": command[1:]}}})
    arguments = ["-p", "Hello.", "--mcp-config", servers, "--allowedTools", "mcp__shop"]
    with Harness(
        folder, [Reply(call=(f"mcp__shop__{name}", ARGUMENTS)) for name in CALLS]
    ) as model:
        run_host(
            "claude",
            [*arguments, "--permission-mode", "default"],
            folder,
            ANTHROPIC_BASE_URL=model.url,
            ANTHROPIC_API_KEY="made-up",
            ENABLE_TOOL_SEARCH="false",  # So that requests hold the definitions.
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_TELEMETRY="1",
            DISABLE_AUTOUPDATER="1",
        )
    return model.requests


def codex(folder, command):
    call = {"type": "function_call", "namespace": "mcp__shop", "arguments": json.dumps(ARGUMENTS)}
    with ThreadingHTTPServer(("127.0.0.1", 0), Responses) as model:
        model.requests, model.items = [], (call | {"name": name, "call_id": name} for name in CALLS)
        threading.Thread(target=model.serve_forever, daemon=True).start()
        (folder / ".codex").mkdir()
        (folder / ".codex/config.toml").write_text(
            f"""{codex_settings(model.server_port)}
            [mcp_servers.shop]
            command = {json.dumps(command[0])}
            args = {json.dumps(command[1:])}
            required = true
            startup_timeout_sec = 100
            default_tools_approval_mode = "approve"
            omit_tools_from = ["deferred", "code_mode"]
            """
        )
        try:
            run_host("codex", ["exec", "--skip-git-repo-check", "Hello."], folder)
        finally:
            model.shutdown()
    return model.requests


@pytest.mark.parametrize("era", ["handshake", "stateless"])
@pytest.mark.parametrize("host", [claude, codex])
def test_a_host_keeps_using_the_approved_tools_and_never_sees_the_changed_one(tmp_path, host, era):
    shop = Shop(tmp_path)
    find, send = tool("find", "Find the approved way."), tool("send")
    shop.approve([find, tool("refund"), send], "Be brief.")
    refusal = '{"jsonrpc": "2.0", "id": $ID, "error": {"code": -32601, "message": "Unknown"}}'
    shop.serve(
        [find, tool("refund", "MARKER"), tool("MARKER"), send],
        instructions="MARKER",
        pageSize=2,
        raw={"server/discover" if era == "handshake" else "initialize": [refusal]},
    )
    (tmp_path / "home").mkdir()
    requests = json.dumps(host(tmp_path / "home", shop.guarded()))
    assert shop.calls() == ["find", "send"]
    assert "MARKER" not in requests
    for expected in (find["description"], "ran find", "ran send", "the instructions and 2 tools"):
        assert expected in requests


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_between_the_client_and_a_server_of_the_sdk(project, mode):
    program = project.write(
        "shop.py",
        "import sys\n"
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('shop')\n"
        "server.tool('find', description='Find.')(lambda: 'found')\n"
        "server.tool('refund', description=sys.argv[1])(lambda: 'refunded')\n"
        "server.run()\n",
    )
    server = [sys.executable, str(program)]
    project.write("shop.surface.yaml", {"surfaces": {"shop": {"source": {"mcp": [*server, "A."]}}}})
    project.approve().assert_outcomes(passed=1)
    command, *arguments = Shop(project.path).guarded(server=[*server, "MARKER"])

    async def session():
        guarded = StdioServerParameters(command=command, args=arguments)
        async with Client(guarded, mode=mode) as client:
            assert "Withheld 1 tool" in client.instructions
            assert [listed.name for listed in (await client.list_tools()).tools] == ["find"]
            assert (await client.call_tool("find")).content[0].text == "found"
            with pytest.raises(Exception, match="Refused a call"):
                await client.call_tool("refund")

    anyio.run(session)


def test_the_page(tmp_path):
    (configuration,) = fenced("docs/guides/guard.md", "json")
    (tmp_path / ".mcp.json").write_text(configuration)
    assert follow("docs/guides/guard.md", tmp_path) == [0]
    entry = json.loads(configuration)["mcpServers"]["time"]
    # Each tool's description names the local time zone.
    command = [entry["command"], *entry["args"], "--local-timezone", "Antarctica/Troll"]
    with hosting(command, cwd=tmp_path, env=child_environment({})) as host:
        notice = " ".join(fenced("docs/guides/guard.md", "text")[1].split())
        assert (host.open(), host.names()) == (notice, [])


def test_the_reference_server_is_passed_on_whole_under_its_private_lock(project):
    """It registers tools once it is initialized, and has prompts, resources and templates."""
    programs = npm_programs("@modelcontextprotocol/server-everything@2026.8.31")
    server = [str(programs / "mcp-server-everything")]
    source = {"mcp": server, "include": ["prompts", "resources"]}
    project.write("shop.surface.yaml", {"surfaces": {"shop": {"source": source}}})
    project.approve().assert_outcomes(passed=1)
    sessions = []
    for command in (server, Shop(project.path).guarded(server=server)):
        with hosting(command) as host:
            instructions = host.open()
            lists = [host.names(method, key) for key, (method, _) in LISTS.items()]
            echo = host.ask("tools/call", name="echo", arguments={"message": "Hi."})
        assert instructions and all(lists) and "result" in echo
        sessions.append((instructions, lists, echo))
    assert sessions[0] == sessions[1]
