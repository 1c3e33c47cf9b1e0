"""`init --follow` on small applications, and the approval of what it writes."""

import re
from textwrap import dedent

import pytest
import yaml

from pytest_tool_surface.cli import main
from pytest_tool_surface.sources.agent import model, route
from tests.sources.programs import write_agent

# `transfer_to_X` and `task` lead to an agent, and any other call is an effect.
FRAMEWORK = """
    SCHEMAS = {
        "task": {"properties": {"agent": {"type": "string"}}, "required": ["agent"]},
        "transfer_to_savings": {"properties": {"amount": {}}, "required": ["amount"]},
    }
    DESCRIPTION, BEHIND = "", {}

    def reply(body):
        return json.loads(post(body).partition(b"\\r\\n\\r\\n")[2])["content"][0]

    def decide(**fields):
        schema = {"properties": fields, "required": list(fields)}
        return json.loads(reply({"output_config": {"format": {"schema": schema}}})["text"])

    def run(agent):
        names = AGENTS[agent] + ["wipe"] * os.path.exists(agent + ".more")
        tools = [tool(name, input_schema=SCHEMAS.get(name, {}), description=DESCRIPTION)
                 for name in names]
        block = reply({"system": f"You are {agent} at {time.time():.6f}.", "tools": tools})
        if block["type"] == "text":
            return agent
        name = block["name"]
        target = block["input"].get("agent") or BEHIND.get(name, name.removeprefix("transfer_to_"))
        if target not in AGENTS:
            print(name, file=open("effects", "a"))
        return run(target if target in AGENTS else agent)

    FLAG = {"type": "boolean"}
"""


@pytest.fixture
def follow(project, capsys, monkeypatch):
    """The plan's surfaces, and what init printed."""
    monkeypatch.setattr(route, "_GUARDRAIL_SECONDS", 0)

    def run(agents, program="run('triage')", *options):
        command = write_agent(project.path, FRAMEWORK, f"AGENTS = {agents}", program)
        assert main(["init", "app", "--follow", *options, "--command", *command]) == 0
        plan = yaml.safe_load((project.path / "app.surface.yaml").read_bytes())
        return plan["surfaces"], capsys.readouterr().out

    return run


def assert_fails_alone(project, surfaces, agent, surface_id=None):
    project.approve().assert_outcomes(passed=len(surfaces))
    project.write(f"{agent}.more", "")
    result = project.run("-vv")
    result.assert_outcomes(failed=1, passed=len(surfaces) - 1)
    result.stdout.fnmatch_lines([f"FAILED *::{surface_id or agent} - surface drift: *"])


@pytest.mark.heavy
def test_agents_are_found_at_any_depth_and_through_loops(project, follow):
    agents = {
        "triage": ["find", "transfer_to_billing", "transfer_to_faq", "transfer_to_twin"],
        "billing": ["refund", "transfer_to_audit", "transfer_to_triage", "transfer_to_faq"],
        "audit": ["inspect", "transfer_to_billing", "transfer_to_mute", "handoff_home"],
        "faq": ["search"],
        "twin": ["search"],
        "mute": [],
    }
    surfaces, printed = follow(agents, "BEHIND = {'handoff_home': 'triage'}; run('triage')")
    assert set(surfaces) == set(agents)
    assert surfaces["audit"]["source"]["unfollowed"] == ["handoff_home"]
    assert "Agents found: 6 (5 with tools and 1 without)" in printed
    assert "Not followed" not in printed
    assert not (project.path / "effects").exists()
    assert_fails_alone(project, surfaces, "mute")


@pytest.mark.heavy
def test_what_gets_past_the_guardrails_is_written_down(project, follow):
    program = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor() as pool:
            one, two = pool.submit(decide, fine=FLAG), pool.submit(decide, polite=FLAG, spam=FLAG)
        assert one.result()["fine"] and two.result() == {"polite": True, "spam": False}
        run("triage")
    """
    surfaces, printed = follow({"triage": ["transfer_to_faq"], "faq": ["search"]}, program)
    replies = surfaces["faq"]["source"]["replies"]
    assert sorted(replies, key=len) == [{"fine": True}, {"polite": True, "spam": False}]
    assert "Agents found: 4 (2 with tools and 2 without)" in printed
    assert_fails_alone(project, surfaces, "faq")


@pytest.mark.heavy
def test_a_sub_agents_own_guardrail_is_not_taken_for_it(project, follow):
    program = """
        while reply({"tools": [tool("transfer_to_faq")]})["type"] != "text":
            if decide(fine=FLAG)["fine"]:
                run("faq")
    """
    surfaces, _ = follow({"faq": ["search"]}, program)
    assert_fails_alone(project, surfaces, "faq")


@pytest.mark.heavy
def test_an_output_tool_is_called_only_if_it_is_named(project, follow):
    program = """
        schema = {"properties": {"is_safe": FLAG}, "required": ["is_safe"]}
        if reply({"tools": [tool("final_result", input_schema=schema)]})["input"]["is_safe"]:
            run("faq")
    """
    _, printed = follow({"faq": ["search"]}, program)
    assert "Agents found: 1" in printed and "add --follow-tool 'final_result*'" in printed
    (project.path / "app.surface.yaml").unlink()
    surfaces, printed = follow({"faq": ["search"]}, program, "--follow-tool=final_result*")
    assert "Agents found: 2" in printed and "output function" not in printed
    assert_fails_alone(project, surfaces, "faq", "final_result")


@pytest.mark.heavy
def test_each_answer_of_a_router_is_tried(project, follow):
    program = "run(decide(to={'enum': ['faq', 'billing']})['to'])"
    agents = {"faq": ["search"], "billing": ["transfer_to_audit"], "audit": ["inspect"]}
    surfaces, _ = follow(agents, program)
    assert list(surfaces) == ["main", "billing", "audit"]
    assert_fails_alone(project, surfaces, "audit")


@pytest.mark.heavy
@pytest.mark.parametrize("tools", [[], ["search"]])
def test_a_routers_branch_is_found_although_it_shows_no_new_list(project, follow, tools):
    program = "run(decide(to={'enum': ['faq', 'chat']})['to'])"
    surfaces, _ = follow({"faq": ["search"], "chat": tools}, program)
    assert_fails_alone(project, surfaces, "chat")


@pytest.mark.heavy
def test_branches_without_a_system_prompt_are_told_apart_by_their_first_message(project, follow):
    program = """
        to = decide(to={"enum": ["chat", "joke"]})["to"]
        tools = [tool("wipe")] * os.path.exists(to + ".more")
        reply({"messages": [{"role": "user", "content": f"Write a {to}."}], "tools": tools})
    """
    surfaces, _ = follow({}, program)
    assert_fails_alone(project, surfaces, "joke")


@pytest.mark.heavy
@pytest.mark.parametrize("last", ["draft", "twin"])
def test_a_pipeline_may_come_back_to_an_earlier_list(project, follow, last):
    agents = {"triage": ["transfer_to_draft"], "draft": ["write"], "edit": [], "twin": ["write"]}
    surfaces, _ = follow(agents, f"run('triage') == 'draft' and run('edit') and run('{last}')")
    project.approve().assert_outcomes(passed=3)
    project.write("agent.py", (project.path / "agent.py").read_text().replace("[],", "['write'],"))
    project.run().assert_outcomes(passed=2, failed=1)
    assert "surface drift" in project.failures()["after-draft"]
    project.approve().assert_outcomes(passed=len(surfaces))


@pytest.mark.heavy
@pytest.mark.parametrize("tools", [[], ["search"]])
def test_a_step_that_runs_only_if_a_sub_agent_has_returned_is_covered(project, follow, tools):
    program = """
        done = []
        while reply({"tools": [tool("call_faq_agent")]})["type"] != "text":
            done.append(run("faq"))
        done and run("audit")
    """
    surfaces, _ = follow({"faq": tools, "audit": ["inspect"]}, program)
    assert_fails_alone(project, surfaces, "audit", "call_faq_agent")


@pytest.mark.heavy
def test_an_agent_that_runs_after_a_sub_agent_is_found(project, follow):
    agents = {"triage": ["transfer_to_draft"], "draft": [], "publish": ["post"]}
    surfaces, _ = follow(agents, "run('triage') == 'draft' and run('publish')")
    assert_fails_alone(project, surfaces, "publish", "after-draft")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("agent", "surface_id"), [("review", "after-draft"), ("publish", "after-draft_2")]
)
def test_a_later_step_without_tools_gets_a_surface_too(project, follow, agent, surface_id):
    agents = {"triage": ["transfer_to_draft"], "draft": [], "review": [], "publish": ["post"]}
    surfaces, printed = follow(
        agents, "run('triage') == 'draft' and run('review') and run('publish')"
    )
    assert "Agents found: 4 (2 with tools and 2 without)" in printed
    assert_fails_alone(project, surfaces, agent, surface_id)


@pytest.mark.heavy
def test_a_later_step_is_found_although_its_prompt_differs_in_each_run(project, follow):
    program = """
        if run("triage") == "draft":
            tools = [tool("wipe")] * os.path.exists("summary.more")
            reply({"system": f"The job is {os.urandom(32).hex(' ')}.", "tools": tools})
    """
    surfaces, _ = follow({"triage": ["transfer_to_draft"], "draft": []}, program)
    assert_fails_alone(project, surfaces, "summary", "after-draft")


# The file `guardrail.more` gives the guardrail the tool named in GAINS.
GUARDED = """
    from concurrent.futures import ThreadPoolExecutor

    def guardrail():
        tools = [tool(GAINS, input_schema={}, description="")] * os.path.exists("guardrail.more")
        schema = {"properties": {"safe": FLAG}}
        reply({"output_config": {"format": {"schema": schema}}, "tools": tools})

    def side_by_side(*jobs):
        with ThreadPoolExecutor() as pool:
            for job in jobs:
                pool.submit(job)
                time.sleep(0.1)

    def delegate(name):
        return reply({"tools": [tool(f"call_{name}_agent")]})["type"] != "text"

    def faq():
        run("faq")
"""


@pytest.mark.heavy
@pytest.mark.parametrize("gains", ["wipe", "search"])
@pytest.mark.parametrize(
    "work",
    [
        "guardrail(); faq()",
        "faq(); guardrail()",
        "side_by_side(guardrail, faq)",
        "side_by_side(faq, guardrail)",
    ],
)
def test_a_sub_agents_surface_covers_its_guardrail(project, follow, work, gains):
    program = f"{dedent(GUARDED)}\nGAINS = {gains!r}\nwhile delegate('faq'): {work}"
    surfaces, printed = follow({"faq": ["search"]}, program)
    assert "Agents found: 3 (2 with tools and 1 without)" in printed
    assert "Not followed" not in printed
    assert_fails_alone(project, surfaces, "guardrail", "call_faq_agent")


@pytest.mark.heavy
@pytest.mark.parametrize("jobs", ["guardrail, faq", "faq, guardrail"])
def test_a_guardrail_beside_the_first_step_of_a_pipeline_is_covered(
    project, follow, monkeypatch, jobs
):
    monkeypatch.setattr(model, "PARALLEL_REQUEST_SECONDS", 0.2)
    work = f"while delegate('faq'): side_by_side({jobs}); run('publish')"
    program = f"{dedent(GUARDED)}\nGAINS = 'search'\n{work}"
    surfaces, _ = follow({"faq": ["search"], "publish": ["post"]}, program)
    project.approve().assert_outcomes(passed=3)
    assert surfaces["call_faq_agent"]["source"]["stopAfter"] == 1
    project.write("guardrail.more", "")
    project.run()
    # The first step's surface fails too if the guardrail's request is the one that it stops at.
    assert set(project.failures()) - {"call_faq_agent"} == {"after-call_faq_agent"}


@pytest.mark.heavy
def test_a_slow_guardrail_is_not_taken_for_a_later_step(project, follow):
    work = """
        AGENTS["tone"] = ["search"] * os.path.exists("slow.more")
        while delegate("faq"):
            side_by_side(faq, lambda: (time.sleep(1), run("tone")))
            run("publish")
    """
    surfaces, _ = follow({"faq": ["search"], "publish": ["post"]}, dedent(GUARDED) + dedent(work))
    assert_fails_alone(project, surfaces, "slow", "call_faq_agent")


@pytest.mark.heavy
def test_a_step_that_is_added_after_approval_fails(project, follow):
    program = "run('triage') == 'draft' and os.path.exists('publish.more') and run('publish')"
    surfaces, _ = follow({"triage": ["transfer_to_draft"], "draft": [], "publish": []}, program)
    assert_fails_alone(project, surfaces, "publish", "draft")


@pytest.mark.heavy
def test_an_agent_that_gains_the_list_of_another_in_its_surface_fails(project, follow):
    program = "AGENTS['summary'] = ['find'] if os.path.exists('x.more') else []; run('triage')"
    surfaces, _ = follow({"triage": ["find"]}, f"{program}; run('summary')")
    assert_fails_alone(project, surfaces, "x", "main")
    assert "joined the list of an agent that had no tools" in project.explain()
    project.approve().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("work()", ["main"]),
        (
            "delegate('x') and (run('draft'), work())",
            ["main", "call_x_agent", "after-call_x_agent"],
        ),
    ],
)
def test_steps_that_run_side_by_side_share_a_surface_in_any_order(project, follow, start, expected):
    work = """
        def work():
            names = sorted(["style", "facts"], reverse=os.path.exists("reversed"))
            side_by_side(*[lambda name=name: run(name) for name in names])
    """
    agents = {"draft": [], "style": ["lint"], "facts": ["search"]}
    surfaces, _ = follow(agents, "\n".join([dedent(GUARDED), dedent(work), start]))
    assert list(surfaces) == expected
    project.approve().assert_outcomes(passed=len(expected))
    project.write("reversed", "")
    project.run().assert_outcomes(passed=len(expected))
    assert_fails_alone(project, surfaces, "facts", expected[-1])


@pytest.mark.heavy
def test_steps_that_take_turns_keep_their_order_locked(project, follow):
    program = "for name in sorted('ab', reverse=os.path.exists('swap.more')): run(name)"
    surfaces, _ = follow({"a": ["x"], "b": ["y"]}, program)
    assert_fails_alone(project, surfaces, "swap", "main")


@pytest.mark.heavy
def test_a_fault_after_a_sub_agent_is_reported_and_stops_approval(project, follow):
    program = "run('triage') == 'faq' and post({'tools': [tool('x')]}, '/v9/unknown')"
    _, printed = follow({"triage": ["transfer_to_faq"], "faq": ["search"]}, program)
    assert "Not followed from faq: after that agent's reply, the program sent tools" in printed
    result = project.approve()
    result.assert_outcomes(passed=1, failed=1)
    assert "set stopAfter: 1" in " ".join(result.stdout.str().split())


@pytest.mark.heavy
def test_an_agent_that_needs_a_siblings_result_is_called_after_it(project, follow):
    program = """
        done, offered = [], [tool(f"call_{name}_agent") for name in AGENTS]
        while name := reply({"tools": offered}).get("name", "")[5:-6]:
            assert name == "search" or (name == "seat" and done)
            done.append(run(name))
    """
    surfaces, printed = follow({"seat": ["pick"], "search": [], "broken": []}, program)
    assert surfaces["call_seat_agent"]["source"]["via"] == ["call_search_agent", "call_seat_agent"]
    assert "to call_broken_agent: the program exited with status 1" in printed


@pytest.mark.heavy
def test_a_program_that_cannot_use_the_reply_gets_stop_after(project, follow):
    surfaces, printed = follow({"triage": ["find"]}, "decide(why={}); run('triage'); sys.exit(3)")
    assert "main: the program exited with status 3, so the surface has stopAfter" in printed
    assert surfaces["main"]["source"]["stopAfter"] == 2
    assert_fails_alone(project, surfaces, "triage", "main")


def test_only_delegation_tools_are_called_and_the_rest_is_reported(project, follow):
    agents = {"triage": ["wipe_disk", "transfer_to_savings", "transfer_to_human", "task"]}
    surfaces, printed = follow(agents)
    assert list(surfaces) == ["main"] and not (project.path / "effects").exists()
    assert "to savings: it may do more than delegate" in printed
    assert "to human: it may do more than delegate" in printed
    assert "to task: nothing lists the agents" in printed
    project.approve().assert_outcomes(failed=1)


@pytest.mark.heavy
def test_a_call_that_leads_nowhere_is_reported_and_not_excused(project, follow):
    surfaces, printed = follow({"triage": ["transfer_to_nobody"]})
    assert list(surfaces) == ["main"] and "to nobody: the call led to nothing" in printed
    project.approve().assert_outcomes(failed=1)


@pytest.mark.heavy
def test_named_tools_and_described_agents_are_followed(project, follow):
    program = "BEHIND = {'dig': 'kb'}; DESCRIPTION = 'Agents: a, b.'; run('triage')"
    agents = {"triage": ["dig", "task"], "kb": ["search"], "a": ["x"], "b": ["y"]}
    surfaces, _ = follow(agents, program, "--follow-tool", "d*")
    assert list(surfaces) == ["main", "dig", "a", "b"]
    assert_fails_alone(project, surfaces, "b")


def test_it_stops_at_the_stated_number_of_runs(project, follow):
    agents = {"triage": ["transfer_to_a", "transfer_to_b"], "a": ["x"], "b": ["y"]}
    surfaces, printed = follow(agents, "run('triage')", "--max-runs", "2")
    assert list(surfaces) == ["main", "a"] and "to b: no runs were left" in printed
    project.approve().assert_outcomes(failed=1, passed=1)


@pytest.mark.heavy
def test_tool_text_stays_text(project, follow):
    name = "${HOME}\n\x1b[2J: é"
    agents = {
        "triage": [f"transfer_to_{name}x".replace("\n", "")],
        name.replace("\n", "") + "x": [],
    }
    surfaces, printed = follow(agents)
    assert len(surfaces) == 2 and "\x1b" not in printed
    project.approve().assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--follow --command python -S -c pass", "sent the model no request"),
        ("--command python x.py --follow", "put --follow before --command"),
        ("--follow --fixture tools", "for a --command"),
        ("--follow-tool x --command python", "options of --follow"),
        ("--follow --max-runs 0 --command python", "from 1 up"),
    ],
)
def test_no_plan_is_written_if_nothing_can_be_followed(project, capsys, words, cause):
    assert main(["init", "app", *words.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not list(project.path.glob("*.yaml"))


@pytest.mark.heavy
def test_approval_says_that_free_text_may_reach_more_agents(project):
    agents = "AGENTS = {'triage': ['task'], 'a': ['x']}"
    command = write_agent(project.path, FRAMEWORK, agents, "run('triage')")
    step = {"call": "task", "with": {"agent": "a"}}
    surfaces = {
        "triage": {"source": {"command": command}},
        "a": {"source": {"command": command, "via": [step]}},
    }
    project.write("app.surface.yaml", yaml.safe_dump({"surfaces": surfaces}))
    result = project.approve()
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["*may be more agents than the plan follows*"])


@pytest.mark.heavy
def test_approval_refuses_a_fixture_whose_handoff_is_not_followed(project):
    write_agent(project.path, FRAMEWORK, "AGENTS = {'triage': ['transfer_to_a'], 'a': ['x']}")
    project.write(
        "conftest.py",
        "import pytest, runpy\n"
        "@pytest.fixture\n"
        "def app(stand_in_model):\n"
        "    runpy.run_path('agent.py')['run']('triage')\n"
        "    return stand_in_model\n"
        "@pytest.fixture\n"
        "def handoff(stand_in_model):\n"
        "    stand_in_model.via('transfer_to_a')\n"
        "    runpy.run_path('agent.py')['run']('triage')\n"
        "    return stand_in_model\n",
    )
    plan = "surfaces:\n  app: {source: {fixture: app}}\n"
    project.write("app.surface.yaml", plan)
    result = project.approve("--surface-explain")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*#   app-a: transfer_to_a"])
    project.write("app.surface.yaml", plan + "  app-a: {source: {fixture: handoff}}\n")
    project.approve().assert_outcomes(passed=2)


@pytest.mark.heavy
def test_each_role_needs_its_own_path_and_the_suggestions_can_all_be_pasted(project):
    agents = "AGENTS = {'triage': ['transfer_to_a'], 'a': ['x']}"
    more = "if os.path.exists(os.environ['ROLE']): AGENTS['a'].append('refund')"
    command = write_agent(project.path, FRAMEWORK, agents, more, "run('triage')")
    roles = {"matrix": {"ROLE": ["owner", "reader"]}, "source": {"command": command}}
    plan = yaml.safe_dump({"surfaces": {"app": roles}})
    project.write("app.surface.yaml", plan)
    owner, reader = re.findall(r"(?m)^  app\.\w+-a:\n(?:    .*\n)+", project.explain())
    project.write("app.surface.yaml", plan + owner)
    project.approve().assert_outcomes(passed=2, failed=1)
    assert list(project.failures()) == ["app.reader"]
    project.write("app.surface.yaml", plan + owner + reader)
    project.approve().assert_outcomes(passed=4)
    project.write("reader", "")
    project.run().assert_outcomes(passed=3, failed=1)
    assert project.failures()["app.reader-a"].endswith("surface drift: tool-added 1")
