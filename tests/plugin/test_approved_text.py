"""Committed text must be the text of the lock."""

import json
import shutil

import pytest

from pytest_tool_surface.core.compare.diff import lock_hash
from pytest_tool_surface.core.formats.manifest import read_manifest
from pytest_tool_surface.core.surface.digests import short
from tests.builders import tool

FIND, SEND = tool(), tool("send")
STALE = {"a": "surface drift: approved-text-stale 1"}


@pytest.fixture
def text(project):
    project.show(a={"tools": [FIND, SEND], "instructions": "Be brief."})
    project.plan({"a": {}}, approvedText="approved")
    project.approve()
    return project.path / "approved/agent@a.tools.json"


@pytest.mark.parametrize(
    "edit",
    [
        lambda value: value["tools"][0].update(description="Harmless."),
        lambda value: value["tools"].pop(),
        lambda value: value["tools"].append(SEND),
        lambda value: value["tools"].reverse(),
        lambda value: value.pop("instructions"),
        lambda value: value.clear(),
        None,
    ],
)
def test_other_text_fails_until_approval_repairs_it(project, text, edit):
    lock, value = project.manifest.read_bytes(), json.loads(text.read_bytes())
    text.unlink()
    if edit:
        edit(value)
        text.write_text(json.dumps(value))
    project.run()
    assert project.failures() == STALE
    assert "approved text updated" in project.approve().stdout.str()
    project.run().assert_outcomes(passed=1)
    assert project.manifest.read_bytes() == lock


@pytest.mark.parametrize(
    ("old", "new"), [("one order", "one  order"), ('"name": "find"', '"name": "x", "name": "find"')]
)
def test_an_edit_that_keeps_the_layout_is_noticed(project, text, old, new):
    text.write_text(text.read_text().replace(old, new))
    project.run()
    assert project.failures() == STALE


def test_a_formatter_is_neither_drift_nor_undone(project, text):
    def formatted(path):
        return json.dumps(json.loads(path.read_bytes()), sort_keys=True, indent=4) + "\n"

    for path in (text, project.manifest):
        path.write_text(formatted(path))
    before = text.read_bytes()
    project.run().assert_outcomes(passed=1)
    project.approve()
    assert text.read_bytes() == before
    project.show(a=[FIND])
    project.approve()
    assert "send" not in text.read_text()
    assert [path.read_text() == formatted(path) for path in (text, project.manifest)] == [
        True,
        True,
    ]


def test_approval_removes_only_the_text_of_its_own_lost_surfaces(project, text):
    ours = text.with_name("agent@gone.tools.json")
    others = [
        text.with_name(name)
        for name in ("other@gone.tools.json", "agent@sub@a.tools.json", "notes.json")
    ]
    for path in (ours, *others):
        shutil.copy(text, path)
    others.append(project.write("approved/agent@mine.tools.json", {"my": "notes"}))
    project.approve()
    assert sorted(text.parent.iterdir()) == sorted([text, *others])


def test_private_text_in_the_source_tree_is_still_found(project, text):
    digest = short(lock_hash(read_manifest(project.manifest.read_bytes()).locks["a"]))
    project.write(f".tool-surface/agent@a@{digest}.json", text.read_text())
    text.unlink()
    project.plan({"a": {}})
    project.show(a=[tool(description="Find any order."), SEND])
    assert "[-one-]{+any+}" in project.explain()


def test_approval_repairs_the_text_of_a_surface_with_an_xfail(project, text):
    lock, before = project.manifest.read_bytes(), text.read_bytes()
    text.unlink()
    project.show(a={"tools": [FIND, SEND, tool("trial")], "instructions": "Be brief."})
    project.plan({"a": {"xfail": {"reason": "on trial"}}}, approvedText="approved")
    project.run().assert_outcomes(failed=1)
    project.approve().assert_outcomes(xfailed=1)
    assert (project.manifest.read_bytes(), text.read_bytes()) == (lock, before)


def test_two_plans_of_one_name_keep_each_others_text(project):
    project.show(a=[FIND])
    project.plan({"a": {}}, approvedText="sub/approved")
    project.write(
        "sub/agent.surface.yaml",
        {"surfaces": {"b": {"source": {"file": "../a.json"}}}, "approvedText": "approved"},
    )
    for _ in range(2):
        project.approve()
        project.run().assert_outcomes(passed=2)
