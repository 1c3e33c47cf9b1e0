"""Version 2's categories."""

import json
from itertools import combinations

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.lists import moved
from pytest_tool_surface.core.surface.digests import Digests
from tests import strategies
from tests.builders import DIGESTS, drift, lock, tool

FREE = {"requireStableOrder": False}


def taking(**schema):
    return tool(inputSchema=schema)


def test_the_order_of_required_and_of_keywords_is_free():
    before = taking(type="object", required=["a", "b"], items={"required": ["x", "y"]})
    after = taking(items={"required": ["y", "x"]}, required=["b", "a"], type="object")
    assert drift([before], [dict(reversed(after.items()))]) == {}


def test_swapped_tools_are_one_move():
    assert drift([tool("a"), tool("b")], [tool("b"), tool("a")]) == {"order-changed": 1}
    assert drift([tool("a"), tool("b")], [tool("b"), tool("a")], policy=FREE) == {}


def test_an_insertion_moves_nothing():
    five = [tool(name) for name in "abcde"]
    assert drift(five, [tool("new"), *five[:2], *five[3:]]) == {"tool-added": 1, "tool-removed": 1}


def test_swapped_parameters():
    before, after = (
        taking(properties=dict.fromkeys(o, True)) for o in (["why", "answer"], ["answer", "why"])
    )
    assert drift([before], [after]) == {"parameter-order-changed": 1}
    assert drift([before], [after], policy=FREE) == {}
    assert drift([before], [{**after, "description": "Other."}]) == {
        "description-changed": 1,
        "parameter-order-changed": 1,
    }


def test_a_flipped_hint():
    before, after = (tool(annotations={"destructiveHint": hint}) for hint in (False, True))
    assert drift([before], [after]) == {"annotations-changed": 1}


def test_two_tools_of_one_name():
    assert drift([tool("send")], [tool("send"), tool("send")]) == {"duplicate-tool": 1}


@pytest.mark.parametrize(
    ("before", "after", "category"),
    [
        (tool(), tool(description="Other."), "description-changed"),
        (tool(description=""), tool(description=None), "description-changed"),
        (
            taking(items={"description": "a"}),
            taking(items={"description": "b"}),
            "description-changed",
        ),
        (
            taking(anyOf=[{"description": "a"}, {}]),
            taking(anyOf=[{}, {"description": "a"}]),
            "description-changed",
        ),
        (tool(outputSchema={"description": "a"}), tool(outputSchema={}), "description-changed"),
        (taking(title="A"), taking(), "schema-labels-changed"),
        (
            taking(**{"$defs": {"x": {"$schema": "7"}}}),
            taking(**{"$defs": {"x": {}}}),
            "schema-labels-changed",
        ),
        (taking(properties={"title": {}}), taking(properties={}), "input-schema-changed"),
        (
            taking(properties={"description": "a"}),
            taking(properties={"description": "b"}),
            "input-schema-changed",
        ),
        (taking(default={"title": "a"}), taking(default={"title": "b"}), "input-schema-changed"),
        (
            taking(default={"required": ["a", "b"]}),
            taking(default={"required": ["b", "a"]}),
            "input-schema-changed",
        ),
        (taking(title={"x": 1}), taking(title={"x": 2}), "input-schema-changed"),
        (taking(enum=["a", "b"]), taking(enum=["b", "a"]), "input-schema-changed"),
        (taking(const=2**53), taking(const=2**53 + 1), "input-schema-changed"),
        (taking(const=1), taking(const=True), "input-schema-changed"),
        (
            taking(properties={"a": {}, "c": {}}),
            taking(properties={"a": {}, "b": {}, "c": {}}),
            "input-schema-changed",
        ),
        (tool(), tool(outputSchema={}), "output-schema-changed"),
        (tool(annotations={"title": "a"}), tool(annotations={"title": "b"}), "annotations-changed"),
        (tool(title="a"), tool(title="b"), "other-fields-changed"),
        (tool(), tool(unheard_of=None), "other-fields-changed"),
    ],
)
def test_one_category(before, after, category):
    assert drift([before], [after]) == {category: 1}


def test_digests_depend_on_the_salt_the_purpose_and_the_tool():
    assert DIGESTS.name("find") != Digests(b"other").name("find")
    assert DIGESTS.of("name", b"x") != DIGESTS.of("instructions", b"x")
    digests = [
        digest for entry in lock([tool("a"), tool("b")]).tools for digest in entry.full_row.values()
    ]
    assert len(set(digests)) == len(digests)


def without_free_order(value, key=None):
    """A separate, coarser statement of what may not drift."""
    if isinstance(value, dict):
        return {name: without_free_order(member, name) for name, member in value.items()}
    if isinstance(value, list):
        items = [without_free_order(item) for item in value]
        return sorted(items, key=canonical) if key == "required" else items
    return value


@given(st.data(), strategies.tools)
def test_any_change_has_a_category(data, before):
    after = data.draw(strategies.changed(before))
    assume(isinstance(after.get("name"), str))
    assume(canonical(without_free_order(before)) != canonical(without_free_order(after)))
    assert drift([before], [after])


@given(strategies.tool_lists)
def test_what_was_locked_conforms_however_keywords_are_ordered(tools):
    def respelled(schema):
        if "properties" not in schema or not isinstance(schema["properties"], dict):
            return dict(reversed(schema.items()))
        nested = {name: respelled(each) for name, each in schema["properties"].items()}
        required = {"required": schema["required"][::-1]} if "required" in schema else {}
        return dict(reversed({**schema, **required, "properties": nested}.items()))

    again = [{**each, "inputSchema": respelled(each["inputSchema"])} for each in tools]
    assert drift(tools, json.loads(json.dumps(again))) == {}


@given(st.permutations("abcdef"))
def test_moves_are_the_fewest(after):
    def in_order(without):
        rest = [name for name in after if name not in without]
        return rest == sorted(rest)

    found = moved(list("abcdef"), after)
    assert in_order(found)
    assert not found or not any(map(in_order, combinations(after, len(found) - 1)))


@pytest.mark.parametrize(
    ("rules", "tools", "count"),
    [
        ({"readOnly": True}, [tool("a", annotations={"readOnlyHint": True})], 0),
        (
            {"readOnly": True},
            [tool("a"), tool("b", annotations={"readOnlyHint": 1}), tool("c", annotations=[])],
            3,
        ),
        ({"deny": ["delete_*"]}, [tool("Delete_all"), tool("undelete_all")], 1),
        ({"deny": ["x", "Delete_*"]}, [tool("old.delete_all", namespace="old")], 1),
        ({"deny": ["web_search"]}, [tool("<web_search>")], 1),
        ({"deny": ["x"]}, [tool("run_code")], 1),
        ({"deny": ["x"]}, [tool("run_code"), tool()], 0),
        ({"subsetOf": "absent"}, [tool()], 1),
    ],
)
def test_rules_outlast_approval(rules, tools, count):
    assert drift(tools, tools, rules=rules) == ({"rule-violated": count} if count else {})
