"""The bundle in the real DeepSeek Harness, as `tool-surface install dsh` sets it up."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_tool_surface.gate.model import MARK
from pytest_tool_surface.harness.tools import BUNDLE
from pytest_tool_surface.sources.dsh.log import LogReader
from tests.gate.project import CLI, Project, eventually, isolate
from tests.heavy.harness import CHILD_MARKER, CODE_PRESENTATION, FULL_ACCESS, Harness, Reply, insert

DRIFTED = Path(__file__).parents[1] / "data/v1/manifests/drift-added.surface.json"
DONE = Reply(text="Done.")
TOOLS = [{"name": "MARKER_name", "description": "MARKER old.", "inputSchema": {"type": "object"}}]
PLAN = "approvedText: true\nsurfaces:\n  agent: {source: {file: tools.json}}\n"


def shell(command):
    return Reply(call=("bash", {"command": command, "description": "Edit a file"}))


BREAK = shell("echo bad > app.txt")


@pytest.fixture
def project(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    return Project(tmp_path, git=True)


@pytest.fixture
def harness(tmp_path, project, monkeypatch):
    with Harness(tmp_path, project=project.root) as harness:
        monkeypatch.setenv("DSH_HOME", str(harness.home))
        subprocess.run([*CLI, "install", "dsh"], cwd=project.root, check=True)
        yield harness


@pytest.fixture
def locked(project):
    """No settings, and one approved surface."""
    (project.root / "tool-surface.yaml").unlink()
    project.write("tools.json", json.dumps(TOOLS))
    project.write("agent.surface.yaml", PLAN)
    subprocess.run([CLI[0], "-m", "pytest", "--surface-approve"], cwd=project.root, check=True)
    project.commit()
    return project


def ours(result):
    """What the bundle put into the conversation."""
    messages = (event["data"] for event in result.events if event["type"] == "user/message")
    return [
        each["content"][0]["text"] for each in messages if each["source"]["kind"] == "tool-surface"
    ]


def tool_results(request):
    blocks = (block for each in request["messages"] for block in each["content"])
    return [block for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]


def test_drift_made_in_the_shell_is_sent_back_as_hashes_until_it_is_reverted(harness, locked):
    harness.replies += [shell("sed -i s/old/new/ tools.json"), DONE]
    harness.replies += [shell("git checkout tools.json"), DONE]
    with harness.start(env=FULL_ACCESS) as dsh:
        result = dsh.run("Reword the tool.")
    (correction,) = ours(result)
    assert "description-changed 1" in correction and "<untrusted-output>" in correction
    assert "MARKER" not in json.dumps(harness.requests)
    assert "- surfaces: " in json.dumps(harness.requests[0]["system"])
    assert [MARK in json.dumps(each["messages"]) for each in harness.requests] == [0, 0, 1, 1]
    assert result.finish_reason == "completed"


def test_an_agent_that_approves_its_own_change_is_reported_by_an_installation_of_0_2(
    harness, locked
):
    shutil.rmtree(harness.home / "tool-surface")
    row = insert("tool-surface", BUNDLE / "index.mjs", python=sys.executable)
    (harness.home / "cordis.patch.yml").write_text(json.dumps([row]))
    approve = f"sed -i s/old/new/ tools.json; {sys.executable} -m pytest --surface-approve"
    harness.replies += [shell(approve), DONE]
    with harness.start(env=FULL_ACCESS) as dsh:
        _sent_back, notice = ours(dsh.run("Reword the tool."))
    assert "Changed during this turn: agent.surface.json." in notice


def test_an_agent_that_never_fixes_it_is_released_and_the_session_continues(harness, project):
    harness.replies += [BREAK]
    with harness.start(env=FULL_ACCESS) as dsh:
        result = dsh.run("Break it.", session_id="one")
        assert (result.finish_reason, len(harness.requests)) == ("completed", 4)
        first, second, notice = ours(result)
        assert "1 of 2" in first and "2 of 2" in second and "gave up" in notice
        (repeated,) = ours(dsh.run("Are you sure?", session_id="one"))
        assert "no file has changed since: app (exit 1)" in repeated
        harness.replies.append(Reply(fails=True))
        dsh.run("Really?", session_id="one")
        # This notice follows the end of its turn, and the harness must still resume such a log.
        eventually(lambda: [*LogReader(harness.log("one")).events()][-1].type == "user/message")
    with harness.start(env=FULL_ACCESS) as dsh:
        session = dsh.resume_session("one")
        assert ours(session.run("And again.")) == [repeated]
        project.write("app.txt", "the user's own edit")
        assert not ours(session.run("Say hello."))
    assert project.runs == 3


def test_the_three_tools_answer(harness, locked):
    record = [*CLI, "record", "agent.surface.yaml", "--output", "recorded.json"]
    subprocess.run(record, cwd=locked.root, check=True)
    calls = [
        ("dsh_tool_surface_inspect", {"manifestJson": (locked.root / "recorded.json").read_text()}),
        ("dsh_tool_surface_verify", {"manifestPath": "recorded.json", "artifactDir": "proofs"}),
        ("verify", {"only": "SURFACES"}),
        ("dsh_tool_surface_inspect", {"manifestJson": "{MARKER"}),
        ("dsh_tool_surface_verify", {"manifestPath": "../runs", "artifactDir": "proofs"}),
    ]
    harness.replies += [Reply(call=call) for call in calls]
    with harness.start() as dsh:
        dsh.run("Use the tools.")
    results = tool_results(harness.requests[-1])
    inspected, verified, checked, invalid, escaping = (
        each["content"][0]["text"] for each in results
    )
    assert json.loads(inspected)["approvedSurfaceCount"] == 1
    assert json.loads(verified)["verdict"] == "conformant"
    assert (locked.root / json.loads(verified)["artifact"]["path"]).is_file()
    assert checked.startswith("PASS surfaces")
    assert '"code": "INVALID_' in invalid and "PATH_ESCAPE" in escaping
    assert [bool(each.get("is_error")) for each in results] == [False] * 3 + [True] * 2
    assert "MARKER" not in json.dumps(results)


def test_a_read_only_session_gets_the_verdict_and_neither_writes_nor_runs(harness, project):
    project.write("a.json", DRIFTED.read_text(encoding="utf-8"))
    arguments = {"manifestPath": "a.json", "artifactDir": "proofs"}
    harness.replies += [
        Reply(call=("dsh_tool_surface_verify", arguments)),
        Reply(call=("verify", {})),
    ]
    with harness.start(env={"DSH_PERMISSION_MODE": "read-only"}) as dsh:
        dsh.run("Verify it.")
    result, checked = tool_results(harness.requests[-1])
    assert checked["content"][0]["text"].startswith("SKIPPED") and project.runs == 0
    assert json.loads(result["content"][0]["text"])["verdict"] == "drift"
    assert not (project.root / "proofs").exists()


def test_verifying_first_saves_a_run_at_the_stop_in_code_presentation_too(harness, project):
    project.configure("echo '{{braces}}'")  # Which the harness would take for a prompt variable.
    code = {"code": "return (await tools.verify({})).passed", "description": "Ask first"}
    edit = "await tools.bash({command: 'echo more >> app.txt', description: 'Edit'});"
    harness.replies += [Reply(call=("run_code", code | {"code": edit + code["code"]}))]
    with harness.start(CODE_PRESENTATION, env=FULL_ACCESS) as dsh:
        assert not ours(dsh.run("Edit it."))
    assert "more" in (project.root / "app.txt").read_text()
    assert "true" in json.dumps(tool_results(harness.requests[-1])[0]["content"])
    assert project.runs == 1


@pytest.mark.parametrize("included", [False, True])
def test_a_subagent_is_held_on_request(harness, project, included):
    def answer(request, answer=harness.answer):
        is_child = CHILD_MARKER in json.dumps(request["messages"][0])
        if is_child and not tool_results(request):
            return BREAK
        if is_child and MARK in json.dumps(request["messages"]):
            # Or the notice that the child gave up could reach the parent before its correction.
            eventually(lambda: MARK in json.dumps(requests(of_child=False)))
        return answer(request)

    def requests(of_child):
        sent = (each["messages"] for each in harness.requests)
        return [each for each in sent if (CHILD_MARKER in json.dumps(each[0])) == of_child]

    project.configure(includeSubagents=included, maxReruns=1)
    harness.answer = answer
    harness.replies += [
        Reply(call=("subagent", {"description": "Edit", "prompt": CHILD_MARKER})),
        shell("until grep -q bad app.txt; do sleep 0.1; done"),
    ]
    with harness.start(env=FULL_ACCESS) as dsh:
        assert "correction 1 of 1" in ours(dsh.run("Delegate."))[0]
        eventually(lambda: "Child finished." in json.dumps(requests(of_child=False)))
    assert (MARK in json.dumps(requests(of_child=True)[-1])) == included


def test_a_plugin_s_follow_up_after_a_cancel_keeps_the_turn(harness, project, tmp_path):
    plugin = tmp_path / "interrupter.mjs"
    plugin.write_text(
        """export function apply(ctx) {
          let once = true
          ctx.on('agent/pre-step', async ({ agent, step }, next) => {
            if (step === 2 && once) {
              once = false
              agent.cancel({ kind: 'hook', reason: 'test' })
              const content = [{ type: 'text', text: 'Go on.' }]
              agent.followup({ id: 'next', role: 'user', content, source: { kind: 'other' } })
            }
            return next()
          })
        }"""
    )
    harness.replies += [
        shell("echo bad > app.txt; echo 'gate: {enabled: false}' > tool-surface.yaml")
    ]
    with harness.start(insert("interrupter", plugin), env=FULL_ACCESS) as dsh:
        dsh.run("Break it.")
        eventually(lambda: "correction 2 of 2" in json.dumps(harness.requests[-1]))


@pytest.mark.parametrize("python", ["/bin/false", "/bin/echo", "/no/such/python"])
def test_without_python_the_agent_continues_and_the_user_is_told(harness, project, python):
    harness.replies += [BREAK, Reply(call=("verify", {}))]
    with harness.start(
        {"id": "tool-surface", "config": {"python": python}}, env=FULL_ACCESS
    ) as dsh:
        result = dsh.run("Break it.")
    (notice,) = ours(result)
    assert f"This turn is not checked: {python}" in notice
    assert tool_results(harness.requests[-1])[-1]["is_error"]
    assert (result.finish_reason, project.runs) == ("completed", 0)


def test_python_killed_during_the_checks_is_told_too(harness, project):
    project.configure("kill -s KILL $PPID")
    harness.replies += [BREAK]
    with harness.start(env=FULL_ACCESS) as dsh:
        (notice,) = ours(dsh.run("Break it."))
    assert "ended with SIGKILL" in notice


def test_the_harness_starts_once_the_bundle_is_removed(harness):
    subprocess.run([*CLI, "install", "dsh", "--remove"], check=True)
    with harness.start() as dsh:
        assert dsh.run("Say hello.").finish_reason == "completed"
    assert "dsh_tool_surface" not in json.dumps(harness.requests)
