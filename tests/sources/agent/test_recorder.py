"""A lock file holds each agent of a surface to its own tools, run by real pytest."""

import json

import pytest

from pytest_tool_surface.cli import main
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


def step(text):
    """Steps that add to one conversation, with no prompts of their own."""
    replies = ["Work.", "Guard.", "Write."].index(text)
    return {
        "messages": message("Hi.")["messages"] + [{"role": "assistant", "content": "OK"}] * replies
    }


def write(pytester, *agents):
    (pytester.path / "agents.json").write_text(json.dumps(agents))


def lock(pytester, *agents, **source):
    write_plan(pytester, command=write_agent(pytester.path, PROGRAM), **source)
    write(pytester, *agents)
    approve(pytester)
    return pytester.path / "agent.surface.json"


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", [prompt, message, step])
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


@pytest.mark.parametrize("kind", [prompt, message])
@pytest.mark.parametrize("edit", ["{} Be brief.", "In /tmp/qzw: {}", "{} Then {}"])
def test_agents_are_recognized_when_every_prompt_is_edited(pytester, kind, edit):
    texts = ["Send the order to the customer.", "Check that the question is polite."]
    lock(pytester, *zip(map(kind, texts), ["a", ""], strict=True), via=["go"])
    edited = [kind(edit.format(text, text[::-1])) for text in texts]
    write(pytester, *zip(edited, ["a", ""], strict=True))
    pytester.runpytest().assert_outcomes(passed=1)
    for lists in (["", "a"], ["a", "a"]):
        write(pytester, *zip(edited, lists, strict=True))
        assert_fails(
            pytester.runpytest("--surface-explain"),
            "The tool joined the list of an agent that had no tools",
        )


def test_a_list_that_moves_together_with_most_of_a_prompt_is_drift(pytester):
    rule = " ".join(f"rule{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
    lock(pytester, (prompt("Intake."), ""), (prompt(f"{rule} Billing."), "a"), parallel=True)
    write(pytester, (prompt(f"{rule} Intake."), "a"), (prompt("Billing."), ""))
    assert_fails(pytester.runpytest(), "toolset-changed 1")


def test_a_prompt_that_lists_its_tools_does_not_follow_them(pytester):
    reading, writing = ([f"{verb}{letter}" for letter in "abcdefghijkl"] for verb in ("get", "set"))

    def agents(*lists):
        pairs = zip(["public", "internal"], lists, strict=True)
        return [
            (prompt(f"You have {' '.join(names)}, and are {who}."), names) for who, names in pairs
        ]

    lock(pytester, *agents(reading, writing), parallel=True)
    write(pytester, *agents(writing, reading))
    assert_fails(pytester.runpytest(), "toolset-changed 24")


@pytest.mark.parametrize(
    ("before", "after"),
    [("alice ({}) Saturday", "bob ({}) Monday"), ("你是{}用中文", "您是{}用简体中文")],
)
def test_the_words_around_an_agents_own_may_change(pytester, before, after):
    def agents(template):
        return [
            (prompt(template.format(who)), names) for who, names in [("客服", "a"), ("退款", "b")]
        ]

    lock(pytester, *agents(before))
    write(pytester, *agents(after))
    pytester.runpytest().assert_outcomes(passed=1)


def test_agents_that_are_not_recognized_fail_unless_only_one_is_left(pytester):
    lock(pytester, (prompt("Work."), "a"), (prompt("Guard."), ""))
    write(pytester, (prompt("Toil."), "a"), (prompt("Guard."), ""))
    pytester.runpytest().assert_outcomes(passed=1)
    write(pytester, (prompt("Toil."), "a"), (prompt("Watch."), ""))
    assert_fails(pytester.runpytest(), "toolset-changed 1", "or prompts were rewritten")


def test_steps_are_not_excused_because_each_conversation_has_changed(pytester):
    def conversations(questions, lists):
        for question in questions:
            first = {"role": "user", "content": question}
            for turn, names in enumerate(lists):
                yield {"messages": [first] + [{"role": "assistant"}] * turn}, names

    lock(pytester, *conversations(["Hello", "Help"], ["a", ""]))
    write(pytester, *conversations(["Bonjour", "Merci"], ["", "a"]))
    assert_fails(pytester.runpytest(), "toolset-changed 1")


def test_a_move_that_verify_could_not_see_is_not_recorded(pytester, capsys):
    lock(pytester, (prompt("Work."), "a"), (prompt("Guard."), ""))
    record = ["record", "agent.surface.yaml", "--output", "recording.json"]
    write(pytester, (prompt("Work."), ""), (prompt("Guard."), "a"))
    assert main(record) != 0
    assert "cannot show which agent has which list" in capsys.readouterr().err
    assert not (pytester.path / "recording.json").exists()
    for lists, code in [("a", 0), ("ab", 1)]:
        write(pytester, (prompt("Work."), lists), (prompt("Guard."), ""))
        assert main(record) == 0
        assert main(["verify", "--manifest", "recording.json", "--artifact-dir", "proofs"]) == code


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
    approved = path.read_text()
    write(pytester, (prompt("Work hard."), "a"), (prompt("Guard well."), ""))
    approve(pytester)
    assert path.read_text() == approved
    write(pytester, (prompt("Work hard."), ""), (prompt("Guard well."), "a"))
    assert_fails(pytester.runpytest(), "toolset-changed 1", "they went to other agents")


@pytest.mark.parametrize("opening", ["{name} ", ""])
def test_words_that_differ_in_each_run_neither_fail_nor_change_the_file(pytester, opening):
    program = f"""
        import random, string
        for name, tools in json.load(open("agents.json")):
            words = " ".join("".join(random.choices(string.ascii_letters, k=9)) for _ in range(99))
            post({{"system": f"{opening}{{words}}", "tools": list(map(tool, tools))}})
    """
    write_plan(pytester, command=write_agent(pytester.path, program))
    write(pytester, ("Work.", "a"), ("Guard.", ""))
    approve(pytester)
    approved = (pytester.path / "agent.surface.json").read_text()
    pytester.runpytest().assert_outcomes(passed=1)
    approve(pytester)
    assert (pytester.path / "agent.surface.json").read_text() == approved
