"""A version 2 lock whose text is in an `approvedText` folder, and its move into the lock file."""

import json
import shutil

import pytest

from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.surface.digests import short
from tests.builders import tool
from tests.review.support import sort_keys

FIND, SEND = tool(), tool("send")
SHOWN = {"tools": [FIND, SEND], "instructions": "Be brief."}
STALE = {"a": "surface drift: approved-text-stale 1"}


@pytest.fixture
def text(project):
    project.lock_with_folder(a=SHOWN)
    return project.path / "approved/agent@a.tools.json"


def forms(project):
    """For each surface, the version of its digests, or None if the lock file has its text."""
    document = json.loads(project.manifest.read_bytes())
    assert document["schemaVersion"] == 3
    return {entry["surfaceId"]: entry.get("lockVersion") for entry in document["approvedSurfaces"]}


def test_it_passes_untouched_and_the_next_approval_moves_it(project, text):
    before = project.manifest.read_bytes(), text.read_bytes()
    rows = project.rows()
    assert rows["a"]["outcome"] == "conformant"
    assert (project.manifest.read_bytes(), text.read_bytes()) == before
    output = project.approve().stdout.str()
    assert "now version 3, which holds the approved text; removed 1 file from" in output
    assert forms(project) == {"a": None} and not text.parent.exists()
    hashes = dict.fromkeys(("lockHash", "observationHash"))  # A readable lock has its own.
    assert project.rows()["a"] | hashes == rows["a"] | hashes
    assert "agent.surface.json: unchanged" in project.approve().stdout.str()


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
def test_other_text_fails_and_is_neither_taken_in_nor_removed(project, text, edit):
    value = json.loads(text.read_bytes())
    text.unlink()
    if edit:
        edit(value)
        text.write_text(json.dumps(value))
    project.run()
    assert project.failures() == STALE
    project.approve().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert "Harmless" not in project.manifest.read_text() and text.exists() == bool(edit)


def test_approval_removes_only_the_files_that_it_took_in(project):
    project.lock_with_folder(a=[FIND], gone=[SEND])
    folder = project.path / "approved"
    others = ["agent@a.before-upgrade.tools.json", "agent@sub@a.tools.json", "other@a.tools.json"]
    for name in others:
        shutil.copy(folder / "agent@a.tools.json", folder / name)
    project.plan({"a": {}}, approvedText="approved")
    assert "dropped gone" in project.approve().stdout.str()
    assert sorted(path.name for path in folder.iterdir()) == others


def test_a_surface_that_was_not_run_moves_too(project):
    project.lock_with_folder(a=[FIND], b=[SEND])
    project.approve("agent.surface.json::a")
    assert forms(project) == {"a": None, "b": None}
    project.run().assert_outcomes(passed=2)


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), sort_keys])
def test_a_surface_whose_text_is_not_known_keeps_its_digests(project, monkeypatch, tmp_path, spoil):
    project.lock_with_folder(a=[FIND], b=[SEND])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))  # As on a colleague's machine.
    spoil(project.path / "approved/agent@b.tools.json")  # Sorting loses the order of parameters.
    assert "kept the digests of b," in project.approve("agent.surface.json::a").stdout.str()
    assert forms(project) == {"a": None, "b": 2}
    project.run().assert_outcomes(passed=2)
    project.show(b=[tool("send", "Other.")])
    project.run()
    assert project.failures() == {"b": "surface drift: description-changed 1"}
    project.show(b=[SEND])
    project.approve()
    assert forms(project) == {"a": None, "b": None} and not list(project.path.glob("approved/*"))


def test_the_text_of_a_surface_with_an_xfail_moves_without_its_drift(project, text):
    text.unlink()
    project.show(a={**SHOWN, "tools": [FIND, SEND, tool("trial")]})
    project.plan({"a": {"xfail": {"reason": "on trial"}}}, approvedText="approved")
    project.run().assert_outcomes(failed=1)
    project.approve().assert_outcomes(xfailed=1)
    project.run().assert_outcomes(xfailed=1)
    assert forms(project) == {"a": None} and "trial" not in project.manifest.read_text()


def test_private_text_in_the_source_tree_is_still_found(project, text, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    digest = short(read_lock_file(project.manifest.read_bytes()).locks["a"].digest)
    project.write(f".tool-surface/agent@a@{digest}.json", text.read_text())
    text.unlink()
    project.plan({"a": {}})
    project.show(a=[tool(description="Find any order."), SEND])
    assert "[-one-]{+any+}" in project.explain()


def test_a_shared_folder_names_each_file_after_its_plan(project, text):
    for name in ("agent.surface.json", "a.json"):
        project.write(f"sub/{name}", (project.path / name).read_text())
    plan = {"surfaces": {"a": {"source": {"file": "a.json"}}}, "approvedText": "../approved"}
    project.write("sub/agent.surface.yaml", plan)
    project.run().assert_outcomes(passed=1, failed=1)
    shutil.copy(text, text.with_name("sub@agent@a.tools.json"))
    project.run().assert_outcomes(passed=2)
    project.approve("sub")
    assert list(text.parent.iterdir()) == [text]


def test_new_plans_that_name_one_folder_do_not_share_their_text(project):
    project.show(a=[FIND], other=[SEND])
    project.plan({"a": {}}, approvedText="sub/approved")
    plan = {"surfaces": {"a": {"source": {"file": "../other.json"}}}, "approvedText": "approved"}
    project.write("sub/agent.surface.yaml", plan)
    project.approve()
    project.run().assert_outcomes(passed=2)
