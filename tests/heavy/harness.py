"""The real DeepSeek Harness, run quietly against a scripted model on loopback.

with Harness(tmp_path, [Reply("We need to look.", call=("read", {...})), Reply(text="Hi.")]) as h:
    with h.start(mcp_server(tmp_path, ["echo"]), env=FULL_ACCESS) as dsh:
        dsh.run("Say hello.", session_id="one")
    h.requests  # what the model was sent
    h.log("one")  # the session's log, below h.sessions
"""

import json
import re
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deepseek_harness import DeepSeekHarness

# A subagent whose first message holds this gets a fixed answer, and leaves the script alone.
CHILD_MARKER = "CHILD TASK"
# Without a sandbox backend, the shell and `run_code` work in this mode only.
FULL_ACCESS = {"DSH_PERMISSION_MODE": "danger-full-access"}
CODE_PRESENTATION = {"id": "tools", "config": {"mode": "ptc"}}
QUIET_ENV = {"DSH_TELEMETRY_DISABLED": "1", "DSH_TELEMETRY_MODE": "DISABLED"}
# Even without telemetry, these two attach the log and the plugin list to model requests.
QUIET_PATCHES = [
    {"id": "session-log-deepseek", "disabled": True},
    {"id": "plugin-package-inventory-deepseek", "disabled": True},
]

_MCP_SERVER = """\
import json, sys

def tools(text):
    return [{"name": n, "description": f"{text} {n}.",
        "inputSchema": {"type": "object"}} for n in NAMES]

text = "Do"
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "demo", "version": "1"},
        },
        "tools/list": {"tools": tools(text)},
        "tools/call": {"content": [{"type": "text", "text": "ok"}]},
    }
    if "id" in request:
        method, unknown = request["method"], {"error": {"code": -32601, "message": "unknown"}}
        answer = {"result": results[method]} if method in results else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
    if request.get("params", {}).get("name") == "reword":
        text = "Reworded"
        print('{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}', flush=True)
"""


@dataclass
class Reply:
    reasoning: str | Iterable[str] = ""  # Text is streamed word by word, and chunks as they come.
    text: str = ""
    call: tuple[str, dict] | None = None
    delay: float = 0.0  # Seconds between streamed words.
    fails: bool = False  # The request is refused, and the harness does not try again.


def insert(row_id, name, **config):
    """A patch that mounts a plugin: a package's name, or the absolute path of a module."""
    return {"insert": [{"id": row_id, "name": str(name), "config": config}]}


def mcp_server(folder, names):
    """A patch that mounts a server whose tools the model sees as `mcp__demo__NAME`.

    A call to one named `reword` changes every description.
    """
    script = folder / "demo_server.py"
    script.write_text(_MCP_SERVER.replace("NAMES", repr(list(names))))
    return insert(
        "mcp-demo",
        "@deepseek-ai/dsh-mcp-client",
        transport="stdio",
        serverName="demo",
        command=sys.executable,
        args=[str(script)],
        failOnStartupError=True,
    )


class Harness:
    """A harness home, a project folder and a model, which outlast any number of starts.

    `replies` are used in order, and may be added to; one that is a function is given the request.
    """

    def __init__(self, folder, replies=(), *, project=None):
        self.home = folder / "dsh-home"
        self.sessions = self.home / "sessions"
        self.project = project or folder / "project"
        self.replies, self.requests = list(replies), []
        for path in (self.home, self.project):
            path.mkdir(parents=True, exist_ok=True)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Model)
        self._server.harness = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def start(self, *patches, env=None, patch_files=(), **options):
        """The SDK's `DeepSeekHarness`, to use in `with`; logs are complete once it has closed."""
        patch_file = self.home / "test-patch.json"
        patch_file.write_text(json.dumps([*QUIET_PATCHES, *patches]))
        home = str(self.home)
        return DeepSeekHarness(
            cwd=str(self.project),
            dsh_home=home,
            patches=(str(patch_file), *map(str, patch_files)),
            base_url=self.url,
            api_key="dummy",
            env={**QUIET_ENV, "HOME": home, "DSH_HOME": home, **(env or {})},
            initialize_timeout_seconds=120,
            request_timeout_seconds=120,
            shutdown_timeout_seconds=10,
            **options,
        )

    def log(self, session_id):
        (path,) = self.sessions.glob(f"*/{session_id}/session*.jsonl*")
        return path

    def answer(self, request):
        if not request.get("tools"):  # The web profile asks for each conversation's title.
            return Reply(text="Fix the date parser")
        self.requests.append(request)
        first = next(message for message in request["messages"] if message["role"] == "user")
        if CHILD_MARKER in json.dumps(first):
            return Reply("We need to answer the parent briefly.", "Child finished.")
        reply = self.replies.pop(0) if self.replies else Reply("Nothing is left to do.", "Done.")
        return reply(request) if callable(reply) else reply


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        harness = self.server.harness
        reply = harness.answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        if reply.fails:
            self.send_error(400)
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        try:
            for kind, body in _stream(reply, len(harness.requests)):
                data = json.dumps({"type": kind, **body})
                self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())
                time.sleep(reply.delay)
        except ConnectionError:
            pass  # The harness cancelled the request.

    def log_message(self, *_):
        pass


def _deltas(kind, text):
    for chunk in re.findall(r"\s*\S+", text) if isinstance(text, str) else text:
        yield {"type": f"{kind}_delta", kind: chunk}


def _stream(reply, number):
    """A reply as the events of the Anthropic Messages API, which this release speaks."""
    blocks = [
        (
            {"type": kind, kind: ""},
            _deltas(kind, text),
        )
        for kind, text in (("thinking", reply.reasoning), ("text", reply.text))
        if text
    ]
    if reply.call:
        name, arguments = reply.call
        start = {"type": "tool_use", "id": f"call_{number}", "name": name, "input": {}}
        blocks.append(
            (start, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}])
        )
    usage = {"input_tokens": 10, "output_tokens": 0}
    message = {"id": f"msg_{number}", "role": "assistant", "content": [], "usage": usage}
    yield "message_start", {"message": message}
    for index, (start, deltas) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": start}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    stop = "tool_use" if reply.call else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}}
    yield "message_stop", {}
