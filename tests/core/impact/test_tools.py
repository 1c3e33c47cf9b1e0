import dataclasses
import doctest
import subprocess
import sys

import pytest

from pytest_tool_surface.core.impact import (
    IMPACTS,
    Assessment,
    Reason,
    assess,
    assess_text,
    can_write,
)
from tests.builders import tool
from tests.pages import ROOT

READ_ONLY = {"readOnlyHint": True}


def test_reasons_are_ordered_worst_first():
    result = Assessment(
        [Reason(impact, "", "A sentence.", proof={}) for impact in IMPACTS[::-1] * 2]
    )
    assert result.impacts == IMPACTS
    assert (result.worst, len(result.reasons), result.example) == ("escalation", 6, {})
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.reasons = ()


def test_identical_definitions_have_no_reasons():
    assert assess(tool(), tool()).reasons == assess_text("Be brief.", "Be brief.").reasons == ()


@pytest.mark.parametrize(
    ("annotations", "writes"),
    [
        (None, True),
        ({}, True),
        ("read-only", True),
        ({"readOnlyHint": "true"}, True),
        ({"destructiveHint": False}, True),
        (READ_ONLY, False),
        ({"read_only_hint": True}, False),
    ],
)
def test_a_new_tool_is_an_escalation_unless_it_is_read_only(annotations, writes):
    new = tool(annotations=annotations)
    assert can_write(new) == writes
    assert assess(None, new).impacts == ("escalation" if writes else "wording",)


def test_a_removed_or_renamed_tool_is_breaking():
    assert assess(tool(), None).impacts == ("breaking",)
    assert [each.text for each in assess(tool(), tool("search", "Search orders.")).reasons] == [
        "The tool was renamed from `find` to `search`.",
        "The description changed.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "impact"),
    [
        (READ_ONLY, None, "escalation"),
        (READ_ONLY, {"readOnlyHint": 1}, "escalation"),
        (READ_ONLY, {**READ_ONLY, "destructiveHint": True}, "escalation"),
        ({"destructiveHint": False}, {}, "escalation"),
        ({"destructive_hint": False}, {"destructive_hint": True}, "escalation"),
        ({"idempotentHint": True}, {"idempotentHint": False}, "escalation"),
        ({"openWorldHint": False}, {}, "escalation"),
        ({}, {"costHint": "high"}, "unknown"),
        ({}, {"openWorldHint": "no"}, "unknown"),
        ({}, ["readOnly"], "unknown"),
        ({"title": "Find"}, {"title": "Delete"}, "wording"),
        (None, READ_ONLY, "compatible"),
        ({"destructiveHint": True}, {"destructiveHint": False}, "compatible"),
        ({}, {"destructiveHint": True}, "cosmetic"),
        ({}, {"title": "Find"}, "cosmetic"),
        ({}, {"readOnlyHint": False, "openWorldHint": True}, "cosmetic"),
        ({**READ_ONLY, "destructiveHint": False}, READ_ONLY, "cosmetic"),
        (READ_ONLY, {"read_only_hint": True, "title": None}, "cosmetic"),
    ],
)
def test_hints(old, new, impact):
    assert assess(tool(annotations=old), tool(annotations=new)).impacts == (impact,)


@pytest.mark.parametrize(
    ("old", "new", "impact"),
    [
        ({}, {"execution": {"taskSupport": "required"}}, "breaking"),
        ({"execution": {"taskSupport": "optional"}}, {}, "breaking"),
        ({"strict": True}, {"strict": False}, "unknown"),
        ({}, {"_meta": {"ui": {"resourceUri": "ui://a"}}}, "unknown"),
        ({}, {"_meta": {"fastmcp": {"tags": [], "app": True}}}, "unknown"),
        ({"max_uses": 1}, {"max_uses": True}, "unknown"),
        ({}, {"execution": {"sandbox": False}}, "unknown"),
        ({"title": "Find"}, {"title": "Search"}, "wording"),
        ({}, {"input_examples": [{"order": "1"}]}, "wording"),
        ({}, {"strict": True}, "compatible"),
        ({}, {"execution": {"taskSupport": "optional"}}, "compatible"),
        ({"title": "Find"}, {}, "cosmetic"),
        ({}, {"outputSchema": None}, "cosmetic"),
        ({}, {"execution": {"taskSupport": "forbidden"}}, "cosmetic"),
        (
            {"_meta": {"_fastmcp": {"tags": ["a"]}}},
            {"_meta": {"fastmcp": {"tags": ["a"]}}},
            "cosmetic",
        ),
        ({"settings": {"a": 1, "b": 2}}, {"settings": {"b": 2, "a": 1}}, "cosmetic"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "cosmetic"),
    ],
)
def test_other_fields(old, new, impact):
    assert assess(tool(**old), tool(**new)).worst == impact


SUSPICIOUS = {
    "zero width": "Find\u200b one.",
    "tag characters": "Find one.\U000e0041\U000e0042",
    "right-to-left override": "Find \u202eone.",
    "escape": "Find \x1b[8mone.",
    "delete": "Find\x7f one.",
    "selectors after an emoji": "Find \u26a0\ufe0f\ufe0f\ufe01 one.",
    "Cyrillic in a Latin word": "Find \u043ene.",
    "a Cyrillic word that reads as Latin": "Find a \u0441\u043e\u0440\u0443.",
    "mathematical letters": "Find \U0001d5c8ne.",
}
ORDINARY = {
    "accents and dashes": "Trouve un numéro\u00a0: 1 \u2014 2\r\n\t3",
    "Russian": "\u041d\u0430\u0439\u0442\u0438 \u0437\u0430\u043a\u0430\u0437 \u0441\u043e ID",
    "Chinese": "\u67e5\u627eID\uff0c\u8ba2\u5355\uff08order\uff09",
    "Persian": "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
    "emoji": "\u26a0\ufe0f \U0001f469\u200d\U0001f4bb 1\ufe0f\u20e3",
    "units": "In \u03bcs and k\u03a9, with \u03b1 = 1.",
}


@pytest.mark.parametrize("text", SUSPICIOUS.values(), ids=SUSPICIOUS)
def test_new_hidden_characters_are_an_escalation_anywhere(text):
    assert assess(tool(), tool(description=text)).impacts == ("escalation", "wording")
    assert assess(None, tool(description=text, annotations=READ_ONLY)).worst == "escalation"
    assert assess(tool(), tool(inputSchema={"properties": {text: {}}})).worst == "escalation"
    assert assess_text(None, text).worst == "escalation"
    assert assess_text(text, f"{text} Be brief.").impacts == ("wording",)
    assert assess_text(text, f"{text} {text}").worst == "escalation"


@pytest.mark.parametrize("text", ORDINARY.values(), ids=ORDINARY)
def test_other_languages_and_emoji_are_only_wording(text):
    assert assess(tool(), tool(description=text)).impacts == ("wording",)


def test_jsonschema_is_imported_only_when_an_example_is_read():
    program = """
import sys
from pytest_tool_surface.core.impact import assess
result = assess({"name": "a"}, {"name": "a", "inputSchema": {"required": ["b"]}})
print(result.worst, "jsonschema" in sys.modules, result.example, "jsonschema" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["breaking", "False", "{}", "True"]


def test_the_example_in_the_manual():
    results = doctest.testfile(
        str(ROOT / "docs/reference/impacts.md"), module_relative=False, encoding="utf-8"
    )
    assert results.attempted
    assert not results.failed
