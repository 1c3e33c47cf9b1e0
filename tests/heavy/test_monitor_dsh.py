"""The monitor in the real DeepSeek Harness, as `tool-surface install dsh --monitor` sets it up."""

import json
import os
import signal
import socket
import sys
import time
from itertools import count

import pytest

from pytest_tool_surface.cli import main
from tests.heavy.harness import CODE_PRESENTATION, FULL_ACCESS, Harness, Reply
from tests.monitor.support import MIXED, ON, REACT, SPEC, Client, free_port, rows_of, serving
from tests.waiting import eventually

HINT = "A suggestion, free to ignore"
PERSONA = "You are a helpful software engineer assistant."
ADVICE = "A fresh session may help"
DONE = Reply(text="Task complete.")


class Deployment:
    def __init__(self, harness):
        self.harness, self.api, self._calls = harness, Client(free_port()), count()
        self.settings = harness.home / "tool-surface.yaml"

    def install(self, own=None, *options, monitor=True):
        own = {"dashboard": {"port": self.api.port}, **(own or {})}
        self.settings.write_text(json.dumps({"gate": {"enabled": False}, "monitor": own}))
        options = [*options, "--config", str(self.settings), *(["--monitor"] if monitor else [])]
        assert main(["install", "dsh", *options]) == 0

    def before_the_link(self, command):
        """Have the bundle's Python run a shell command first, when it is started as the link."""
        python, patch = self.harness.home / "python", self.harness.home / "cordis.patch.yml"
        python.write_text(
            f'#!/bin/sh\nif [ "$1" = -c ]; then {command}; fi\nexec {sys.executable} "$@"\n'
        )
        python.chmod(0o755)
        patch.write_text(patch.read_text().replace(sys.executable, str(python)))

    def step(self, reasoning, *, code=False):
        """Arguments differ, or the harness would tell the model that it repeats itself."""
        pattern = f"*.{next(self._calls)}"
        call = (
            {"code": f"return {pattern!r}", "description": "Look"} if code else {"pattern": pattern}
        )
        return Reply(reasoning, call=("run_code" if code else "glob", call), delay=0.003)

    def until(self, *stages, code=False):
        """A model that reasons each way in turn, until its request shows the awaited text."""
        stages, deadline = list(stages), time.monotonic() + 60

        def reply(request):
            if stages and stages[0][1] in json.dumps(request):
                stages.pop(0)
            elif not stages or time.monotonic() > deadline:
                return DONE
            self.harness.replies.insert(0, reply)
            return self.step(stages[0][0] if stages else SPEC, code=code)

        return reply

    def run(self, replies, *patches, name="task"):
        self.harness.replies[:], self.harness.requests[:] = replies, []
        with self.harness.start(*patches, env=FULL_ACCESS) as dsh:
            result = dsh.run("Do the task.", session_id=name)
        assert (result.finish_reason, result.final_response) == ("completed", DONE.text)
        return result

    def drift(self):
        self._calls = count()
        return [self.step(REACT) for _ in range(14)]

    def once(self, condition, reply=DONE):
        """A reply that the model holds back until the condition is met."""
        return lambda _: eventually(condition) and reply

    def has_seen(self, blocks):
        return self.api.is_up() and sum(s["blockCount"] for s in self.api.get("sessions")) >= blocks

    def showing(self, text):
        return [n for n, each in enumerate(self.harness.requests) if text in json.dumps(each)]


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    with Harness(tmp_path) as harness:
        monkeypatch.setenv("DSH_HOME", str(harness.home))
        monkeypatch.chdir(harness.project)
        yield Deployment(harness)


def test_by_default_a_drifting_model_is_watched_and_its_requests_are_unchanged(deployment, capsys):
    def conversation():
        keys = ("system", "messages", "tools")
        return [[request[key] for key in keys] for request in deployment.harness.requests]

    def look(_):
        snapshots.append(deployment.api.get("sessions/watched"))
        return DONE

    deployment.install(monitor=False)
    long = f"{MIXED} " * 60
    deployment.run(
        [
            *deployment.drift(),
            Reply(long, call=("glob", {"pattern": "*"})),
            deployment.step(""),
            DONE,
        ]
    )
    before, snapshots = conversation(), []
    deployment.install()
    replies = [*deployment.drift(), Reply(long, call=("glob", {"pattern": "*"}))]
    replies += [deployment.once(lambda: deployment.has_seen(17), deployment.step("")), look]
    deployment.run(replies, name="watched")
    assert conversation() == before

    capsys.readouterr()
    assert main(["replay", str(deployment.harness.log("watched")), "--json"]) == 0
    replayed = [(row["personaRatio"], row["band"]) for row in rows_of(capsys.readouterr().out)]
    assert [(point["ratio"], point["band"]) for point in snapshots[0]["history"]] == replayed
    assert (1, "react") in replayed and snapshots[0]["interventions"] == []
    eventually(lambda: not deployment.api.is_up())  # It does not outlive the harness.


@pytest.mark.parametrize("code", [False, True], ids=["native", "code"])
def test_a_hint_then_a_reset_and_the_task_completes_under_its_lock(deployment, pytester, code):
    harness, patches = deployment.harness, [CODE_PRESENTATION] if code else []
    deployment.install(ON)
    deployment.run([DONE], *patches, name="approved")
    plan = {"discover": {"dsh": str(harness.sessions)}}
    (pytester.path / "agent.surface.yaml").write_text(json.dumps(plan))
    pytester.runpytest(pytester.path, "--surface-approve").assert_outcomes(passed=1)
    deployment.install(ON, "--lock", str(pytester.path / "agent.surface.json"), "--enforce")

    deployment.run([deployment.until((MIXED, HINT), (REACT, PERSONA), code=code)], *patches)
    (reset,) = deployment.showing(PERSONA)
    assert 10 <= deployment.showing(HINT)[0] < reset == len(harness.requests) - 2
    names = [[tool["name"] for tool in request["tools"]] for request in harness.requests]
    assert names.pop(reset) == (["run_code"] if code else ["bash"])
    assert all(each == names[0] for each in names)
    assert json.dumps(harness.requests[-1]).count(HINT) == 1
    events = rows_of((harness.home / ".tool-surface" / "monitor.jsonl").read_text())
    answers = [(row["level"], row["status"]) for row in events if row["type"] == "ack_received"]
    assert answers == [("L1", "executed"), ("L2", "executed")]
    pytester.runpytest(pytester.path).assert_outcomes(passed=1)


def test_past_the_cap_the_user_is_advised_to_restart_and_the_task_completes(deployment):
    deployment.install({"intervention": {"enabled": True, "max_resets": 0}})
    result = deployment.run([deployment.until((REACT, ADVICE))])
    assert deployment.showing(ADVICE) and not deployment.showing(PERSONA)
    assert "[tool-surface monitor] The wording" in json.dumps(result.events)


def test_another_project_s_opt_in_does_not_reach_this_one_and_the_switch_does(deployment, tmp_path):
    def declined():
        return api.get("sessions/task")["interventions"][0]["status"] == "failed"

    def switch_on(request):
        assert PERSONA not in json.dumps(request)
        api.post("intervention", {"enabled": True})
        deployment.harness.replies.append(deployment.until((REACT, PERSONA)))
        return deployment.step(REACT)

    deployment.install()
    eager = {"intervention": {"enabled": True, "cooldowns": {"L2_ms": 0}}}
    with serving(tmp_path, eager, port=deployment.api.port, by_hand=False) as api:
        waiting = deployment.once(
            lambda: deployment.has_seen(14) and declined(), deployment.step("")
        )
        deployment.run([*deployment.drift(), waiting, switch_on])
    assert [number > 15 for number in deployment.showing(PERSONA)] == [True]


def test_a_monitor_that_is_shut_down_or_killed_comes_back_with_its_switch(deployment, tmp_path):
    def shut_down(_):
        eventually(api.is_up)
        api.push("old", [SPEC])
        api.post("intervention", {"enabled": True})
        api.post("shutdown")
        eventually(lambda: starts() == 2 and api.is_up())
        return deployment.step(SPEC)

    def kill(_):
        switches.append(api.get("intervention")["enabled"])
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        eventually(lambda: starts() == 3 and api.is_up())
        switches.append(api.get("intervention")["enabled"])
        return deployment.step(SPEC)

    def starts():
        return (
            (deployment.harness.home / ".tool-surface/monitor.jsonl")
            .read_text()
            .count("config_loaded")
        )

    api, pid_file, switches = deployment.api, tmp_path / "link.pid", []
    deployment.install()
    deployment.before_the_link(f"echo $$ > {pid_file}")
    deployment.run([shut_down, kill, deployment.once(lambda: deployment.has_seen(1))])
    assert switches == [True, True]


def test_a_monitor_that_never_answers_delays_nothing_and_gets_no_reasoning(deployment):
    deployment.install(ON)
    with socket.create_server(("127.0.0.1", deployment.api.port)) as mute:
        mute.settimeout(30)
        connections = []

        def first(_):
            connections.append(mute.accept()[0])
            return deployment.step(REACT)

        deployment.run([first, *deployment.drift(), DONE])
        with connections[0] as connection:
            assert connection.recv(65536).startswith(b"GET /api/health")
    assert len(deployment.harness.requests) == 16 and not deployment.showing(PERSONA)


def test_a_link_that_reads_nothing_delays_nothing(deployment):
    deployment.install(ON)
    deployment.before_the_link("while kill -0 $PPID; do sleep 0.1; done; exit")
    flood = " ".join(["x" * 10_000] * 150)  # More than a pipe and the bundle's buffer hold.
    deployment.run([deployment.step(flood), DONE])
    assert len(deployment.harness.requests) == 2
