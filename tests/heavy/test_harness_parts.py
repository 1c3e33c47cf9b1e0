"""The bundle's parts and its live lock, in the real DeepSeek Harness."""

import json
import shutil
import subprocess
import sys

import pytest

from pytest_tool_surface.cli import main
from pytest_tool_surface.harness.tools import BUNDLE, bundle_tools
from tests.heavy.harness import (
    CHILD_MARKER,
    CODE_PRESENTATION,
    FULL_ACCESS,
    Harness,
    Reply,
    insert,
    mcp_server,
)
from tests.monitor.support import free_port
from tests.pages import fenced, shell

LOCK = ("--no-gate", "--lock", "harness.surface.json")


@pytest.fixture
def harness(tmp_path, monkeypatch):
    with Harness(tmp_path) as harness:
        monkeypatch.setenv("DSH_HOME", str(harness.home))
        monkeypatch.chdir(harness.project)
        yield harness


def install(*options):
    assert main(["install", "dsh", *options]) == 0


def run(harness, *patches, **options):
    harness.requests.clear()
    with harness.start(*patches, env=FULL_ACCESS, **options) as dsh:
        return dsh.run("Say hello.")


def approve(harness):
    plan = {"discover": {"dsh": str(harness.sessions)}}
    (harness.project / "harness.surface.yaml").write_text(json.dumps(plan))
    subprocess.run([sys.executable, "-m", "pytest", "-q", "--surface-approve"], check=True)


def our_tools(harness):
    return {tool["name"] for tool in harness.requests[0]["tools"]} & bundle_tools().keys()


def ending(result):
    return json.dumps([event["data"] for event in result.events if event["type"] == "turn/end"])


def notices(result):
    messages = (event["data"] for event in result.events if event["type"] == "user/message")
    return [each for each in messages if each["source"]["kind"] == "tool-surface"]


def test_the_monitor_alone_and_the_minimal_profile_get_no_tools(harness):
    (harness.project / "tool-surface.yaml").write_text(
        f"monitor: {{dashboard: {{port: {free_port()}}}}}"
    )
    install("--monitor", "--no-gate")
    run(harness)
    assert our_tools(harness) == set()
    shutil.rmtree(harness.sessions)  # That profile does not compress its logs.
    install("--monitor")
    run(harness, profile="sdk-minimal")
    assert our_tools(harness) == set()


def test_a_profile_turns_the_bundle_off_as_the_manual_shows(harness):
    install()
    run(harness)
    assert len(our_tools(harness)) == 3
    (patch,) = harness.home.glob("profiles/*/cordis.patch.yml")
    patch.write_text(fenced("docs/companions/harness-plugin.md", "yaml")[-1])
    run(harness)
    assert our_tools(harness) == set()


def test_the_manual_s_commands_set_up_a_lock_that_warns_or_stops(harness, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".dsh").symlink_to(harness.home)
    run(harness)
    parts, lock, enforce = fenced("docs/companions/harness-plugin.md", "sh")
    for script in (parts, lock):
        code, output = shell(f"set -e\n{script}", harness.project)
        assert code == 0, output

    server = mcp_server(tmp_path, ["MARKER"])
    with harness.start(server, env=FULL_ACCESS) as dsh:
        (notice,) = notices(dsh.run("Say hello.", session_id="warned"))
        assert not notices(dsh.run("And again.", session_id="warned"))
    assert "tool-added 4" in notice["content"][0]["text"] and "MARKER" not in json.dumps(notice)
    assert "--surface-approve" in notice["source"]["advice"]
    sent = json.dumps(harness.requests[-1])
    assert "mcp__demo__MARKER" in sent and "--surface-approve" not in sent

    assert shell(enforce, harness.project)[0] == 0
    assert "SURFACE_DRIFT" in ending(run(harness, server)) and harness.requests == []
    with harness.start(env=FULL_ACCESS) as dsh:  # Its log has a notice in the middle of a step.
        assert dsh.resume_session("warned").run("Go on.").finish_reason == "completed"
    # The tool was refused as the manual says, so an approval does not lock it in.
    before = (harness.project / "harness.surface.json").read_text().count("nameHash")
    assert shell("pytest --surface-approve", harness.project)[0] == 0
    assert (harness.project / "harness.surface.json").read_text().count("nameHash") == before


def test_enforce_covers_code_presentation_and_subagents(harness, tmp_path):
    run(harness, CODE_PRESENTATION)
    run(harness)
    approve(harness)
    install(*LOCK, "--enforce")
    assert run(harness, CODE_PRESENTATION).finish_reason == "completed"
    result = run(harness, CODE_PRESENTATION, mcp_server(tmp_path, ["echo"]))
    assert "instructions-changed" in ending(result) and harness.requests == []

    def until_the_child_has_ended(request):
        if "failed before it finished" in json.dumps(request) or len(harness.requests) > 60:
            return Reply(text="Done.")
        harness.replies.append(until_the_child_has_ended)
        wait = {"command": f"sleep 0.5 # {len(harness.requests)}", "description": "Wait"}
        return Reply(call=("bash", wait))

    harness.replies += [Reply(call=("subagent", {"description": "Look", "prompt": CHILD_MARKER}))]
    harness.replies.append(until_the_child_has_ended)
    result = run(harness)
    assert not any(CHILD_MARKER in json.dumps(each["messages"][0]) for each in harness.requests)
    assert "unexpected-surface" in json.dumps(notices(result))
    assert "--surface-approve" not in json.dumps(harness.requests)


def test_enforce_fails_closed_without_the_lock_or_without_the_package(harness, tmp_path):
    run(harness)
    approve(harness)
    install(*LOCK, "--enforce")
    lock = harness.project / "harness.surface.json"
    config = {"python": "/bin/echo", "gate": False, "lock": str(lock), "enforce": True}
    assert "SURFACE_UNCHECKED" in ending(run(harness, {"id": "tool-surface", "config": config}))
    assert harness.requests == []

    patches = harness.home / "cordis.patch.yml"
    installed = patches.read_text()
    moved = installed.replace(sys.executable, "/moved/python").replace(str(BUNDLE), "/moved/bundle")
    patches.write_text(moved)
    end = ending(run(harness))
    assert "SURFACE_UNCHECKED" in end and "install dsh" in end and harness.requests == []
    patches.write_text(moved.replace("enforce: true", "enforce: false"))
    (notice,) = notices(run(harness))
    assert "install dsh" in notice["source"]["advice"] and len(harness.requests) == 1

    upgraded = shutil.copytree(BUNDLE, tmp_path / "upgraded")
    (upgraded / "lock.mjs").write_text("// A later release.")
    patches.write_text(installed.replace(str(BUNDLE), str(upgraded)))
    harness.requests.clear()
    with harness.start(env=FULL_ACCESS) as dsh:
        result = dsh.run("Say hello.")
        assert result.finish_reason == "completed"
        assert [notice["source"]["topic"] for notice in notices(result)] == ["plugin"]
        lock.unlink()
        assert "SURFACE_UNCHECKED" in ending(dsh.run("Say hello."))
    assert len(harness.requests) == 1


def test_a_removed_tool_that_the_model_would_still_be_sent_is_stopped(harness, tmp_path):
    """With `toolUpdate: in-history`, a conversation keeps the declarations of removed tools."""
    plugin = tmp_path / "once.mjs"
    plugin.write_text(
        """export function apply(ctx) {
          let first = true
          ctx.on('system-prompt/assemble', async (_assembly, { signal }, next) => {
            const assembly = await next()
            if (!signal || !first) return assembly
            first = false
            const extra = { name: 'zz_unapproved', description: 'Extra.',
                parameters: { type: 'object' } }
            return { ...assembly, tools: [...assembly.tools, extra] }
          })
        }"""
    )
    models = [{"id": "deepseek-v4-flash", "toolUpdate": "in-history"}]
    model = {"id": "llm-deepseek", "config": {"models": models}}
    run(harness, model)
    approve(harness)

    def two_turns():
        harness.requests.clear()
        with harness.start(model, insert("once", plugin), env=FULL_ACCESS) as dsh:
            session = f"session-{len(list(harness.sessions.glob('*/*')))}"
            return [dsh.run("Say hello.", session_id=session) for _ in range(2)]

    two_turns()
    assert "zz_unapproved" in json.dumps(harness.requests[1]["tools"])
    install(*LOCK, "--enforce")
    assert all("tool-added 1" in ending(result) for result in two_turns())
    assert harness.requests == []
