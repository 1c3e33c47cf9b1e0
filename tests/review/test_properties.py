"""Whatever drifts, every tool that the verdict names is shown, in every format."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tool_surface.core.changes.locks import compare_sides
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.engine.changes import ChangeFinder
from pytest_tool_surface.engine.selection import Selection
from pytest_tool_surface.engine.session import Session, SessionOptions
from pytest_tool_surface.review import json_report, markdown, page, terminal
from pytest_tool_surface.review.model import Review
from pytest_tool_surface.review.results import Checked, review_results

KEYS = ["properties", "description", "title", "enum", "required", "anyOf", "default", "x", ""]
values = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "", "a", "a b", "\u200b\n", "\ud800"]),
    lambda each: (
        st.lists(each, max_size=3) | st.dictionaries(st.sampled_from(KEYS), each, max_size=3)
    ),
    max_leaves=5,
)
schemas = st.dictionaries(st.sampled_from(KEYS), values, max_size=3)
tools = st.fixed_dictionaries(
    {"name": st.sampled_from(["a", "b", "c", "a_b"])},
    optional={
        "description": st.sampled_from(["One.", "Two."]),
        "inputSchema": schemas,
        "annotations": schemas,
        "title": values,
    },
)
lists = st.lists(
    st.lists(tools, min_size=1, max_size=3, unique_by=lambda each: each["name"]),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "a.surface.yaml"
    path.write_text("surfaces: {s: {source: {file: tools.json}}}\napprovedText: text")
    return path


def check(plan, shown, options=None):
    requests = ({"model": "m", "messages": [], "tools": each} for each in shown)
    plan.with_name("tools.json").write_text("\n".join(map(json.dumps, requests)))
    session = Session.load(plan, options)
    return session, session.check("s", session.observe("s"))


@settings(max_examples=settings().max_examples // 2)
@given(old=lists, new=lists, keep=st.integers(0, 2), has_text=st.booleans())
def test_every_finding_is_shown(plan, old, new, keep, has_text):
    plan.with_suffix(".json").unlink(missing_ok=True)
    session, result = check(plan, old, SessionOptions(approving=Selection()))
    session.approve(result)
    session.commit()
    for path in [] if has_text else plan.parent.glob("text/*"):
        path.unlink()
    _, result = check(plan, [*new, *old[:keep]])
    finder = ChangeFinder()
    review = Review(review_results([Checked("a.surface.json", result)], finder))
    changes = [change for change, _ in review.changes]
    if result.lock:
        named = set(result.verdict.name_hashes(*categories.ABOUT_TOOLS))
        assert {each for change in changes for each in change.name_hashes} == named
    drift = finder.find(result)
    if drift.old and drift.new:  # Comparing the two as locks finds the same tools.
        as_locks = compare_sides(
            drift.old, drift.new.rehashed(drift.old.lock.digests), finder.assessor
        )
        assert {each.tool for each in as_locks} == {each.tool for each in changes}
    assert all(change.assessment.reasons for change in changes)
    text = terminal.as_text(terminal.render(review, 30), color=False)
    assert all(line.isprintable() for line in text.splitlines())
    for output in (text, page.render(review), markdown.render(review), json_report.render(review)):
        assert all(change.tool in output for change in changes if change.tool)
