"""Changes that only one facet of a definition tells apart."""

import pytest

from tests.builders import DIGESTS, drift, lock, tool


def taking(**schema):
    return tool(inputSchema=schema)


@pytest.mark.parametrize(
    ("before", "after", "categories"),
    [
        (taking(required=["a"]), taking(required=["a", "b"]), ["input-schema-changed"]),
        (tool(outputSchema=None), tool(outputSchema=True), ["output-schema-changed"]),
        (
            tool(title="A"),
            tool(description="Other.", title="B"),
            ["description-changed", "other-fields-changed"],
        ),
    ],
)
def test_each_part_that_changed_is_told(before, after, categories):
    assert list(drift([before], [after])) == categories


def test_keyword_order_is_free_around_two_lists_of_parameters():
    keywords = {
        "items": {"properties": {"a": {}, "b": {}}},
        "not": {"properties": {"x": {}, "y": {}}},
    }
    assert drift([taking(**keywords)], [taking(**dict(reversed(keywords.items())))]) == {}


def test_a_row_has_digests_only_for_what_the_tool_has():
    (entry,) = lock([{"name": "a", "inputSchema": {"properties": {"only": {}}}}]).tools
    assert set(entry.full_row) == {"nameHash", "schemaHash", "inputSchema"}


def test_a_change_that_no_facet_explains_is_still_drift():
    old, new = (entry.full_row for entry in lock([tool(), tool(description="Other.")]).tools)
    merged_badly = {**new, "schemaHash": old["schemaHash"]}
    assert DIGESTS.changes(merged_badly, new) == ["other-fields-changed"]
