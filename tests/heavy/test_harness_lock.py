"""The real harness, locked by what it sends and by what it logs."""

import json
import sys
import time

import pytest
import yaml

from pytest_tool_surface.sources.dsh import observe_folder, observe_log
from pytest_tool_surface.sources.saved.declarations import Declarations
from pytest_tool_surface.sources.saved.request_tools import tools_in_request
from tests.heavy.harness import (
    CHILD_MARKER,
    CODE_PRESENTATION,
    QUIET_ENV,
    QUIET_PATCHES,
    Harness,
    Reply,
    insert,
    mcp_server,
)

PRESENTATIONS = pytest.mark.parametrize(
    ("presentation", "drift"),
    [([], "tool-added 1"), ([CODE_PRESENTATION], "instructions-changed 1")],
    ids=["native", "code"],
)
AGENT = """
from deepseek_harness import DeepSeekHarness

with DeepSeekHarness(patches=("patch.json",)) as dsh:
    dsh.run("Say hello.")
"""
# Shows one request a minimal persona and only some of its tools.
NARROWING = """
export const name = 'narrowing'
export function apply(ctx, config) {
  let count = 0
  ctx.on('system-prompt/assemble', async (_assembly, _context, next) => {
    const assembly = await next()
    if (++count !== config.request) return assembly
    const sections = [{ ...assembly.sections[0], text: 'Be brief.' }]
    return { ...assembly, sections, tools: assembly.tools.filter((t) => t.name === 'read') }
  })
}
"""


def check_approve_and_mount(pytester, mount, drift):
    mount(["echo"])
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    mount(["echo"])
    pytester.runpytest().assert_outcomes(passed=1)
    mount(["echo", "deploy"])
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"*surface drift: {drift}"])
    assert "deploy" not in str(result.stdout)
    assert "mcp__demo__deploy" in str(pytester.runpytest("--surface-explain").stdout)


@PRESENTATIONS
def test_one_more_mcp_tool_fails_the_lock_of_the_logs(pytester, tmp_path, presentation, drift):
    with Harness(tmp_path) as harness:

        def mount(names):
            with harness.start(mcp_server(tmp_path, names), *presentation) as dsh:
                dsh.run("Say hello.")

        plan = {"discover": {"dsh": str(harness.sessions)}}
        (pytester.path / "agent.surface.yaml").write_text(yaml.dump(plan))
        check_approve_and_mount(pytester, mount, drift)


@PRESENTATIONS
def test_one_more_mcp_tool_fails_the_lock_of_the_command(pytester, presentation, drift):
    def mount(names):
        patches = [*QUIET_PATCHES, mcp_server(pytester.path, names), *presentation]
        (pytester.path / "patch.json").write_text(json.dumps(patches))

    pytester.makepyfile(agent=AGENT)
    command = [sys.executable, "agent.py"]
    source = {"command": command, "stopAfter": 1, "env": QUIET_ENV, "timeout": 120}
    source["unfollowed"] = ["subagent*"]
    plan = {"surfaces": {"root": {"source": source}}}
    (pytester.path / "agent.surface.yaml").write_text(yaml.dump(plan))
    check_approve_and_mount(pytester, mount, drift)


def test_a_resume_with_other_tools_gives_two_segments_as_they_were_sent(tmp_path):
    with Harness(tmp_path) as harness:
        with harness.start() as dsh:
            dsh.run("Say hello.", session_id="one")
        with harness.start(mcp_server(tmp_path, ["echo"])) as dsh:
            dsh.resume_session("one").run("Go on.")
    segments = observe_log(harness.log("one"))
    assert [list(s.tools) for s in segments] == [tools_in_request(r) for r in harness.requests]
    assert len(segments[0].tools) < len(segments[1].tools)
    assert not any(segment.unstable for segment in segments)


@pytest.mark.parametrize("narrowed", [1, 2])
@pytest.mark.parametrize("presentation", [[], [CODE_PRESENTATION]], ids=["native", "code"])
def test_one_narrowed_request_leaves_the_surface_as_it_was(tmp_path, presentation, narrowed):
    (tmp_path / "narrowing.mjs").write_text(NARROWING)
    plugin = insert("narrowing", tmp_path / "narrowing.mjs", request=narrowed)
    with Harness(tmp_path) as harness, harness.start(plugin, *presentation) as dsh:
        for session in ("narrowed", "narrowed", "narrowed", "plain"):
            dsh.run("Say hello.", session_id=session)
    # A request that was narrowed to no tools at all is not among `requests`.
    whole = harness.requests[-1]
    assert sum(request["tools"] == whole["tools"] for request in harness.requests) == 3
    ((segment,),) = observe_folder(harness.sessions).values()
    assert list(segment.tools) == tools_in_request(whole)
    assert not segment.transient_tools


def test_a_real_block_with_one_tool_fewer_is_a_narrowing(tmp_path):
    both = Declarations()
    with Harness(tmp_path) as harness:
        for names in (["echo"], ["echo", "deploy"]):
            with harness.start(mcp_server(tmp_path, names), CODE_PRESENTATION) as dsh:
                dsh.run("Say hello.")
            both.add(harness.requests[-1]["system"])
    assert "mcp__demo__deploy" in both.text
    assert not both.unstable


def test_a_fork_and_a_subagent_with_a_preset_are_surfaces_of_their_own(tmp_path):
    code = {"id": "code", "name": "@deepseek-ai/dsh-agent-tool-presentation"}
    patches = [
        insert("registry", "@deepseek-ai/dsh-agent-preset-registry", default="reviewer"),
        insert(
            "preset",
            "@deepseek-ai/dsh-agent-preset",
            id="reviewer",
            plugins=[{**code, "config": {"mode": "ptc"}}],
        ),
        {
            "id": "tool-subagent",
            "config": {"provider": "spawn", "toolName": "subagent", "agentPreset": "reviewer"},
        },
    ]
    task = {"description": "Check", "prompt": f"{CHILD_MARKER}: check."}
    replies = [
        Reply(text="Hi."),
        Reply(call=("subagent", task)),
        Reply(call=("subagent_fork", task)),
    ]
    read_only = {"DSH_PERMISSION_MODE": "read-only"}
    with Harness(tmp_path, replies) as harness, harness.start(*patches, env=read_only) as dsh:
        for prompt in ("Say hello.", "Delegate."):
            dsh.run(prompt, session_id="one")
        deadline = time.monotonic() + 60  # Subagents run in the background.
        while len(observe_folder(harness.sessions)) < 3 and time.monotonic() < deadline:
            time.sleep(0.1)
    assert list(observe_folder(harness.sessions)) == [
        "root.read-only.native",
        "subagent-reviewer.read-only.ptc",
        "subagent.read-only.native",
    ]
