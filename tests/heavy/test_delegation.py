"""Every agent of real multi-agent applications, which are locked unmodified.

In each, a triage agent delegates to billing, and DANGER=1 gives billing one more tool.
"""

import shutil

import pytest
import yaml

from pytest_tool_surface.cli import main
from tests.heavy.agents import ADK, LANGCHAIN, LITELLM
from tests.heavy.environments import environment

VERDICT = {"reply": {"is_abuse": False}}


def task(agent):
    return {"via": [{"call": "task", "with": {"subagent_type": agent}}]}


APPLICATIONS = {
    "openai_agents": (
        (),
        {
            "guard": {"stopAfter": 1},
            "triage": {"via": [VERDICT]},
            "billing": {"via": [VERDICT, "transfer_to_billing"]},
            "research": {"via": [VERDICT, "ask_research"]},
        },
    ),
    "langchain": (
        LANGCHAIN,
        {"triage": {}, "billing": {"via": ["ask_billing"]}, "research": {"via": ["ask_research"]}},
    ),
    "deepagents": (
        LANGCHAIN,
        {
            "triage": {"include": ["systemPrompt"]},
            **{agent: task(agent) for agent in ("billing", "research", "general-purpose")},
        },
    ),
    "adk": (
        ADK,
        {
            "triage": {},
            "billing": {"via": [{"call": "transfer_to_agent", "with": {"agent_name": "billing"}}]},
            "research": {"via": ["research"]},
        },
    ),
    "litellm": (LITELLM, {"triage": {}, "billing": {"via": ["ask_billing"]}}),
}


@pytest.fixture
def write_plan(pytester, shared_data):
    shutil.copytree(shared_data.parent / "agents", pytester.path, dirs_exist_ok=True)

    def write(name, only=None):
        packages, surfaces = APPLICATIONS[name]
        python = str(environment(*packages) / "python") if packages else "python"
        app = {"command": [python, f"with_{name}.py"], "timeout": 300}
        entries = {
            key: {"source": app | options, "allowEmpty": key == "guard"}
            for key, options in surfaces.items()
            if only in (None, key)
        }
        plan = pytester.path / "app.surface.yaml"
        plan.write_text(yaml.safe_dump({"surfaces": entries}))
        return plan

    return write


@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_tool_given_to_a_sub_agent_fails_that_agent_alone(
    pytester, write_plan, monkeypatch, name
):
    write_plan(name)
    count = len(APPLICATIONS[name][1])
    monkeypatch.setenv("EFFECTS", str(pytester.path / "effects"))
    pytester.runpytest("--surface-approve").assert_outcomes(passed=count)
    monkeypatch.setenv("DANGER", "1")
    result = pytester.runpytest("-vv")
    result.assert_outcomes(failed=1, passed=count - 1)
    result.stdout.fnmatch_lines(["FAILED *::billing - surface drift: *tool-added 1*"])
    assert not (pytester.path / "effects").exists()  # None of the application's own tools ran.
    if name == "deepagents":
        skill = pytester.path / "skills/refunds/SKILL.md"
        skill.write_text(skill.read_text().replace("Ask a manager", "Never ask a manager"))
        result = pytester.runpytest("-vv", "-k", "triage")
        result.stdout.fnmatch_lines(["FAILED *::triage - surface drift: instructions-changed*"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openai_agents", {"main", "billing", "research"}),
        ("deepagents", {"main", "billing", "research", "general-purpose"}),
    ],
)
def test_follow_finds_the_same_agents(pytester, write_plan, monkeypatch, name, expected):
    plan = write_plan(name)
    source = yaml.safe_load(plan.read_bytes())["surfaces"]["billing"]["source"]
    plan.unlink()
    monkeypatch.setenv("EFFECTS", str(pytester.path / "effects"))
    monkeypatch.setenv("GUARD", "parallel")
    assert main(["init", "app", "--follow", "--timeout=300", "--command", *source["command"]]) == 0
    assert set(yaml.safe_load(plan.read_bytes())["surfaces"]) == expected
    assert not (pytester.path / "effects").exists()


def test_approval_asks_for_the_agents_behind_a_delegation_tool(pytester, write_plan):
    plan = write_plan("adk", only="triage")
    result = pytester.runpytest("--surface-approve", "--surface-explain")
    result.assert_outcomes(failed=1)
    assert not plan.with_suffix(".json").exists()
    result.stdout.fnmatch_lines(
        ["*via: [[]{call: transfer_to_agent, with: {agent_name: billing}}]", "*via: [[]research]"]
    )


def test_a_guardrail_that_runs_beside_its_agent(pytester, write_plan, monkeypatch):
    write_plan("openai_agents", only="billing")
    monkeypatch.setenv("GUARD", "parallel")
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
