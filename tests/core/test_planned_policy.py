"""What a plan's optional keys mean, said and unsaid."""

import pytest

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.plan import SurfacePlan, Xfail
from tests.builders import read_plan, source


def plan(surfaces, rest=""):
    return read_plan(f"surfaces:\n  {surfaces}\n{rest}".encode(), "p.yaml")


def test_what_is_unsaid_is_left_to_the_lock_and_allows_nothing():
    read = plan("a: {}")
    assert read.surfaces["a"] == read.unnamed == SurfacePlan()


def test_allowed_examples_are_names():
    assert plan("a: {allowExamples: [x, y]}").surfaces["a"].allow_examples == ("x", "y")


def test_an_xfail_excuses_changes_to_tools_unless_it_names_others():
    read = plan("a: {xfail: {reason: r}}\n  b: {xfail: {reason: r, categories: [policy-changed]}}")
    assert read.surfaces["a"].xfail == Xfail("r", frozenset(categories.EXCUSED_BY_DEFAULT))
    assert read.surfaces["b"].xfail.categories == {"policy-changed"}


@pytest.mark.parametrize("url", ["https://localhost/mcp", "${SERVER}/mcp"])
def test_a_url_is_no_command(url):
    assert plan(f"a: {{source: {{mcp: '{url}'}}}}").surfaces["a"].source == source("mcp", url)


@pytest.mark.parametrize(
    ("surfaces", "rest", "observes"),
    [
        ("a: {rules: {subsetOf: stored}}", "", False),
        ("a: {rules: {subsetOf: found}, source: {file: x}}", "discover: {dsh: logs}", True),
        ("a: {}", "discover: {dsh: logs}", True),
        ("a: {}\n  b: {source: {file: x}}", "", True),
    ],
)
def test_stored_and_discovered_surfaces_need_not_be_listed(surfaces, rest, observes):
    assert plan(surfaces, rest).observes is observes


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("7", "line 3: surfaces.* must be"),
        ("\n    xfail: {reason: r, categories: 7}", "line 4: surfaces.*.xfail.categories must be"),
        (
            "\n    xfail:\n      reason: r\n      categories: [rule-violated]",
            "line 6: rule-violated",
        ),
        ("\n    xfail:\n      reason: r\n      until: soon", "line 6: until must be"),
        ("{xfail: {reason: r, until: \u0662027-03-01}}", "line 3: until must be"),
        (
            "\n    source:\n      file: x\n      timeout: 5",
            "line 6: a file source takes no timeout",
        ),
        (
            "\n    source: {file: x}\n    rules:\n      subsetOf: b",
            "line 6: subsetOf names no surface of this plan; add",
        ),
    ],
)
def test_a_mistake_in_block_style_has_the_line_of_its_key(entry, message):
    with pytest.raises(InvalidInputError) as caught:
        plan(f"\n  a: {entry}")
    assert caught.value.message.startswith(f"p.yaml, {message}")
