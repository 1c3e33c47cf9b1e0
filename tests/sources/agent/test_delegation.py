"""Which delegation tools a plan leaves unfollowed, and the YAML that follows them."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_tool_surface.core.formats.plan import read_plan
from pytest_tool_surface.core.placeholders import expand
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.agent.delegation import plan_entries, unfollowed
from pytest_tool_surface.sources.registry import SOURCE_TYPES

TRIAGE = "surfaces:\n  triage: {source: &app {command: [python, app.py]}}\n"


def tool(name, description="", **parameters):
    schema = {"type": "object", "properties": parameters, "required": list(parameters)}
    return {"name": name, "description": description, "inputSchema": schema}


def transfer(*agents):
    return tool("transfer_to_agent", agent_name={"enum": list(agents)})


def plan_of(text):
    return read_plan(text.encode(), "plan", SOURCE_TYPES)


def left(tools, text=TRIAGE, surface_id="triage", from_stand_in=False):
    seen = Observation(tuple(tools), from_stand_in=from_stand_in)
    return [tool["name"] for tool in unfollowed(surface_id, seen, plan_of(text))]


def pasted(tools, text=TRIAGE, surface_id="triage"):
    """The sources that the suggested YAML adds. It must leave nothing unfollowed."""
    entries = plan_entries(surface_id, Observation(tuple(tools)), plan_of(text))
    assert all(line.isascii() and line.isprintable() for line in entries.split("\n"))
    assert left(tools, text + entries, surface_id) == []
    before, after = plan_of(text).surfaces, plan_of(text + entries).surfaces
    return {key: each.source for key, each in after.items() if key not in before}


def test_delegation_tools_are_recognized():
    names = [
        "transfer_to_billing",
        "transferToBilling",
        "handoff",
        "handoff_to_agent",
        "task",
        "Task",
        "Agent",
        "subagent",
        "delegate_work_to_coworker",
        "call_billing_agent",
        "spawn_agent",
    ]
    assert left([tool(name) for name in names]) == names


def test_an_agent_that_is_offered_as_a_tool_is_recognized_by_its_schema():
    titled = tool("translate", input={})
    titled["inputSchema"]["title"] = "AgentAsToolInput"
    tools = [tool("ask_billing", input={}), tool("research", request={"type": "string"}), titled]
    assert left(tools) == ["ask_billing", "research", "translate"]


def test_ordinary_tools_are_not():
    names = "transfer_money create_task get_user_agent list_agents transfer_back_to_supervisor"
    assert (
        left([*map(tool, names.split()), tool("ask_user", question={}), tool("f", input={})]) == []
    )


def test_only_surfaces_from_the_stand_in_are_asked_to_follow():
    assert left([tool("task")], "surfaces: {triage: {source: {file: tools.json}}}") == []
    assert left([tool("task")], surface_id="unlisted") == []


def test_only_a_surface_of_the_same_program_follows_a_tool():
    assert left([tool("task")], TRIAGE + "  b: {source: {<<: *app, via: [task]}}") == []
    assert left([tool("task")], TRIAGE + "  b: {source: {command: [x], via: [task]}}") == ["task"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [("env: {ROLE: owner}", ["task"]), ("cwd: other", ["task"]), ("cwd: ./, timeout: 9", [])],
)
def test_a_run_with_other_settings_follows_nothing(settings, expected):
    text = TRIAGE + f"  b: {{source: {{<<: *app, via: [task], {settings}}}}}"
    assert left([tool("task")], text) == expected


def test_each_role_of_a_matrix_is_followed_by_itself_and_all_suggestions_fit_in_one_plan():
    text = "surfaces:\n  app: {matrix: {ROLE: [owner, reader]}, source: {command: [app]}}\n"
    seen = Observation((tool("transfer_to_billing"),))
    owner, reader = (plan_entries(f"app.{r}", seen, plan_of(text)) for r in ("owner", "reader"))
    assert left(seen.tools, text + owner, "app.owner") == []
    assert left(seen.tools, text + owner, "app.reader") == ["transfer_to_billing"]
    assert left(seen.tools, text + owner + reader, "app.reader") == []


def test_a_matrix_may_list_the_agents():
    source = '{<<: *app, via: ["transfer_to_${AGENT}"]}'
    text = TRIAGE + f"  to: {{matrix: {{AGENT: [a, b]}}, source: {source}}}"
    assert left([tool(f"transfer_to_{name}") for name in "abc"], text) == ["transfer_to_c"]


@pytest.mark.parametrize(
    ("surface_id", "others", "expected"),
    [
        ("triage", "", ["billing"]),
        ("triage", "triage-billing", []),
        ("triage", "billing", ["billing"]),
        ("triage", "owner owner-billing", ["billing"]),
        ("triage-faq", "triage triage-billing", []),
        ("billing-faq", "billing", []),
    ],
)
def test_a_fixture_is_followed_by_the_surface_that_is_named_after_it(surface_id, others, expected):
    ids = [surface_id, *others.split()]
    entries = (f"{key}: {{source: {{fixture: f{number}}}}}" for number, key in enumerate(ids))
    text = f"surfaces: {{{', '.join(entries)}}}"
    missing = left([tool("transfer_to_billing")], text, surface_id, from_stand_in=True)
    assert missing == [f"transfer_to_{name}" for name in expected]


def test_each_agent_that_a_description_lists_needs_a_surface():
    task = tool("task", "Agents: billing, admin.", subagent_type={"type": "string"})
    text = (
        TRIAGE + "  b: {source: {<<: *app, via: [{call: task, with: {subagent_type: Billing}}]}}\n"
    )
    assert list(pasted([task], text)) == ["triage-admin"]


def test_a_step_that_leaves_out_an_optional_agent_follows_none():
    optional = transfer("billing")
    optional["inputSchema"]["required"] = []
    text = TRIAGE + "  b: {source: {<<: *app, via: [transfer_to_agent]}}"
    assert left([optional], text) == ["transfer_to_agent"]


def test_each_listed_target_needs_a_surface():
    text = TRIAGE + "  billing: {source: {<<: *app, via: [transfer_to_agent]}}\n"
    assert left([transfer("billing")], text) == []
    added = pasted([transfer("billing", "research")], text)
    assert {key: source.options["via"] for key, source in added.items()} == {
        "triage-research": [{"call": "transfer_to_agent", "with": {"agent_name": "research"}}]
    }


def test_targets_behind_a_reference_are_found():
    handoff = tool("handoff", to_agent={"anyOf": [{"$ref": "#/$defs/Name"}, {"const": "b"}]})
    handoff["inputSchema"]["$defs"] = {"Name": {"enum": ["a"]}}
    assert list(pasted([handoff])) == ["a", "b"]


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        ("['transfer_*']", []),
        ("['transfer_to_agent:a', 'transfer_to_agent:b']", []),
        ("['transfer_to_agent:a']", ["transfer_to_agent"]),
    ],
)
def test_unfollowed_excuses_a_tool_or_one_target(globs, expected):
    text = f"surfaces: {{triage: {{source: {{command: [app], unfollowed: {globs}}}}}}}"
    assert left([transfer("a", "b")], text) == expected


def test_a_handoff_back_or_sideways_needs_no_further_surface():
    text = TRIAGE + "".join(
        f"  {name}: {{source: {{<<: *app, via: [transfer_to_{name}]}}}}\n" for name in "ab"
    )
    tools = [tool("transfer_to_triage_agent"), transfer("triage"), tool("transfer_to_b")]
    assert left(tools, text, "a") == []
    deeper = pasted([tool("transfer_to_c")], text, "a")
    assert deeper["a-c"].options["via"] == ["transfer_to_a", "transfer_to_c"]


def test_the_suggestion_says_how_to_have_a_handoff_back_recognized():
    text = TRIAGE + "  a: {source: {<<: *app, via: [transfer_to_a]}}\n"
    unnamed, back = text.replace("triage", "default"), (tool("transfer_to_triage"),)
    assert "rename the earlier surface" in plan_entries("a", Observation(back), plan_of(unnamed))
    assert (left(back, unnamed, "a"), left(back, text, "a")) == (["transfer_to_triage"], [])


def test_the_suggestion_keeps_the_sources_settings():
    text = """
surfaces:
  billing:
    source:
      command: [python, app.py, "${PROMPT}"]
      env: {VERSION: 1.10}
      stopAfter: 1
      via: [{reply: {ok: true}}]
"""
    [(new_id, source)] = pasted([tool("transfer_to_billing")], text, "billing").items()
    assert (new_id, source.target) == ("billing_2", ("python", "app.py", "${PROMPT}"))
    assert source.options == {
        "env": {"VERSION": "1.10"},
        "via": [{"reply": {"ok": True}}, "transfer_to_billing"],
    }


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (
            "Available agent types:\n- billing: Pays.\n- kb: Reads.\n\n- Note: no.",
            ["billing", "kb"],
        ),
        ("Ask the following coworkers: billing, Kb Reader\nThen wait.", ["billing", "Kb Reader"]),
        ("The available agents:\n{'billing': 'Pays.', 'kb': 'Reads.'}\n", ["billing", "kb"]),
        ("Agents: billing, kb.", ["billing", "kb"]),
        ("The agents are: `billing`, `kb` and `ops`", ["billing", "kb", "ops"]),
        ("Known agents:\n* **billing** pays\n* kb: reads\n\n- Note", ["billing", "kb"]),
        ("Rules for agents: be brief and kind.", ["AGENT-NAME"]),
        ("Nothing to go by.", ["AGENT-NAME"]),
    ],
)
def test_free_text_targets_are_suggested_from_the_description(description, expected):
    added = pasted([tool("task", description, subagent_type={"type": "string"})])
    assert [each.options["via"][0]["with"]["subagent_type"] for each in added.values()] == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.text(min_size=1))
@example('"}]\n  evil: {source: {command: [x]}}\n# ${HOME} \x1b[2J \\ \u2028 \U0001f600')
@example("no")
@example("007")
def test_tool_text_stays_text(text):
    [source] = pasted([transfer(text)]).values()
    assert expand(source.options["via"][0]["with"]["agent_name"], {}) == text
    excuse = plan_entries("triage", Observation((transfer(text),)), plan_of(TRIAGE)).rpartition(
        "#   "
    )[2]
    excusing = f"surfaces:\n  triage:\n    source:\n      command: [x]\n      {excuse}"
    assert left([transfer(text)], excusing) == []
