"""What a run makes of two surfaces: its budget, its prompts, and what each reason owns."""

import pickle

import pytest

from pytest_tool_surface.core.compare.diff import compare
from pytest_tool_surface.core.impact import assess, budget
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.impact.characters import hidden_spans
from pytest_tool_surface.core.surface.model import Policy, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from tests.builders import DIGESTS, lock, tool
from tests.core.impact.test_schemas import CLOSED, INTEGER, STRING, obj, ref


def test_a_run_has_one_budget_and_still_assesses_simple_changes(monkeypatch):
    def tools(version):
        choices = [
            {"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n + version}"]}]}
            for n in range(14)
        ]
        hard = [tool(f"hard{n}", inputSchema={"allOf": choices}) for n in range(30)]
        return [*hard, tool("simple", inputSchema=obj(a={**STRING, "maxLength": 9 - version}))]

    monkeypatch.setattr(budget, "_STEPS_PER_RUN", budget._STEPS_PER_QUESTION)
    changes = Assessor().changes(compare(lock(tools(0)), lock(tools(1))))
    *hard, simple = (change.assessment for change in changes)
    assert {result.worst for result in hard} == {"unknown"}
    assert sum("too many complex changes" in result.reasons[0].text for result in hard) == 29
    assert (simple.worst, simple.example) == ("breaking", {"a": "aaaaaaaaa"})


def only_change(old, new):
    (change,) = Assessor().changes(compare(lock(old), lock(new)))
    return change.assessment


BARE = {"name": "find", "inputSchema": obj()}
READER = {"name": "look", "inputSchema": obj(), "annotations": {"readOnlyHint": True}}


@pytest.mark.parametrize(
    ("new", "code"),
    [
        ([{"name": "find"}], "no-input-schema"),
        ([BARE | {"inputSchema": {}}], "input-not-object"),
        ([BARE | {"description": None}], "null-description"),
        ([BARE | {"outputSchema": {"type": "array"}}], "output-not-object"),
        ([BARE | {"inputSchema": obj(a=True)}], "boolean-parameter"),
        ([BARE | {"inputSchema": obj(a={"type": "array"})}], "array-without-items"),
        ([BARE, READER | {"name": "shop.look"}], "name-characters"),
    ],
)
def test_a_change_that_a_host_would_not_take_is_never_safe(new, code):
    result = only_change([BARE], new)
    assert result.worst == "unknown" and f"({code})" in result.reasons[0].text


def test_a_cause_that_was_approved_and_a_cut_are_left_to_the_warnings():
    dotted = BARE | {"name": "shop.find"}
    assert only_change([dotted], [dotted | {"inputSchema": obj(a=STRING)}]).worst == "compatible"
    assert only_change([dotted], [dotted, READER | {"name": "shop.look"}]).worst == "compatible"
    assert only_change([BARE], [BARE | {"description": "x" * 5000}]).worst == "wording"
    lost, also_lost = (one | {"inputSchema": obj(a=True)} for one in (READER, BARE))
    assert only_change([lost, BARE], [lost, also_lost]).worst == "unknown"


def prompt_changes(old, new):
    before, after = (
        make_surface(Observation((), prompts=tuple(prompts)), DIGESTS, Dimensions(), Policy())
        for prompts in (old, new)
    )
    (change,) = Assessor().changes(compare(before, after))
    return change.assessment


X, Y = {"name": "x", "description": "The topic."}, {"name": "y", "description": "The tone."}


@pytest.mark.parametrize(
    ("old", "new", "impacts"),
    [
        ([X], [X | {"required": True}], ("breaking",)),
        ([X], [{"name": "y", "required": True}, X], ("breaking",)),
        ([X, Y], [Y], ("breaking",)),
        ([X], [X | {"pattern": "a"}], ("unknown",)),
        ([X], [X, Y], ("wording",)),
        ([X, Y], [X | {"name": "y"}, Y | {"name": "x"}], ("wording",)),
        ([X], [X, {"name": "y"}], ("compatible",)),
        ([X | {"required": True}], [X], ("compatible",)),
        ([X, Y], [Y, X | {"required": False}], ("cosmetic",)),
    ],
)
def test_the_arguments_of_a_prompt(old, new, impacts):
    before, after = ([{"name": "p", "arguments": arguments}] for arguments in (old, new))
    assert prompt_changes(before, after).impacts == impacts


def test_a_new_prompt_is_compatible_only_without_prose():
    old = [{"name": "p"}]
    assert prompt_changes(old, [*old, {"name": "q"}]).impacts == ("compatible",)
    assert prompt_changes(old, [*old, {"name": "q", "arguments": [X]}]).impacts == ("wording",)


def test_each_reason_has_its_own_paths():
    old = tool(inputSchema=obj(a=ref("A"), b=STRING) | {"$defs": {"A": STRING}})
    new = tool(
        description="Find one\u200b order.",
        inputSchema=obj("b", a=ref("A"), b=STRING) | {"$defs": {"A": {**STRING, "max_length": 3}}},
        annotations={"openWorldHint": False},
    )
    assert [(reason.impact, *reason.at) for reason in assess(old, new).reasons] == [
        ("escalation", ("description",)),
        ("breaking", ("inputSchema", "required")),
        ("breaking", ("inputSchema", "$defs", "A", "max_length")),
        ("wording", ("description",)),
        ("compatible", ("annotations", "openWorldHint")),
    ]


def test_each_reason_has_its_own_example_also_after_pickling():
    old = obj(a=STRING, gone=INTEGER)
    new = obj("b", a={**STRING, "maxLength": 3}, b=STRING)

    def examples(schema):
        result = assess(tool(inputSchema=old), tool(inputSchema=schema))
        return {
            reason.path: reason.example for reason in pickle.loads(pickle.dumps(result)).reasons
        }

    # Every old call now lacks `b`, but that is no proof that `gone` is rejected.
    assert examples(new) == {"b": {}, "a": {"a": "example"}, "gone": None}
    assert examples(new | CLOSED)["gone"] == {"gone": 1}


def test_a_removed_member_has_one_reason():
    old, new = obj(a=obj(b=STRING)), obj(a={"type": "object", "additionalProperties": True})
    for field in ("inputSchema", "outputSchema"):
        reasons = assess(tool(**{field: old}), tool(**{field: new})).reasons
        assert [reason.text.partition("`")[2] for reason in reasons] == ["a.b` was removed."]


def test_a_removed_output_field_is_not_also_narrowed():
    old, new = obj(a=INTEGER), {"type": "object", "additionalProperties": STRING}
    reasons = assess(tool(outputSchema=old), tool(outputSchema=new)).reasons
    assert [r.text for r in reasons if "`a`" in r.text] == ["Output field `a` was removed."]


def test_a_moved_tool_has_both_positions():
    a, b, c = map(tool, "abc")
    (reason,) = only_change([a, b, c], [b, c, a]).reasons
    assert reason.text == "The tool moved from position 1 to position 3."


def test_hidden_spans_leave_out_ordinary_spelling():
    assert hidden_spans("1\ufe0f\u20e3 a\u200b\u200b \u043ene\t\u00a0") == [(5, 7), (8, 9)]
