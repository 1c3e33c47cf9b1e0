"""A plan's `normalize`."""

import pytest

from tests.builders import tool

# One docstring, as Python 3.12 and 3.13 compile it.
INDENTED = "Find one order.\n\n    Args:\n        order: Its number.\n    "
DEDENTED = "Find one order.\n\nArgs:\n    order: Its number.\n"
KEY = "ghp_" + "a1B2" * 9


def taking(**schema):
    return tool(inputSchema={"properties": {"x": schema}})


def listing(text):
    return {
        "tools": [tool(description=text, outputSchema={"description": text})],
        "instructions": text,
    }


@pytest.mark.parametrize(
    ("normalize", "before", "same", "other"),
    [
        (
            {"dedent": True},
            listing(INDENTED),
            listing(DEDENTED),
            listing(DEDENTED.replace("    ", "")),
        ),
        (
            {"replace": {r"\d{4}-\d\d-\d\d": r"\DATE"}},
            [taking(default="2027-01-01")],
            [taking(default="2027-01-02")],
            [taking(default="now")],
        ),
        (
            {"sortLists": True},
            [taking(anyOf=[{"enum": [2, "a"]}, {"type": ["null", "string"]}])],
            [taking(anyOf=[{"type": ["string", "null"]}, {"enum": ["a", 2]}])],
            [taking(anyOf=[{"enum": [2]}])],
        ),
        (
            {"sortLists": True},
            [taking(default={"enum": [1, 2]})],
            [taking(default={"enum": [1, 2]})],
            [taking(default={"enum": [2, 1]})],
        ),
        (
            {"ignore": ["description-changed"]},
            [tool()],
            [tool(description="Other.")],
            [tool(description="Other.", title="T")],
        ),
    ],
)
def test_only_what_it_names_may_differ(project, normalize, before, same, other):
    project.show(a=before)
    project.plan({"a": {"normalize": normalize}}, approvedText="approved")
    project.approve().assert_outcomes(passed=1)
    project.show(a=same)
    project.run().assert_outcomes(passed=1)
    project.approve().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    project.show(a=other)
    project.run()
    assert project.failures()["a"].startswith("surface drift")


def test_it_is_approved_policy(project):
    project.lock(a=[tool()])
    project.show(a=[tool(description="Other.")])
    project.plan({"a": {}}, normalize={"ignore": ["description-changed"]})
    project.run()
    assert project.failures() == {"a": "surface drift: description-changed 1, policy-changed 1"}


def test_a_surface_adds_to_the_top_level(project):
    project.show(a=[tool(description="one two")])
    project.plan(
        {"a": {"normalize": {"replace": {"two|2": "B"}}}}, normalize={"replace": {"one|1": "A"}}
    )
    project.approve()
    project.show(a=[tool(description="1 2")])
    project.run().assert_outcomes(passed=1)


def test_credentials_and_rules_see_the_text_before_it(project):
    project.show(a=[tool(description=KEY)], b=[tool("drop_db")])
    project.plan(
        {"a": {}, "b": {"rules": {"deny": ["drop_*"]}}},
        normalize={"replace": {r"ghp_\w+|drop": "X"}},
    )
    project.approve()
    assert [each.rpartition(", ")[2] for each in project.failures().values()] == [
        "secret-material 1",
        "rule-violated 1",
    ]


def test_free_order_covers_the_order_of_an_enum(project):
    project.show(a=[taking(enum=["b", "a"])])
    project.plan({"a": {}}, policy={"requireStableOrder": False})
    project.approve()
    project.show(a=[taking(enum=["a", "b"])])
    project.run().assert_outcomes(passed=1)


def test_a_lock_that_names_no_source_keeps_its_unsorted_lists(project):
    project.show(a=[taking(enum=["b", "a"])])
    project.plan({"a": {}}, policy={"requireStableOrder": False}, normalize={"sortLists": False})
    project.approve()
    project.forget_sources()
    project.plan({"a": {}}, policy={"requireStableOrder": False})
    project.run().assert_outcomes(passed=1)


def test_a_bad_pattern_has_its_line(project):
    project.write("agent.surface.yaml", "normalize:\n  replace:\n    'a(': b\n")
    assert "line 3: this key is not a regular expression" in project.run().stdout.str()
