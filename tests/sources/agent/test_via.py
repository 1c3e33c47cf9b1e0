"""Following delegation: the stand-in takes the steps of `via`, and what follows is observed."""

import jsonschema
import pytest

from pytest_tool_surface.sources.agent import model
from pytest_tool_surface.sources.agent.arguments import complete
from tests.sources.commands import observe_command
from tests.sources.programs import MARKER, fault_of, names, write_agent

# Each agent's tools, and the agents that they lead to. `task` takes its agent as an argument.
APPLICATION = f"""
    AGENTS = dict(
        triage=["find", "to_billing", "to_mute", "task", "quit", "{MARKER}"],
        billing=["refund", "to_audit", "to_triage"], audit=["inspect"], mute=[],
    )
    SCHEMA = {{"type": "object", "required": ["agent", "count"],
              "properties": {{"agent": {{"type": "string"}}, "count": {{"type": "integer"}}}}}}

    def reply(body):
        return json.loads(post(body).partition(b"\\r\\n\\r\\n")[2])["content"][0]

    def guard():
        schema = {{"properties": {{"abuse": {{}}, "why": {{}}}}, "required": ["abuse", "why"]}}
        verdict = json.loads(reply({{"output_config": {{"format": {{"schema": schema}}}}}})["text"])
        assert verdict == {{"abuse": False, "why": "x"}}

    def run(agent="triage"):
        while True:
            block = reply({{"tools": [tool(name, input_schema=SCHEMA) for name in AGENTS[agent]]}})
            print(agent, block.get("name"), block.get("input"), file=open("log", "a"))
            if block["type"] == "text" or block["name"] == "quit":
                return
            target = block["input"]["agent"] if block["name"] == "task" else block["name"][3:]
            agent = target if target in AGENTS else agent
"""
VERDICT = {"reply": {"abuse": False}}


@pytest.fixture
def follow(tmp_path):
    def run(*via, main="run()", **options):
        command = write_agent(tmp_path, APPLICATION, main)
        return observe_command(tmp_path, command, via=list(via), **options)

    return run


def test_only_the_named_tools_are_called_and_stop_after_leaves_a_request_unanswered(
    follow, tmp_path
):
    seen = follow({"call": "task", "with": {"agent": "billing"}}, "to_audit", stopAfter=1)
    assert names(seen) == ["inspect"]
    assert (tmp_path / "log").read_text().splitlines() == [
        "triage task {'agent': 'billing', 'count': 0}",
        "billing to_audit {'agent': 'x', 'count': 0}",
    ]


def test_the_surface_has_every_later_agent_but_the_one_that_delegated(follow, tmp_path):
    main = "ask('go'); ask('b'); ask(); ask('a'); ask('go'); ask('c'); ask('go'); open('on', 'w')"
    assert names(follow("go", main=main)) == ["b", "a", "c"]
    assert not (tmp_path / "on").exists()
    assert names(follow("go", main=main, stopAfter=1)) == ["b"]
    assert names(follow("go", main=main, stopAfter=2, allow_empty=True)) == ["b"]


@pytest.mark.parametrize(("between", "cause"), [("pass", "led back"), ("ask()", "has no tools")])
def test_an_agent_that_runs_after_the_return_is_not_taken_for_the_sub_agent(follow, between, cause):
    main = f"ask('go'); {between}; ask('go'); ask('later')"
    assert cause in fault_of(follow, "go", main=main).message


@pytest.mark.parametrize("rest", ["time.sleep(60)", "while True: ask('a')"])
def test_a_program_that_never_exits_is_stopped_when_it_shows_nothing_new(follow, monkeypatch, rest):
    monkeypatch.setattr(model, "_QUIET_SECONDS", 0.2)
    assert names(follow("go", main=f"ask('go'); ask('a')\n{rest}")) == ["a"]


def test_a_slow_sub_agent_is_awaited(follow, monkeypatch):
    monkeypatch.setattr(model, "_QUIET_SECONDS", 0.01)
    assert names(follow("go", main="ask('go'); ask(); time.sleep(0.2); ask('a')")) == ["a"]


def test_a_timeout_after_the_sub_agent_is_no_pass(follow):
    fault = fault_of(follow, "go", main="ask('go'); ask('a'); time.sleep(60)", timeout=2)
    assert "raise timeout" in fault.message and "set stopAfter: 1" in fault.message


def test_a_program_that_cannot_use_the_sub_agents_reply_is_noted(follow):
    assert follow("go", main="ask('go'); ask('a')").notes == ()
    [note] = follow("go", main="ask('go'); ask('a'); sys.exit(3)").notes
    assert "exited with status 3" in note


@pytest.mark.parametrize("options", [{"replies": [{"abuse": False}]}, {"parallel": True}])
def test_a_guardrail_with_tools_is_not_in_the_surface_of_a_later_agent(follow, options):
    main = """
        import threading
        threading.Timer(0.05, ask, ["look_up"]).start()
        ask("go"); time.sleep(0.2); ask("a")
    """
    assert names(follow("go", main=main, **options)) == ["a"]


def test_a_call_waits_for_a_request_that_offers_its_tool(follow):
    assert "refund" in names(follow("to_billing", main="ask(); ask('classify'); run()"))


def test_a_reply_is_completed_from_the_schema_that_was_asked_for(follow):
    assert "find" in names(follow(VERDICT, main="guard(); run()"))
    assert "refund" in names(follow(VERDICT, "to_billing", main="guard(); run()"))


def test_a_reply_goes_to_a_parallel_guardrail_even_if_its_request_is_second(follow, monkeypatch):
    monkeypatch.setattr(model, "PARALLEL_REQUEST_SECONDS", 30)
    main = "import threading; threading.Timer(0.2, guard).start(); run()"
    assert "find" in names(follow(VERDICT, main=main))
    assert "refund" in names(follow(VERDICT, "to_billing", main=main))


def test_a_reply_goes_to_an_agent_with_tools_if_nothing_else_asks(follow, monkeypatch):
    monkeypatch.setattr(model, "PARALLEL_REQUEST_SECONDS", 0.01)
    main = "run(reply({'tools': [tool('route')]})['text'])"
    assert names(follow({"reply": "audit"}, main=main)) == ["inspect"]


def test_structured_output_is_made_up_unless_a_reply_fits(tmp_path):
    main = """
        def answer(schema):
            return json.loads(reply({"output_config": {"format": {"schema": schema}}})["text"])

        flag, route = {"type": "boolean"}, {"enum": ["a", "b"]}
        assert answer({"properties": {"is_safe": flag, "is_unsafe": flag}}) == dict(
            is_safe=True, is_unsafe=False
        )
        assert answer({"properties": {"to": route, "why": {}}, "required": ["why"]}) == dict(
            to="b", why="x"
        )
        assert answer({"properties": {"to": {"enum": ["c"]}}}) == {"to": "c"}
        assert answer({"type": "array"}) == [1]
        assert answer({"type": "integer"}) == 0
        run()
    """
    command = write_agent(tmp_path, APPLICATION, main)
    assert "find" in names(observe_command(tmp_path, command, replies=[[1], {"to": "b"}]))


# The guardrail's request arrives after the handoff, and before that of the agent behind it.
LATE_GUARDRAIL = "reply({{'tools': [tool('go')]}}); guard(); run('{}')"


def test_a_late_guardrail_is_not_taken_for_the_agent(follow):
    options = {"main": LATE_GUARDRAIL.format("audit"), "replies": [{"abuse": False}]}
    assert names(follow("go", **options)) == ["inspect"]
    assert names(follow("go", **options, allow_empty=True)) == ["inspect"]


def test_a_guardrail_alone_is_not_an_agent_without_tools(follow):
    options = {"replies": [{"abuse": False}], "allow_empty": True}
    fault = fault_of(follow, "go", main="reply({'tools': [tool('go')]}); guard()", **options)
    assert "only requests that replies answers" in fault.message


def test_an_agent_without_tools_needs_allow_empty(follow):
    assert "allowEmpty" in fault_of(follow, "to_mute").message
    assert follow("to_mute", allow_empty=True).tools == ()


def test_a_step_that_is_never_offered_is_named_by_its_number(follow):
    fault = fault_of(follow, "to_billing", MARKER)
    assert "step 2 of via was never offered" in fault.message
    assert f"via calls {MARKER}; offered: refund, to_audit, to_triage" in fault.output


@pytest.mark.parametrize(
    ("via", "cause"),
    [
        ([{"call": "task", "with": {"agent": "nobody"}}], "step 1 of via led back"),
        (["to_billing", "to_triage"], "step 2 of via led back"),
        (["quit"], "no request followed step 1"),
        (["quit", VERDICT], "no request arrived for step 2"),
    ],
)
def test_a_path_that_reaches_no_new_agent_is_no_pass(follow, via, cause):
    assert cause in fault_of(follow, *via).message


def test_made_up_arguments_satisfy_the_schema():
    properties = {
        "given": {"properties": {"a": {}, "b": {"type": "boolean"}}, "required": ["a", "b"]},
        "choice": {"$ref": "#/$defs/Choice"},
        "either": {"anyOf": [{"type": "integer", "exclusiveMinimum": 3}, {"type": "null"}]},
        "fixed": {"const": 7},
        "negative": {"type": "number", "maximum": -1.5},
        "names": {"type": "array", "minItems": 2, "items": {"type": "string", "minLength": 3}},
        "day": {"type": ["string", "null"], "format": "date"},
    }
    schema = {
        "$defs": {"Choice": {"enum": ["first", "second"]}},
        "properties": {**properties, "optional": {}},
        "required": list(properties),
    }
    made = complete({"given": {"a": 1}}, schema)
    jsonschema.validate(made, schema, format_checker=jsonschema.FormatChecker())
    assert (made["given"], made["choice"]) == ({"a": 1, "b": False}, "first")
    assert "optional" not in made


def test_a_schema_that_requires_itself_is_cut_short():
    node = {"$ref": "#"}
    schema = {"properties": {"a": node, "b": node}, "required": ["a", "b"]}
    assert len(repr(complete({}, schema))) < 20_000
