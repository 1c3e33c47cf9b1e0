"""Locking each distinct list of a surface."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tool_surface.core.compare.judge import judge
from pytest_tool_surface.core.compare.verdict import CheckOptions
from pytest_tool_surface.core.formats.manifest import read_manifest
from pytest_tool_surface.core.formats.manifest_writer import v2_document
from pytest_tool_surface.core.locking import make_lock, merge_locks
from pytest_tool_surface.core.plan import Manifest, Policy, SurfacePlan
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from pytest_tool_surface.core.surface.union import Toolsets
from tests.builders import DIGESTS, tool

lists = st.lists(
    st.lists(st.sampled_from("abcAB"), min_size=1, unique_by=str.lower).map("".join),
    min_size=1,
    max_size=3,
    unique=True,
).map(" ".join)


def seen(text):
    """Each word is a list. A capital is another definition of the same name."""
    toolsets = Toolsets()
    for word in text.split():
        toolsets.add(tool(letter.lower(), f"Tool {letter}.") for letter in word)
    tools, indexes = toolsets.fields()
    return Observation(tools, toolsets=indexes)


def locked(text, ordered=True):
    return make_lock(seen(text), Dimensions(), Policy({"requireStableOrder": ordered}), DIGESTS)


def drift(lock, text):
    manifest = read_manifest(json.dumps(v2_document(Manifest(DIGESTS), DIGESTS, {"s": lock}, [])))
    return judge(manifest, "s", SurfacePlan(), [seen(text)], CheckOptions(0)).verdict.categories


@pytest.mark.parametrize(
    ("before", "after", "ordered", "unordered"),
    [
        ("a ab", "a ab a", {}, {}),
        ("a ab", "ab ab", *[{"toolset-changed": 1}] * 2),
        ("ab", "ab b", *[{"toolset-changed": 1}] * 2),
        ("a ab", "ab a", {"toolset-changed": 1}, {}),
        ("ab", "ab ba", {"order-changed": 1}, {}),
        ("ac ab", "ac abd", *[{"tool-added": 1}] * 2),
        ("ac ab", "a ab", *[{"tool-removed": 1}] * 2),
        ("ab Ac", "ab Ac", {}, {}),
        ("ab Ac", "Ab ac", *[{"toolset-changed": 1}] * 2),
        ("ab ac", "ab Ac", *[{"description-changed": 1}] * 2),
        ("ab Ac", "ab ac", *[{"toolset-changed": 1}] * 2),
        ("a ab", "aa ab", *[{"duplicate-tool": 1}] * 2),
        ("a ab", "aA ab", *[{"description-changed": 1, "duplicate-tool": 1}] * 2),
    ],
)  # fmt: skip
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


@pytest.mark.parametrize(
    ("before", "after", "accepted", "merged"),
    [
        ("abc", "aBxc", "b", "aBc"),
        ("abc", "aBxc", "x", "abxc"),
        ("abc", "xc", "ax", "xbc"),
        ("abc", "cab", "c", "cab"),
        ("a ab", "ax aBx", "x", "ax abx"),
    ],
)
def test_accepting_some_tools(before, after, accepted, merged):
    assert merge_locks(locked(before), locked(after), set(map(DIGESTS.name, accepted))) == locked(
        merged
    )


def test_lists_that_cannot_be_paired_are_not_merged():
    assert merge_locks(locked("a ab"), locked("ab"), {DIGESTS.name("b")}) is None


def test_a_tool_is_accepted_into_its_own_list_wherever_that_stands():
    assert merge_locks(locked("a ab"), locked("abxy a"), {DIGESTS.name("x")}) == locked("a abx")


@pytest.mark.parametrize(
    ("after", "categories"), [("ab ac", {}), ("Ab ac", {}), ("ab abc", {"toolset-changed": 1})]
)
def test_definitions_that_differ_in_an_ignored_facet_are_one(after, categories):
    lock = make_lock(
        seen("ab Ac"), Dimensions(), Policy(normalize={"ignore": ["description-changed"]}), DIGESTS
    )
    assert drift(lock, after) == categories
