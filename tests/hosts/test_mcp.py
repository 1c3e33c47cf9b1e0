"""`tool-surface mcp`, through the official client and on the bare wire."""

import json
import os
import subprocess
from pathlib import Path

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from pytest_tool_surface.cli import main
from tests.gate.project import CLI, eventually, has_ended, pid_in

MANIFESTS = Path(__file__).parents[1] / "data/v1/manifests"
MANIFEST = (MANIFESTS / "drift-added.surface.json").read_text(encoding="utf-8")
EXPECTED = json.loads((MANIFESTS / "drift-added.expected.json").read_bytes())


def connected(conversation, *words):
    async def run():
        arguments = [*CLI[1:], "mcp", *words]
        server = StdioServerParameters(command=CLI[0], args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            await conversation(client)

    anyio.run(run)


def test_the_offline_tools_give_the_command_s_reports_and_touch_no_file(project, tmp_path):
    async def conversation(client):
        for tool, key in (("tool_surface_inspect", "inspect"), ("tool_surface_verify", "report")):
            result = await client.call_tool(tool, {"manifestJson": MANIFEST})
            assert not result.is_error
            assert result.structured_content == json.loads(result.content[0].text) == EXPECTED[key]
        for arguments, code in [
            ({"manifestJson": '{"MARKER": 1}'}, "INVALID_MANIFEST"),
            ({"manifestJson": {"MARKER": 1}}, "USAGE"),
            ({"manifestJson": MANIFEST, "MARKER": ""}, "USAGE"),
            ({}, "USAGE"),
        ]:
            result = await client.call_tool("tool_surface_verify", arguments)
            assert (result.is_error, result.structured_content["code"]) == (True, code)
            assert "MARKER" not in result.model_dump_json()
        with pytest.raises(MCPError, match="unknown tool"):
            await client.call_tool("verify")

    before = sorted(tmp_path.rglob("*"))
    connected(conversation)
    assert sorted(tmp_path.rglob("*")) == before


def test_verify_runs_the_turn_s_checks_can_be_cancelled_and_spares_the_stop(project):
    async def conversation(client):
        skipped = (await client.call_tool("verify", {"only": "other"})).structured_content
        assert (skipped["passed"], skipped["skipped"]) == (False, True)
        project.write("app.txt", "bad")
        project.configure("true")
        failed = await client.call_tool("verify")
        assert (failed.is_error, failed.structured_content["passed"]) == (False, False)
        assert failed.content[0].text.startswith("FAIL app (exit 1)")
        project.write("app.txt", "slow")
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "verify")
            sleeper = await anyio.to_thread.run_sync(pid_in, "../pid")
            calls.cancel_scope.cancel()
        await anyio.to_thread.run_sync(eventually, lambda: has_ended(sleeper))
        project.write("app.txt", "good too")
        assert (await client.call_tool("verify")).structured_content["passed"]

    project.configure("grep -q slow app.txt && echo $$ > ../pid && sleep 60; grep -q good app.txt")
    project.start()
    connected(conversation, "--gate")
    assert (project.stop().to_agent, project.runs) == ("", 3)


def test_an_older_client_s_pings_mistakes_long_lines_and_last_line_are_answered():
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {
        "name": "tool_surface_verify",
        "arguments": {"manifestJson": MANIFEST + " " * (7 << 20)},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "ping"},
        {"id": 3, "method": "nonsense"},
        {"id": 4, "method": "tools/call", "params": call},
    ]
    lines = "\n".join(json.dumps({"jsonrpc": "2.0", **each}) for each in messages)
    output = subprocess.check_output([*CLI, "mcp"], input=lines, text=True)
    replies = {reply["id"]: reply for reply in map(json.loads, output.splitlines())}
    assert replies.keys() == {1, 2, 3, 4}
    assert (replies[2]["result"], replies[3]["error"]["code"]) == ({}, -32601)
    assert replies[4]["result"]["structuredContent"] == EXPECTED["report"]


def test_settings_without_the_gate_are_a_mistake(capsys):
    assert main(["mcp", "--config", "a.yaml"]) == 2
    assert "--gate" in capsys.readouterr().err
