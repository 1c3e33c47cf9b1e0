"""The verdict, the review and partial approval agree, whatever changes and whichever the lock."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.engine.selection import Selection
from pytest_tool_surface.engine.session import Session, SessionOptions
from pytest_tool_surface.review import json_report, markdown, page, terminal
from pytest_tool_surface.review.model import Review
from pytest_tool_surface.review.results import review_results
from pytest_tool_surface.review.surfaces import tool_changes

pytestmark = pytest.mark.heavy

KEYS = ["properties", "description", "title", "enum", "required", "anyOf", "default", "x", ""]
NAMES = ["a", "b", "c", "a_b", "d"]
values = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "", "a", "a b", "\u200b\n", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)
schemas = st.dictionaries(st.sampled_from(KEYS), values, max_size=3)
parameters = st.permutations("xyz").map(lambda names: {"properties": {n: {} for n in names}})
bodies = st.fixed_dictionaries(
    {},
    optional={
        "description": st.sampled_from(["One.", "Two."]),
        "inputSchema": schemas | parameters,
        "annotations": schemas,
        "title": values,
    },
)


@st.composite
def pairs_of_surfaces(draw):
    """Both draw on a few definitions, so that they have much in common."""
    shared = draw(st.lists(bodies, min_size=1, max_size=3))
    tools = st.builds(
        lambda n, body: {"name": n, **body}, st.sampled_from(NAMES), st.sampled_from(shared)
    )
    one = st.lists(tools, min_size=1, max_size=4, unique_by=lambda tool: tool["name"])
    return [draw(st.lists(one, min_size=1, max_size=3)) for _ in range(2)]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return tmp_path_factory.mktemp("plan") / "a.surface.yaml"


def check(plan, lists, options=None):
    requests = ({"model": "m", "messages": [], "tools": tools} for tools in lists)
    plan.with_name("tools.json").write_text("\n".join(map(json.dumps, requests)))
    session = Session.load(plan, options)
    return session, session.check("s", session.observe("s"))


def approve(plan, lists, names=None):
    session, result = check(plan, lists, SessionOptions(approving=Selection(tools=names)))
    decision = session.approve(result)
    session.commit()
    return decision


def start(plan, lists, readable, ordered):
    surfaces, policy = {"s": {"source": {"file": "tools.json"}}}, {"requireStableOrder": ordered}
    plan.write_text(json.dumps({"surfaces": surfaces, "policy": policy, "approvedText": readable}))
    empty = {"schemaVersion": 2, "salt": "random:" + "0" * 64, "approvedSurfaces": []}
    plan.with_suffix(".json").write_text(json.dumps(empty))
    assert approve(plan, lists).refusal is None


def findings_of(changes):
    """A rename is the removal of its first name and the addition of its last."""
    return {
        Finding(category, change.name_hashes[0 if category == "tool-removed" else -1])
        for change in changes
        for category in change.categories
    }


@settings(max_examples=settings().max_examples // 2)
@given(pair=pairs_of_surfaces(), ordered=st.booleans())
def test_the_verdict_and_the_review_name_the_same_changes(plan, pair, ordered):
    verdicts = []
    for readable in (False, True):
        start(plan, pair[0], readable, ordered)
        _, result = check(plan, pair[1])
        verdicts.append(result.verdict)
        review = Review(review_results({("a.surface.json", "s"): (result, None)}, Assessor()))
        changes = [change for change, _ in review.changes]
        assert findings_of(changes) == result.verdict.findings
        assert all(change.assessment.reasons for change in changes)
        approve(plan, pair[1])
        _, after = check(plan, pair[1])
        assert not after.verdict.findings
        between_locks = tool_changes(result.lock, after.lock, Assessor())
        assert findings_of(between_locks) == result.verdict.findings
    private, readable = (replace(v, lock_hash=None, observation_hash=None) for v in verdicts)
    assert private == readable
    text = terminal.as_text(terminal.render(review, 30), color=False)
    assert all(line.isprintable() for line in text.splitlines())
    for output in (text, page.render(review), markdown.render(review), json_report.render(review)):
        assert all(change.tool in output for change in changes if change.tool)


@given(
    pair=pairs_of_surfaces(),
    names=st.sets(st.sampled_from(NAMES), min_size=1),
    readable=st.booleans(),
    ordered=st.booleans(),
)
def test_approving_a_selection_leaves_exactly_the_rest(plan, pair, names, readable, ordered):
    start(plan, pair[0], readable, ordered)
    _, result = check(plan, pair[1])
    named = set(map(result.lock.digests.name, names))
    rest = {finding for finding in result.verdict.findings if finding.name_hash not in named}
    refusal = approve(plan, pair[1], tuple(sorted(names))).refusal or ""
    if "tool by tool" in refusal:  # Such a selection would change which list is which.
        assert len(pair[0]) + len(pair[1]) > 2
        rest = result.verdict.findings
    assert check(plan, pair[1])[1].verdict.findings == rest
