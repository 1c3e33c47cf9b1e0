import re

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.dsh import observe_folder, observe_log
from tests.sources.dsh.builder import START, Log, code_prompt, declarations, replacing, tool, tools

RUN_CODE = tools("run_code")
READ, READ_WRITE = declarations("read"), declarations("read", "write")


@pytest.fixture
def observe(tmp_path):
    return lambda log: observe_log(log.write(tmp_path))


def summary(segments):
    return [
        (".".join(s.dimensions), " ".join(t["name"] for t in s.tools) + "!" * s.unstable)
        for s in segments
    ]


def shown(segments):
    return [names for _, names in summary(segments)]


def blocks(segments):
    return [(s.instructions, s.unstable) for s in segments]


def test_tools_come_in_the_common_shape_with_their_times(observe):
    log = Log().send([{**tool("read"), "deferLoading": True}])
    began = log.time
    (segment,) = observe(log.answer().request().event("turn/end"))
    schema = {"type": "object", "properties": {}}
    assert segment.tools == (
        {"name": "read", "description": "Does it.", "inputSchema": schema, "deferLoading": True},
    )
    assert (segment.began_at, segment.recorded_at) == (began, log.time - 2)
    assert segment.instructions is None


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        (["a b c", "b", "", "a b c"], "a b c"),
        (["a b c", "c"], "a b c"),
        (["c", "a b c"], "a b c"),
        (["a c", "a b c", "a c"], "a b c"),
        (["a c", "b c"], "a c b"),
        (["b a", "a b c"], "b a c"),
    ],
)
def test_a_tool_seen_in_any_request_counts(observe, requests, expected):
    log = Log()
    for names in requests:
        log.request(tools(names))
    assert shown(observe(log)) == [expected]


@pytest.mark.parametrize(
    ("requests", "transient"),
    [
        ([("a", "Full."), ("a b", "Full.\nUse b."), ("a", "Full.")], ("b",)),
        ([("a", "Full."), ("a b", "Full."), ("a c", "Full.")], ("b",)),
        ([("a", "Full."), ("a b", "Full."), ("a", "Full."), ("a b", "Full.")], ()),
        ([("a b", "Full."), ("a", "Full.")], ()),
        ([("a", "Full."), ("a b", "Full."), ("", "Full.")], ()),
        ([("a", "Minimal."), ("a b", "Full."), ("a", "Minimal.")], ()),
        ([("a b", "Full."), ("a b c", "Full."), ("a", "Minimal."), ("a b", "Full.")], ("c",)),
    ],
)
def test_a_tool_that_came_and_went_is_named_unless_a_reset_hides_it(observe, requests, transient):
    log = Log()
    for names, prompt in requests:
        log.request(tools(names), prompt)
    (segment,) = observe(log)
    assert segment.transient_tools == transient


@pytest.mark.parametrize(
    "other", [tool("a", "Reworded.", x={}, y={}), tool("a", y={}, x={})], ids=["text", "order"]
)
def test_a_redefinition_begins_a_segment(observe, other):
    first = tool("a", x={}, y={})
    log = Log().request([first]).request([other]).request([first, tool("b")])
    assert shown(observe(log)) == ["a", "a", "a b"]


@pytest.mark.parametrize(
    "block",
    [
        declarations(read="New."),
        READ.replace("    path: string;\n", ""),
        READ.replace("  /** Does it. */\n", ""),
    ],
)
def test_a_changed_declaration_begins_a_segment(observe, block):
    log = Log().request(RUN_CODE, code_prompt(READ)).request(RUN_CODE, code_prompt(block))
    assert blocks(observe(log)) == [(READ, False), (block, False)]


def test_a_redefinition_does_not_hide_that_a_tool_came_and_went(observe):
    reworded = tool("a", "Reworded.")
    log = Log().request(tools("a")).request([reworded, tool("drop")]).request([reworded])
    assert observe(log)[-1].transient_tools == ("drop",)


@pytest.mark.parametrize("version", [0, 4])
def test_an_upgrade_between_starts_is_not_unstable(observe, version):
    log = Log(version).request(RUN_CODE, code_prompt(READ)).restart()
    log.request([tool("run_code", "New.")], code_prompt(declarations(read="New.")))
    assert blocks(observe(log)) == [(READ, False), (declarations(read="New."), False)]


def test_a_resumed_header_alone_marks_a_restart(observe):
    log = Log().request(tools("a"))
    log.event("request/header", {"header": {"tools": [tool("a", "New.")]}, "reason": "resume"})
    assert shown(observe(log)) == ["a", "a"]


def test_a_start_or_a_mode_without_a_request_shows_nothing(observe):
    log = Log().request(tools("a")).mode("danger-full-access").restart()
    log.event("step/start").system(code_prompt(READ)).event("step/end")
    assert summary(observe(log)) == [("root.workspace-write.native", "a")]


def test_a_permission_switch_holds_from_the_next_request_and_inherits_the_header(observe):
    log = Log().send(tools("a b")).mode("read-only").answer()
    assert summary(observe(log)) == [("root.workspace-write.native", "a b")]
    assert summary(observe(log.request()))[1:] == [("root.read-only.native", "a b")]


def test_a_mode_with_fewer_tools_does_not_inherit_the_wider_list(observe):
    log = Log().request(tools("read write")).mode("read-only").request(tools("read"))
    assert shown(observe(log)) == ["read write", "read"]


@pytest.mark.parametrize("reply", ["assistant/attempt", "assistant/chunk"])
def test_a_request_that_failed_or_still_streams_counts(observe, reply):
    log = Log(0).request(tools("a")).mode("read-only").send().event(reply)
    assert summary(observe(log))[1:] == [("root.read-only.native", "a")]


@pytest.mark.parametrize("version", [0, 3, 4])
def test_a_fork_shows_only_its_own_requests_under_the_state_it_inherited(observe, version):
    log = Log(version, mode="read-only").request(tools("a parent"), code_prompt(READ)).fork()
    with pytest.raises(SourceError, match="no request to a model yet"):
        observe(log)
    (segment,) = observe(log.request(RUN_CODE))
    assert summary([segment]) == [("subagent.read-only.ptc", "run_code")]
    assert segment.instructions == READ
    assert segment.began_at > log.rows[0]["createdAt"]


def test_a_segment_that_gains_a_tool_is_dated_by_that(tmp_path):
    old = Log().request(tools("a"))
    Log(at=START + 1000).request(tools("a")).write(tmp_path, "approved")
    old.time += 2000
    old.request(tools("a extra")).request(tools("a")).write(tmp_path, "left-open")
    assert shown(observe_folder(tmp_path)["root.workspace-write.native"]) == ["a", "a extra"]


def test_a_clock_set_back_does_not_reorder_a_log(observe):
    log = Log().request(tools("old")).restart()
    log.time -= 5000
    old, new = observe(log.request(tools("new")))
    assert old.began_at <= new.began_at <= new.recorded_at


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        (["run_code", "", "run_code"], ["ptc"]),
        (["", "run_code"], ["ptc"]),
        (["a run_code", "a", "run_code"], ["both"]),
        (["a", "a run_code"], ["both"]),
        (["a", "run_code", "a"], ["native", "ptc", "native"]),
    ],
)
def test_a_partial_request_does_not_change_the_presentation(observe, requests, expected):
    log = Log()
    for names in requests:
        log.request(tools(names), code_prompt(READ) if "run_code" in names else "Minimal.")
    segments = observe(log)
    assert [s.dimensions.presentation_mode for s in segments] == expected
    assert not any(s.unstable for s in segments)


@pytest.mark.parametrize(
    ("prompts", "expected"),
    [
        ([code_prompt(READ), code_prompt(READ, "You work in /b.") + "\nBye."], (READ, False)),
        ([code_prompt(READ), "Minimal.", code_prompt(READ)], (READ, False)),
        (["Minimal.", "Other.", code_prompt(READ)], (READ, False)),
        ([code_prompt(READ, "```ts\nexample\n```")], (READ, False)),
        ([code_prompt(READ), code_prompt(READ_WRITE), code_prompt(READ)], (READ_WRITE, False)),
        ([code_prompt(READ_WRITE), code_prompt(declarations("write"))], (READ_WRITE, False)),
        ([code_prompt(READ_WRITE, code_prompt(READ))], (READ + READ_WRITE, False)),
        ([code_prompt("class Tools: ...\n", language="python")], ("class Tools: ...\n", False)),
        (["Tools in a new layout."], ("Tools in a new layout.", False)),
        (["Tools in a new layout.", "One more."], ("Tools in a new layout.", True)),
    ],
)
def test_the_declarations_are_the_instructions(observe, prompts, expected):
    log = Log()
    for prompt in prompts:
        log.request(RUN_CODE, prompt)
    assert blocks(observe(log)) == [expected]


@pytest.mark.parametrize("crashed", [False, True])
def test_declarations_that_were_sent_count_without_a_reply(observe, crashed):
    log = Log().request(RUN_CODE, code_prompt(READ)).send(prompt=code_prompt(READ_WRITE))
    if crashed:
        log.restart().request(prompt=code_prompt(READ))
    assert observe(log)[0].instructions == READ_WRITE


@pytest.mark.parametrize("summarised", [False, True])
def test_the_first_prompt_returns_when_a_later_one_leaves_the_history(observe, summarised):
    log = Log().request(RUN_CODE, code_prompt(READ))
    later = log.next_seq
    log.system(code_prompt(READ_WRITE)).request().restart()
    if summarised:
        log.event("user/message", **replacing(later - 1, later + 1))
    else:
        log.system("", replaces=later)
    assert blocks(observe(log.request())) == [(READ_WRITE, False), (READ, False)]


def test_the_latest_preset_names_the_scope(observe):
    log = Log(mode=None, origin="subagent", agentPreset="standard")
    log.event("agent-preset/selected", {"agentPreset": "reviewer"}).request(tools("a"))
    assert summary(observe(log)) == [("subagent-reviewer.unspecified.native", "a")]


def test_odd_names_give_valid_ids_that_stay_apart(tmp_path):
    names = ["a", "A", "a.b", "a b", "a-b", "审查", "计划", "", "-", "unspecified", "x" * 48]
    names += ["x" * 300, "x" * 301, "a--559aead08264d579", "\x1b[2J", None]
    for number, name in enumerate(names):
        for session, log in [
            ("preset", Log(origin="subagent", agentPreset=name, mode="x" * 48)),
            ("mode", Log(mode=name)),
        ]:
            log.request(tools("a")).write(tmp_path, f"{session}{number}")
    ids = list(observe_folder(tmp_path))
    assert len(ids) == 2 * len(names)
    assert all(re.fullmatch(r"([a-z0-9][a-z0-9_-]*\.){2}native", i) and len(i) <= 128 for i in ids)


@pytest.mark.parametrize(
    ("log", "problem"),
    [
        (Log(), "no request to a model yet"),
        (Log().request(tools("a")).event("request/tools"), "line 7 of the log is an event of a"),
        (Log().answer(), "line 3 of the log answers a request that the log does not hold"),
        (Log().event("request/header"), "is not a request header"),
        (Log().request([{"description": "x"}]), "line 4 of the log: entry 1 of the list has no"),
        (Log().event("sandbox/mode"), "has no mode"),
        (Log().event("system/message", {"message": {"content": [{}]}}), "not a system prompt"),
    ],
)
def test_what_cannot_be_understood_is_never_an_observation(observe, log, problem):
    with pytest.raises(SourceError, match=problem):
        observe(log)
