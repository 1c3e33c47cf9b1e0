import pytest

from pytest_tool_surface.core.surface.union import ToolUnion
from tests.builders import tool


def union_of(*lists):
    union = ToolUnion()
    for tools in lists:
        union.add(tools)
    return union


@pytest.mark.parametrize(
    ("lists", "names"),
    [(["b", "abc", "ca", ""], "bac"), (["aaab", "aa"], "aab"), (["ab", "bb"], "abb")],
)
def test_order_is_of_first_appearance_and_a_duplicate_is_kept_once(lists, names):
    union = union_of(*(map(tool, each) for each in lists))
    assert union.tools == list(map(tool, names)) and not union.unstable


@pytest.mark.parametrize(
    ("one", "other", "unstable"),
    [
        (
            {"type": "object", "required": ["a", "b"]},
            {"required": ["b", "a"], "type": "object"},
            False,
        ),
        ({"const": 1}, {"const": True}, True),
        ({"properties": {"a": {}, "b": {}}}, {"properties": {"b": {}, "a": {}}}, True),
    ],
)
def test_two_definitions_differ_where_a_lock_would_say_so(one, other, unstable):
    union = union_of(*([tool(inputSchema=schema)] for schema in (one, other, one)))
    assert union.unstable is unstable and len(union.tools) == 1
