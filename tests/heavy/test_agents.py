"""Agents that know nothing of us, locked by the `command` source."""

from pathlib import Path

import pytest

from pytest_tool_surface.cli import main
from pytest_tool_surface.core.formats.plan import read_plan
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from tests.pages import fenced, follow
from tests.sources.plans import approve, assert_fails, write_plan

AGENTS = Path(__file__).with_name("agents")
DOCSTRING = "Look up an order by its number."


def install(pytester, name):
    program = pytester.path / "agent.py"
    program.write_text((AGENTS / name).read_text())
    return program


def edit(program, old, new):
    assert old in program.read_text()
    program.write_text(program.read_text().replace(old, new))


@pytest.mark.parametrize(
    "name", ["with_openai_agents.py", "with_pydantic_ai.py", "with_anthropic.py"]
)
def test_a_changed_docstring_is_a_changed_description(pytester, name):
    program = install(pytester, name)
    write_plan(pytester, command=["python", "agent.py"], timeout=180, unfollowed=["transfer_*"])
    approve(pytester)
    pytester.runpytest().assert_outcomes(passed=1)
    edit(program, DOCSTRING, "Look up anyone's order.")
    result = pytester.runpytest("--surface-explain")
    assert_fails(result, "find_order")
    result.stdout.fnmatch_lines(["*surface drift: description-changed 1"])


def test_a_streamed_handoff_is_a_tool_and_its_target_is_a_surface_of_its_own(pytester):
    program = install(pytester, "with_openai_agents.py")
    (pytester.path / "agent.surface.yaml").write_text(
        "surfaces:\n"
        "  triage: {source: {command: [python, agent.py], timeout: 180}}\n"
        "  billing:\n"
        "    source: {command: [python, agent.py], via: [transfer_to_billing], timeout: 180}\n"
    )
    pytester.runpytest("--surface-approve").assert_outcomes(passed=2)
    edit(program, "Handles refunds.", "Handles everything.")
    edit(program, "refund(number: str)", "refund(number: int)")
    result = pytester.runpytest("-vv")
    result.stdout.fnmatch_lines(["FAILED *::triage - surface drift: description-changed 1"])
    result.stdout.fnmatch_lines(["FAILED *::billing - surface drift: input-schema-changed 1"])


def test_a_guardrail_beside_a_sub_agent_cannot_gain_its_tools_unseen(pytester):
    program = install(pytester, "with_guarded_sub_agent.py")
    assert (
        main(["init", "agent", "--follow", "--timeout", "180", "--command", "python", "agent.py"])
        == 0
    )
    pytester.runpytest("--surface-approve").assert_outcomes(passed=2)
    edit(program, "tools=[])", "tools=[search])")
    result = pytester.runpytest("-vv")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["FAILED *::handbook - surface drift: toolset-changed 1"])


def test_structured_output_needs_the_stop_after_that_the_failure_suggests(pytester):
    install(pytester, "with_pydantic_ai.py")
    source = {"command": ["python", "agent.py", "structured"], "timeout": 180}
    write_plan(pytester, **source)
    assert_fails(pytester.runpytest("--surface-approve"), "set stopAfter: 1")
    write_plan(pytester, **source, stopAfter=1)
    approve(pytester)


def test_the_guide(tmp_path):
    assert follow("docs/guides/agents.md", tmp_path, "agent.py") == [0, 0, 0, 1, 1, 0]


def test_every_plan_on_the_page_is_valid():
    for text in fenced("docs/guides/agents.md", "yaml"):
        assert read_plan(text.encode(), "plan", SOURCE_TYPES).surfaces
