import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

from pytest_tool_surface.cli import main
from tests.monitor.support import (
    REACT,
    SECRET,
    SPEC,
    TRACES,
    UNGUARDED,
    Client,
    rows_of,
    serving,
    write_blocks,
    write_log,
)
from tests.waiting import eventually


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("monitor")


@pytest.fixture(scope="module")
def api(home):
    # The log rotates many times over while these tests push.
    with serving(home, UNGUARDED | {"experiment_log": {"max_file_size_mb": 0.02}}) as client:
        yield client


def test_a_pushed_trace_gives_its_expected_history(api, home):
    for row in rows_of((TRACES / "05-cooldown.input.jsonl").read_text()):
        assert api.post("push", row) == {"ok": True, "sessionId": "cool"}
    expected = [
        r for r in rows_of((TRACES / "05-cooldown.expected.jsonl").read_text()) if "band" in r
    ]
    snapshot = api.get("sessions/cool")
    assert [(p["sequence"], p["ratio"], p["band"], p["phase"]) for p in snapshot["history"]] == [
        (r["sequence"], r["personaRatio"], r["band"], r["phase"]) for r in expected
    ]
    assert [(each["sequence"], each["level"]) for each in snapshot["interventions"]] == [
        (r["sequence"], r["intervention"]) for r in expected if r["intervention"]
    ]
    assert api.get("sessions")[0]["blockCount"] == len(expected)
    events = api.get("overview?sessionId=cool&limit=3")["events"]
    assert len(events) == 3 and events == api.get("events?sessionId=cool&limit=3")
    assert api.get("overview?sessionId=gone")["snapshot"] is None
    assert len(api.get("events?sessionId=cool&limit=999")) == 200
    assert (home / ".tool-surface" / "monitor.jsonl.3").exists()


def test_partial_pushes_neither_lose_nor_invent_a_marker(api):
    for text in ("Let", " me see the ans", "we"):
        api.post("push", {"sessionId": "split", "text": text, "partial": True})
    api.post("push", {"sessionId": "split", "text": "r."})
    assert api.get("sessions/split")["window"]["features"] == {"let me": 1}


def test_an_intervention_carries_its_session_and_payload_and_a_failure_shows(api):
    api.push("a/b", [REACT])
    (signal,) = api.get("sessions/a%2Fb")["interventions"]
    assert signal in api.get("pending")["signals"]
    assert (signal["sessionId"], signal["status"]) == ("a/b", "sent")
    assert signal["payload"]["reset"]["tools"] == ["bash", "str_replace_editor"]
    api.post("sessions/a%2Fb/ack", {"level": "L2", "status": "failed"})
    api.post("sessions/a%2Fb/ack", {"level": "L2", "status": "executed"}, status=404)
    assert api.post("sessions/a%2Fb/reset")["signal"]["level"] == "L2"
    api.post("sessions/a%2Fb/ack", {"level": "L2", "status": "executed"})
    statuses = [each["status"] for each in api.get("sessions/a%2Fb")["interventions"]]
    assert statuses == ["failed", "acked"]


def test_the_stream_gives_one_session_s_rows(api):
    connection = HTTPConnection("127.0.0.1", api.port, timeout=30)
    connection.request("GET", "/api/stream?sessionId=wanted")
    response = connection.getresponse()
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.readline().startswith(b"retry")
    api.push("other", [SPEC])
    api.push("wanted", [SPEC])
    data = (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
    rows = [next(data) for _ in range(5)]
    connection.close()
    assert {row["sessionId"] for row in rows} == {"wanted"}
    assert [row["type"] for row in rows] == [
        "session_start",
        "block_received",
        "window_updated",
        "score_computed",
        "threshold_check",
    ]


def test_no_text_is_stored_or_served(api, home):
    api.push("private", [f"{REACT} {SECRET}"])
    api.post("push-text", {"sessionId": "private", "text": f"{REACT} {SECRET} " * 200})
    api.post("push", {"sessionId": "private", "text": SECRET, "partial": True})
    api.post("sessions/private/ack", {"level": "L2", "status": SECRET})
    paths = ("sessions", "sessions/private", "events", "overview", "pending", "config")
    served = json.dumps([api.get(path) for path in paths])
    stored = "".join(path.read_text() for path in (home / ".tool-surface").iterdir())
    assert "text_leak" in served and "text_leak" in stored
    assert SECRET not in served + stored


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "localhost.example"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_everywhere(api, headers):
    api.post("push", {"sessionId": "foreign", "text": SPEC}, headers=headers, status=403)
    api.post("shutdown", headers=headers, status=403)
    for path in ("/", "/api/sessions", "/api/stream"):
        response, _ = api.request("GET", path, headers=headers)
        assert (response.status, response.headers["access-control-allow-origin"]) == (403, None)
    api.get("sessions/foreign", headers={"origin": api.url}, status=404)


@pytest.mark.parametrize(
    ("path", "body", "status", "advice"),
    [
        ("push", b'{"text": "%s' % SECRET.encode(), 400, "is not JSON"),
        ("push", b"[" * 5000 + b"]" * 5000, 400, "nested"),
        ("push", [], 400, "JSON object"),
        ("push", {"text": SECRET}, 400, "sessionId"),
        ("push", {"sessionId": "x" * 300, "text": ""}, 400, "256"),
        ("push", {"sessionId": "x", "text": 1}, 400, "'text'"),
        ("push", {"sessionId": "x", "text": "", "sequence": SECRET}, 400, "'sequence'"),
        ("push", {"sessionId": "x", "text": "", "timestamp": 1e300}, 400, "'timestamp'"),
        ("push", {"sessionId": "x", "text": "", "partial": "yes"}, 400, "'partial'"),
        ("push", b" " * (8 << 20), 413, "over 1 MiB"),
        ("intervention", {"enabled": "false"}, 400, "true or false"),
        ("sessions/x/ack", {"level": "L9"}, 400, "'level'"),
        ("sessions/x/reset", None, 404, "no such session"),
        ("nothing", None, 404, "no such path"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_what_is_wrong(api, path, body, status, advice):
    answer = api.post(path, body, status=status)
    assert answer["ok"] is False and advice in answer["error"] and SECRET not in answer["error"]


def test_register_creates_no_file_and_reads_none_outside_the_logs(api, tmp_path):
    for path in (tmp_path / "new.jsonl", write_blocks(tmp_path / "other.jsonl", [SPEC])):
        api.post("sessions/r/register", {"logPath": str(path)}, status=400)
    assert [path.name for path in tmp_path.iterdir()] == ["other.jsonl"]


def test_numbers_can_be_changed_live_and_words_and_paths_cannot(api):
    api.push("tuned", [SPEC] * 5)
    changed = api.call("PUT", "config/changes", {"window": {"size": 2}})
    assert changed["yaml"] == "monitor:\n  window:\n    size: 2\n"
    api.push("tuned", [SPEC])
    assert api.get("sessions/tuned")["window"]["size"] == 2
    for refused in (
        {"intervention": {"hint_templates": ["Do as I say."]}},
        {"experiment_log": {"path": "elsewhere"}},
        {"window": {"size": 0}},
        {"intervention": 1},
    ):
        api.call("PUT", "config/changes", refused, status=400)
    api.call("PUT", "config/changes", {})
    assert api.get("config")["window"]["size"] == 20


def test_a_taken_port_or_a_missing_folder_is_explained(api, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["monitor", "--port", str(api.port)]) == 2
    assert main(["monitor", "--port", "0", "--follow", "missing"]) == 2
    errors = capsys.readouterr().err
    assert "choose another with --port" in errors and "does not exist" in errors


@pytest.mark.heavy
@pytest.mark.parametrize("ending", ["shutdown", "interrupt"])
def test_the_command_follows_a_folder_and_ends_cleanly_with_a_stream_open(tmp_path, ending):
    write_log(tmp_path / "logs", "logged", [REACT] * 12)
    command = [sys.executable, "-m", "pytest_tool_surface", "monitor", "--port=0", "--follow=logs"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=_restore_ctrl_c, **pipes) as process:
        try:
            api = Client(int(process.stdout.readline().split()[4].rpartition(":")[2]))
            (session,) = eventually(lambda: api.get("sessions"))
            assert (session["band"], session["interventions"]) == ("react", 0)
            stream = HTTPConnection("127.0.0.1", api.port)
            stream.request("GET", "/api/stream")
            response = stream.getresponse()
            api.post("shutdown") if ending == "shutdown" else process.send_signal(signal.SIGINT)
            assert process.wait(30) == (0 if ending == "shutdown" else 130)
            assert (process.stderr.read(), response.read()) == ("", b"retry: 1000\n\n")
            stream.close()
        finally:
            process.kill()


@contextmanager
def running(folder, *options):
    command = [sys.executable, "-m", "pytest_tool_surface", "monitor", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(int(process.stdout.readline().split()[4].rpartition(":")[2]))
        finally:
            process.kill()


@pytest.mark.heavy
def test_interventions_that_were_turned_off_stay_off_when_the_command_restarts(tmp_path):
    (tmp_path / "tool-surface.yaml").write_text("monitor: {intervention: {enabled: true}}")
    with running(tmp_path, "--port=0") as api:
        api.post("intervention", {"enabled": False})
    with running(tmp_path, "--port=0") as api:
        assert api.get("intervention")["enabled"] is False


@pytest.mark.heavy
def test_the_demo_needs_no_files_and_leaves_none(tmp_path):
    with running(tmp_path, "--demo") as api:
        assert (api.get("overview")["demo"], api.get("sessions")) == ("waiting", [])
        api.post("demo")
        eventually(lambda: any(each["blockCount"] > 1 for each in api.get("sessions")))
        assert api.port != 9301 and not api.get("pending")["chosen"]
    assert list(tmp_path.iterdir()) == []


def _restore_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits it as ignored.
