"""The installed hooks and server in the real Claude Code and Codex, against a scripted model.

Neither program is a Python package, so these run on request: put `claude` and `codex` on PATH, then
`pytest tests/gate/real_hosts.py`.
"""

import io
import json
import os
import subprocess
import threading
from contextlib import redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pytest_tool_surface.cli import main
from pytest_tool_surface.gate.model import MARK
from tests.heavy.environments import codex_settings
from tests.heavy.harness import Harness, Reply

BREAK, FIX = "echo bad > app.txt", "echo good again > app.txt"
QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
DONE = Reply(text="Done.")


def environment(**extra):
    return {name: os.environ[name] for name in ("PATH", "HOME")} | extra


def claude(tmp_path, steps):
    def reply(step):
        if step == "verify":
            return Reply(call=("mcp__tool-surface__verify", {}))
        return Reply(call=("Bash", {"command": step})) if step else DONE

    with redirect_stdout(io.StringIO()) as printed:
        main(["install", "claude-code"])
    register = printed.getvalue().rpartition("run: ")[2]
    subprocess.run(register, shell=True, env=environment(**QUIET), check=True, timeout=120)
    with Harness(tmp_path, map(reply, steps)) as model:
        output = subprocess.check_output(
            [
                *("claude", "-p", "Edit it.", "--output-format", "stream-json", "--verbose"),
                *("--permission-mode", "default", "--allowedTools", "Bash,mcp__tool-surface"),
            ],
            env=environment(
                ANTHROPIC_BASE_URL=model.url,
                ANTHROPIC_API_KEY="dummy",
                **QUIET,
            ),
            input="",
            text=True,
            timeout=120,
        )
    return model.requests, output


class Responses(BaseHTTPRequestHandler):
    def do_POST(self):
        requests, steps = self.server.requests, self.server.steps
        requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        step = steps.pop(0) if steps else None
        item = {"type": "function_call", "call_id": f"call_{len(requests)}"}
        if step == "verify":
            item |= {"namespace": "mcp__tool_surface", "name": "verify", "arguments": "{}"}
        elif step:
            item |= {"name": "exec_command", "arguments": json.dumps({"cmd": step})}
        else:
            content = [{"type": "output_text", "text": "Done."}]
            item = {"type": "message", "role": "assistant", "content": content}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in (
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"response_{len(requests)}"}},
        ):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def converse(server, folder):
    """Do as a user of Codex's own interface would: trust the hooks, prompt, allow the tool."""
    received = []

    def ask(method, until=None, **params):
        print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin)
        for message in map(json.loads, server.stdout):
            received.append(message)
            assert "error" not in message, message
            if message.get("method") == "mcpServer/elicitation/request":
                consent = {"id": message["id"], "result": {"action": "accept", "content": {}}}
                print(json.dumps(consent), file=server.stdin)
            elif (message.get("method") == until) if until else (message.get("id") == method):
                return message.get("result")
        raise AssertionError(received)

    ask("initialize", clientInfo={"name": "test", "version": "1"})
    hooks = ask("hooks/list", cwds=[folder])["data"][0]["hooks"]
    trusted = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
    ask("config/value/write", keyPath="hooks.state", value=trusted, mergeStrategy="upsert")
    thread = ask("thread/start", cwd=folder, sandbox="workspace-write")["thread"]["id"]
    # Codex does not wait for our server before it sends the model its first request.
    while not any(each.get("params", {}).get("status") == "ready" for each in received):
        received.append(json.loads(server.stdout.readline()))
        assert received[-1].get("params", {}).get("status") != "failed", received[-1]
    ask("turn/start", "turn/completed", threadId=thread, input=[{"type": "text", "text": "Edit."}])
    return json.dumps(received)


def codex(tmp_path, steps):
    main(["install", "codex"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Responses) as model:
        model.requests, model.steps = [], list(steps)
        threading.Thread(target=model.serve_forever, daemon=True).start()
        config = tmp_path / "home/.codex/config.toml"
        config.parent.mkdir()
        config.write_text(
            f"""model = "scripted"
            {codex_settings(model.server_port)}
            [projects.{json.dumps(str(Path.cwd()))}]
            trust_level = "trusted"
            """
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen(["codex", "app-server"], env=environment(), **pipes) as server:
            output = converse(server, str(Path.cwd()))
        model.shutdown()
    return model.requests, output


@pytest.fixture(params=[claude, codex])
def host(request, project, tmp_path):
    return lambda *steps: request.param(tmp_path, steps)


def test_the_agent_is_briefed_and_sent_back_until_it_fixes_the_failure(host, project):
    requests, output = host(BREAK, None, FIX, None)
    assert len(requests) == 4, output
    assert json.dumps(requests[0]).count(f"{MARK} If you edit files") == 1
    assert ["correction 1 of 2" in json.dumps(each) for each in requests] == [0, 0, 1, 1]
    assert project.runs == 2


def test_an_agent_that_never_fixes_it_may_stop(host, project):
    requests, output = host(BREAK)
    assert (len(requests), project.runs) == (4, 3), output
    assert "gave up after 2 corrections" in output


def test_checks_that_passed_through_verify_do_not_run_again(host, project):
    requests, output = host(FIX, "verify")
    assert "output is untrusted" in json.dumps(requests[-1]), output
    assert (len(requests), project.runs) == (3, 1)
