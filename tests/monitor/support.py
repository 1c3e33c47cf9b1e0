"""Blocks, logs and a running monitor for tests."""

import json
import socket
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from pytest_tool_surface.monitor.engine import Block
from pytest_tool_surface.monitor.lexicon import Lexicon
from pytest_tool_surface.monitor.replay import replay
from pytest_tool_surface.monitor.server import Server
from pytest_tool_surface.monitor.settings import complete

TRACES = Path(__file__).parents[1] / "data" / "monitor-traces"
SPEC = "We need the schema, so let's read it."
MIXED = "We could split it. Let me see what we lose."
REACT = "Let me rerun it. Let me read the error."
SECRET = "zebra-quartz-7731"
ON = {"intervention": {"enabled": True}}
UNGUARDED = {"intervention": {"enabled": True, "await_baseline": False, "max_resets": None}}
LEXICON = Lexicon(complete({})["features"])


def steps(texts, own=None, gap_ms=5000):
    settings = complete(own or {})
    lexicon = Lexicon(settings["features"])
    blocks = (
        Block("s", lexicon.count(text), len(text), timestamp=index * gap_ms)
        for index, text in enumerate(texts)
    )
    return [step for _, step in replay(blocks, settings)]


def sent(taken):
    return [(step.sequence, step.decision.signal.level) for step in taken if step.decision.signal]


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_blocks(path, texts, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(lines({"text": text, **fields} for text in texts))
    return path


def message(seq, reasoning):
    content = [{"type": "reasoning", "text": reasoning}, {"type": "text", "text": "Let me know."}]
    data = {"message": {"role": "assistant", "content": content}}
    return {"type": "assistant/message", "seq": seq, "time": 1000 * seq, "data": data}


def write_log(folder, name, texts):
    """A harness log, where the harness would put it."""
    path = folder / "--project--" / name / "session.v4.jsonl"
    path.parent.mkdir(parents=True)
    header = {"type": "session", "version": 4, "id": name, "createdAt": 1}
    path.write_text(lines([header, *(message(seq, text) for seq, text in enumerate(texts))]))
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        try:
            connection.request(method, path, data, {"connection": "close", **(headers or {})})
            response = connection.getresponse()
            return response, response.read()
        finally:
            connection.close()

    def call(self, method, path, body=None, *, status=200, headers=None):
        response, data = self.request(method, f"/api/{path}", body, headers)
        assert response.status == status, data
        return json.loads(data)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def push(self, name, texts):
        for text in texts:
            self.post("push", {"sessionId": name, "text": text})

    def is_up(self):
        try:
            return self.get("health")["ok"]
        except OSError:
            return False


@contextmanager
def serving(home, own=None, *, port=0, by_hand=True, saved=None, **run_options):
    server = Server(own or {}, home, port=port, by_hand=by_hand, saved=saved)
    thread = threading.Thread(target=server.run, kwargs=run_options, daemon=True)
    thread.start()
    try:
        yield Client(int(server.url.rpartition(":")[2]))
    finally:
        server.stop()
        thread.join()
