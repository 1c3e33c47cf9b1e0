"""A lock file holds each agent of a surface to its own tools, run by real pytest."""

import json

import pytest

from pytest_tool_surface.sources.agent.route import stable_words
from tests.sources.plans import LOUDEST, approve, assert_fails, assert_no_marker, write_plan
from tests.sources.programs import MARKER, write_agent

# After a first agent, each entry of agents.json sends one request.
PROGRAM = """
    ask("go")
    for body, names in json.load(open("agents.json")):
        post({**body, "tools": [tool(name) for name in names]})
"""
SOURCES = [{}, {"parallel": True}, {"via": ["go"]}]


def prompt(text):
    return {"system": f"{text} {MARKER}"}


def message(text):
    return {"messages": [{"role": "user", "content": f"{text} {MARKER}"}]}


def structured(text):
    return prompt(text) | {"output_config": {"format": {"schema": {"type": "boolean"}}}}


def write(pytester, *agents):
    (pytester.path / "agents.json").write_text(json.dumps(agents))


def lock(pytester, *agents, **source):
    write_plan(pytester, command=write_agent(pytester.path, PROGRAM), **source)
    write(pytester, *agents)
    approve(pytester)
    return pytester.path / "agent.surface.json"


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", [prompt, message])
def test_a_list_that_goes_to_another_agent_is_drift(pytester, source, kind):
    worker, guard, writer = map(kind, ["Work.", "Guard.", "Write."])
    lock(pytester, (worker, "a"), (guard, ""), (writer, "b"), **source)
    for lists in (["", "a", "b"], ["b", "", "a"], ["a", "a", "b"]):
        write(pytester, *zip([worker, guard, writer], lists, strict=True))
        result = pytester.runpytest(*LOUDEST)
        assert_fails(result, "surface drift: toolset-changed", "impact: escalation")
        assert_no_marker(pytester, result)
    approve(pytester)
    pytester.runpytest().assert_outcomes(passed=1)


def test_an_agent_with_its_own_schema_is_known_when_every_prompt_changes(pytester):
    lock(pytester, (prompt("Work."), "a"), (structured("Guard."), ""), via=["go"])
    write(pytester, (prompt("Work hard."), "a"), (structured("Guard well."), ""))
    pytester.runpytest().assert_outcomes(passed=1)
    write(pytester, (prompt("Work hard."), ""), (structured("Guard well."), "a"))
    assert_fails(
        pytester.runpytest("--surface-explain"),
        "The tool joined the list of an agent that had no tools.",
    )
    write(pytester, (prompt("Work."), ""), (prompt("A new step."), "a"))
    assert_fails(pytester.runpytest("--surface-explain"), "`a`, and that agent has no")


def test_one_agent_without_a_prompt_may_have_more_conversations(pytester):
    lock(pytester, (message("Hello."), "a"), (message("Goodbye."), "a"))
    write(pytester, *[(message(text), "a") for text in ("Hello.", "Help.", "Thanks.")])
    pytester.runpytest().assert_outcomes(passed=1)


def test_approval_records_the_agents_of_a_lock_file_that_conforms(pytester):
    path = lock(pytester, (prompt("Work."), "a"), (prompt("Guard."), ""))
    document = json.loads(path.read_text())
    del document["approvedSurfaces"][0]["agents"]
    path.write_text(json.dumps(document))
    pytester.runpytest().assert_outcomes(passed=1)
    approve(pytester)
    write(pytester, (prompt("Work hard."), "a"), (prompt("Guard well."), ""))
    approve(pytester)
    write(pytester, (prompt("Work hard."), ""), (prompt("Guard well."), "a"))
    assert_fails(pytester.runpytest(), "toolset-changed 1", "but other agents show them")


def test_a_prompt_that_differs_in_each_run_neither_fails_nor_changes_the_file(pytester):
    program = """
        word = os.urandom(12).hex().translate(str.maketrans("0123456789", "ghijklmnop"))
        for name in "ab":
            post({"system": f"{name} {word}", "tools": [tool(name)]})
    """
    write_plan(pytester, command=write_agent(pytester.path, program))
    approve(pytester)
    approved = (pytester.path / "agent.surface.json").read_text()
    pytester.runpytest().assert_outcomes(passed=1)
    approve(pytester)
    assert (pytester.path / "agent.surface.json").read_text() == approved


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Today is Sat Jan 2, 2027.", "Today is Mon Feb 15, 2027."),
        ("It is Friday, 1st May 2026, 9:05 AM.", "It is Sunday, 23rd August 2026, 11:40 PM."),
        ("It is March 2027", "It is April 2027"),
        ("The findings are:", "The findings are: OK"),
    ],
)
def test_a_date_or_our_own_reply_does_not_make_another_agent(one, other):
    assert stable_words(one) == stable_words(other)


def test_a_name_that_looks_like_a_date_does():
    names = ["April", "May", "Monitor", "Marketing", "the AM", "the PM", "agent 1", "agent 2"]
    assert len({stable_words(f"You are {name}.") for name in names}) == len(names)
