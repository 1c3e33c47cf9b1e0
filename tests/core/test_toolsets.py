"""Locking each distinct list of a surface."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_tool_surface.core.compare.diff import compare
from pytest_tool_surface.core.surface.agents import Agent
from pytest_tool_surface.core.surface.model import Policy, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from pytest_tool_surface.core.surface.union import Toolsets
from tests.builders import DIGESTS, categories_of, tool

lists = st.lists(
    st.lists(st.sampled_from("abcAB"), min_size=1, unique_by=str.lower).map("".join),
    min_size=1,
    max_size=3,
    unique=True,
).map(" ".join)


def seen(text):
    """Each word is a list. A capital is another definition of the same name.

    A word that ends in `:NAME` is the list of the agent with that name.
    """
    toolsets = Toolsets()
    for word in text.split():
        letters, _, agent = word.partition(":")
        toolsets.add((tool(letter.lower(), f"Tool {letter}.") for letter in letters), agent)
    tools, indexes = toolsets.fields()
    return Observation(tools, toolsets=indexes)


def locked(text, ordered=True):
    return make_surface(seen(text), DIGESTS, Dimensions(), Policy({"requireStableOrder": ordered}))


def with_agents(text, ordered=True):
    """As the stand-in sees it, which knows each agent. `:NAME` alone is an agent without tools."""
    words = [word.split(":") for word in text.split()]
    listed = [agent for letters, agent in words if letters]
    agents = tuple(
        Agent((agent,), (tuple(n for n, owner in enumerate(listed) if owner == agent),))
        for agent in dict.fromkeys(agent for _, agent in words)
    )
    policy = Policy({"requireStableOrder": ordered})
    return make_surface(replace(seen(text), agents=agents), DIGESTS, Dimensions(), policy)


def agent_drift(before, after, ordered=True):
    diff = compare(with_agents(before, ordered), with_agents(after, ordered))
    return Counter(finding.category for finding in diff.findings)


def drift(lock, text):
    return categories_of(lock, seen(text))


@pytest.mark.parametrize(
    ("before", "after", "ordered", "unordered"),
    [
        ("a ab", "a ab a", {}, {}),
        ("a:1 a:2", "a:3 a:4 a:3", {}, {}),
        ("a:1", "a:1 a:2", *[{"toolset-changed": 1}] * 2),
        ("a:1 a:2", "a:1", *[{"toolset-changed": 1}] * 2),
        ("a:1 a:2", "a:1 A:2", *[{"description-changed": 1}] * 2),
        ("a:1 a:2", "A:1 A:2", *[{"description-changed": 1}] * 2),
        ("a:1 ab:2 a:3", "a:1 ab:2 ab:3", *[{"toolset-changed": 1}] * 2),
        ("a ab", "ab ab", *[{"toolset-changed": 1}] * 2),
        ("ab", "ab b", *[{"toolset-changed": 1}] * 2),
        ("a ab", "ab a", {"toolset-changed": 1}, {}),
        ("ab", "ab ba", {"order-changed": 1}, {}),
        ("ac ab", "ac abd", *[{"tool-added": 1}] * 2),
        ("ac ab", "a ab", *[{"tool-removed": 1}] * 2),
        ("ab Ac", "ab Ac", {}, {}),
        ("ab Ac", "Ab ac", *[{"description-changed": 1}] * 2),
        ("ab ac", "ab Ac", *[{"description-changed": 1}] * 2),
        ("ab Ac", "ab ac", *[{"description-changed": 1}] * 2),
        ("ab", "ab abc", *[{"tool-added": 1}] * 2),
        ("ab acd", "ac abd", *[{"toolset-changed": 2}] * 2),
        ("a ab", "aa ab", *[{"duplicate-tool": 1}] * 2),
        ("a ab", "aA ab", *[{"description-changed": 1, "duplicate-tool": 1}] * 2),
    ],
)
def test_categories(before, after, ordered, unordered):
    assert [drift(locked(before, each), after) for each in (True, False)] == [ordered, unordered]


@given(lists, lists)
def test_a_surface_conforms_exactly_when_its_lists_are_the_same(before, after):
    def as_sets(text):
        return set(map(frozenset, text.split()))

    assert (drift(locked(before), after) == {}) == (before == after)
    assert (drift(locked(before, ordered=False), after) == {}) == (
        as_sets(before) == as_sets(after)
    )


@given(*[st.lists(st.sampled_from(["a", "A", "ab", "b"]), min_size=1, max_size=4)] * 2)
def test_each_agent_that_shows_a_list_counts(before, after):
    old, new = (" ".join(f"{w}:{n}" for n, w in enumerate(side)) for side in (before, after))
    assert (drift(locked(old), new) == {}) == (before == after)
    assert (drift(locked(old, ordered=False), new) == {}) == (sorted(before) == sorted(after))


@pytest.mark.parametrize(
    ("before", "after", "accepted", "merged"),
    [
        ("abc", "aBxc", "b", "aBc"),
        ("abc", "aBxc", "x", "abxc"),
        ("abc", "xc", "ax", "xbc"),
        ("abc", "cab", "c", "cab"),
        ("a ab", "ax aBx", "x", "ax abx"),
        ("ab", "Ba", "a", "ab"),
        ("ab", "bA", "a", "Ab"),
        ("a ab", "ab", "a", "ab"),
        ("ab", "ab bx", "x", "ab x"),
        ("ab:1 ab:2", "Ab:1 AB:2", "a", "Ab:1 Ab:2"),
        ("a:1 b:2", "a:1 B:2 a:3", "a", "a:1 b:2 a:3"),
        ("a:1 b:2", "a:1 B:2 a:3", "b", "a:1 B:2"),
    ],
)
def test_accepting_some_tools(before, after, accepted, merged):
    result = compare(locked(before), locked(after)).apply(set(map(DIGESTS.name, accepted)))
    assert result.digest == locked(merged).digest


def test_a_selection_that_would_settle_more_than_it_names_is_refused():
    assert compare(locked("a b"), locked("a ac")).apply({DIGESTS.name("b")}) is None


@pytest.mark.parametrize(
    ("after", "categories"), [("ab ac", {}), ("Ab ac", {}), ("ab abc", {"toolset-changed": 1})]
)
def test_definitions_that_differ_in_an_ignored_facet_are_one(after, categories):
    lock = make_surface(
        seen("ab Ac"), DIGESTS, Dimensions(), Policy(normalize={"ignore": ["description-changed"]})
    )
    assert drift(lock, after) == categories


@pytest.mark.parametrize(
    ("before", "after", "categories"),
    [
        ("a:1 :2", ":1 a:2", {"toolset-changed": 1}),
        ("a:1", ":1 a:new", {"toolset-changed": 1}),
        ("a:1 :2", ":edited a:2", {"toolset-changed": 1}),
        ("a:1 b:2", "a:2 b:1", {"toolset-changed": 2}),
        ("a:1 b:2", "a:edited b:1", {"toolset-changed": 2}),
        ("a:1 A:2", "a:2 A:1", {"description-changed": 1}),
        ("a:1 b:2", "b:2 a:1", {"toolset-changed": 2}),
        ("a:1 b:1 :2", "a:1 b:2", {"toolset-changed": 1}),
        ("b:1 c:2", "ac:2 b:1", {"tool-added": 1}),
        ("a:1 b:2 :3", "a:1 b:rewritten :3", {}),
        ("a:1 :2 :3", "a:1 :rewritten :reworded", {}),
        ("a:1 :2", "a:rewritten :reworded", {"toolset-changed": 1}),
        ("a:1", "a:rewritten :new", {"toolset-changed": 1}),
        ("a:1 :2", "a:1 :3 :4", {}),
    ],
)
def test_an_agent_is_held_to_its_own_lists(before, after, categories):
    assert agent_drift(before, after) == categories


assignments = st.lists(st.sampled_from(["", "a", "A", "ab", "b"]), min_size=3, max_size=3)


def in_parallel(lists, names="123"):
    return " ".join(sorted(map(":".join, zip(lists, names, strict=True))))


@given(assignments, assignments, st.sampled_from(["123", "x23", "1x3"]), st.booleans())
def test_parallel_agents_conform_exactly_when_each_has_its_list(before, after, names, ordered):
    drifted = agent_drift(in_parallel(before), in_parallel(after, names), ordered)
    assert (not drifted) == (before == after)


@given(assignments, assignments, st.sampled_from(["xy3", "xyz"]), st.booleans())
def test_no_change_passes_because_agents_are_not_recognized(before, after, names, ordered):
    assume(before != after)
    assert agent_drift(in_parallel(before), in_parallel(after, names), ordered)


def test_accepting_one_tool_leaves_a_moved_list_as_drift():
    new = with_agents(":1 a:2 B:3")
    result = compare(with_agents("a:1 :2 b:3"), new).apply({DIGESTS.name("b")})
    assert {finding.category for finding in compare(result, new).findings} == {"toolset-changed"}
    assert not compare(result, with_agents("a:1 :2 B:3")).findings
