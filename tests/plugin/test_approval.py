import difflib
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings

from pytest_tool_surface.core.formats.validation import problems
from tests import strategies
from tests.builders import tool, v1_manifest

FIND, SEND = tool(annotations={"readOnlyHint": True}), tool("send")


def locked(project):
    return [
        each["surfaceId"] for each in json.loads(project.manifest.read_bytes())["approvedSurfaces"]
    ]


def refusal(project, *arguments):
    before = project.manifest.exists() and project.manifest.read_bytes()
    result = project.run(*(arguments or ["--surface-approve"]))
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert (project.manifest.exists() and project.manifest.read_bytes()) == before
    return result.stdout.str()


@pytest.mark.heavy
@settings(max_examples=12)
@given(strategies.tool_lists)
def test_approving_then_checking_passes(project, tools):
    project.lock(a=tools)
    project.run().assert_outcomes(passed=1)
    assert not list(problems(json.loads(project.manifest.read_bytes()), "manifest"))


def test_a_new_surface_is_accepted_by_tool_only_if_every_tool_is_named(project):
    project.lock(a=[FIND])
    project.show(b=[FIND, SEND])
    project.plan({"a": {}, "b": {}})
    assert "not approved" in refusal(project, "--surface-approve-tool=send")
    project.run("--surface-approve-tool=send", "--surface-approve-tool=find")
    assert locked(project) == ["a", "b"]


def test_a_surface_with_no_source_and_no_lock_is_not_approved(project):
    project.lock(a=[FIND])
    project.write("agent.surface.yaml", "surfaces: {a: {source: {file: a.json}}, b: {}}")
    assert "there is nothing to approve; give the surface a source" in refusal(project)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"normalize": {"replace": [["(", ""]]}}, "has an invalid pattern"),
        ({"toolsets": [[0], [0, 2]]}, "toolsets does not match its tools"),
    ],
)
def test_a_lock_file_that_was_edited_wrongly_is_not_overwritten(project, edit, message):
    project.lock(a=[FIND, SEND])
    document = json.loads(project.manifest.read_bytes())
    document["approvedSurfaces"][0].update(edit)
    project.write(project.manifest.name, document)
    assert message in refusal(project)


def test_an_unchanged_surface_changes_no_byte(project):
    project.lock(a=[FIND, SEND])
    saved = project.manifest.read_bytes().replace(b"\n", b"\r\n")
    project.manifest.write_bytes(saved)
    project.show(a=[dict(reversed(FIND.items())), SEND])
    assert "agent.surface.json: unchanged" in project.approve().stdout.str()
    assert project.manifest.read_bytes() == saved


def test_one_changed_tool_is_a_small_diff(project):
    tools = [tool(f"t{n}") for n in range(20)]
    project.lock(a=tools, b=tools)
    before = project.manifest.read_text().splitlines()
    project.lock(a=[tool("t0", "Other."), *tools[1:]], b=tools[1:])
    diff = [line[0] for line in difflib.ndiff(before, project.manifest.read_text().splitlines())]
    assert (diff.count("+"), diff.count("-")) == (2, 2 + 8)


def test_only_the_selected_are_approved(project):
    project.lock(a=[FIND], b=[FIND])
    project.show(a=[SEND], b=[SEND])
    assert project.rows("--surface-approve", "agent.surface.json::a")["a"]["outcome"] == "approved"
    project.run()
    assert list(project.failures()) == ["b"]


def test_xdist_in_addopts_loses_no_surface(project):
    project.write("pytest.ini", "[pytest]\naddopts = -n 4")
    project.lock(**{name: [FIND] for name in "abcdef"})
    assert locked(project) == list("abcdef")


def test_approve_only(project):
    project.lock(a=[FIND], b=[FIND])
    project.show(a=[FIND, SEND], b=[SEND])
    result = project.run("--surface-approve-only=tool-added, order-changed")
    result.assert_outcomes(passed=1, failed=1)
    assert "not approved: --surface-approve-only does not name tool-removed" in result.stdout.str()
    result = project.run("--surface-approve-only=tool-remove")
    assert "did you mean 'tool-removed'?" in result.stderr.str()


def test_an_empty_list_needs_the_plans_word(project):
    project.show(a=[])
    project.plan({"a": {}})
    assert "set allowEmpty: true" in refusal(project)
    project.plan({"a": {"allowEmpty": True}})
    project.approve().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("tools", "category"),
    [
        ([FIND, SEND], "rule-violated"),
        ([FIND, FIND], "duplicate-tool"),
        ([FIND | {"_meta": {"password": "x"}}], "secret-material"),
        ({"tools": [FIND], "nextCursor": "2"}, "source-failed"),
    ],
)
def test_a_fault_is_never_approved(project, tools, category):
    project.show(a=tools)
    project.plan({"a": {"rules": {"readOnly": True}}})
    assert f"{category} 1" in refusal(project)


def test_stale_evidence_is_not_approved(project):
    project.show(a={"tools": [FIND], "recordedAt": "2001-01-01T00:00:00Z"})
    project.plan({"a": {}}, policy={"maxObservationAgeMs": 1000})
    assert "approval cannot fix stale-observation" in refusal(project)


def test_a_subset_is_held_to_its_siblings_new_lock(project):
    project.show(a=[FIND], z=[FIND])
    project.plan({"a": {"rules": {"subsetOf": "z"}}, "z": {}})
    assert "subsetOf needs the lock of z" in refusal(
        project, "--surface-approve", "agent.surface.yaml::a"
    )
    project.approve().assert_outcomes(passed=2)
    project.show(a=[FIND, SEND])
    assert "the rule subsetOf is broken" in refusal(project)
    project.show(z=[FIND, SEND])
    project.approve().assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("surface", "top", "failure"),
    [
        ({}, {}, "policy-changed"),
        ({"rules": {"deny": ["y", "x"]}, "allowExamples": ["find"]}, {}, "policy-changed"),
        (
            {"rules": {"deny": ["y", "x"]}},
            {"policy": {"requireStableOrder": False}},
            "policy-changed",
        ),
        (
            {"rules": {"deny": ["y", "x"], "readOnly": False}, "agentScope": "b"},
            {},
            "scope-mismatch",
        ),
    ],
)
def test_a_plan_that_differs_needs_approval(project, surface, top, failure):
    project.show(a=[FIND])
    project.plan({"a": {"rules": {"deny": ["x", "y"]}}})
    project.approve()
    project.plan({"a": surface}, **top)
    project.run()
    assert project.failures() == {"a": f"surface drift: {failure} 1"}
    project.approve()
    project.run().assert_outcomes(passed=1)


def test_removing_a_rule_does_not_lift_it_until_approved(project):
    project.show(a=[FIND])
    project.plan({"a": {"rules": {"readOnly": True}}})
    project.approve()
    project.show(a=[FIND, SEND])
    project.plan({"a": {}})
    project.run()
    assert project.failures()["a"].endswith("tool-added 1, policy-changed 1, rule-violated 1")
    project.approve().assert_outcomes(passed=1)


def test_a_surface_that_the_plan_no_longer_names_is_dropped(project):
    project.show(a=[FIND], b=[tool("other")])
    project.plan({"a": {}, "b": {}}, approvedText=True)
    project.approve()
    project.plan({"a": {}}, approvedText=True)
    project.run()
    assert project.failures() == {"b": "surface drift: missing-surface 1"}
    assert "; dropped b" in project.approve().stdout.str()
    assert locked(project) == ["a"]
    assert "other" not in project.manifest.read_text()


def test_one_that_was_merely_not_observed_is_dropped_only_by_name(project):
    project.write("agent.surface.json", v1_manifest({"a": [SEND], "b": [SEND]}, {"a": [SEND]}))
    assert "--surface-approve-only=missing-surface" in refusal(project)
    project.run("--surface-approve-only=missing-surface").assert_outcomes(passed=2)
    assert locked(project) == ["a"]


def test_version_1_stays_so_while_that_covers_its_tools(project):
    observed = {"a": [tool("new"), SEND], "b": [SEND]}
    project.write("agent.surface.json", v1_manifest({"a": [SEND]}, observed))
    project.approve().assert_outcomes(passed=2)
    assert json.loads(project.manifest.read_bytes()) == v1_manifest(observed)


def test_moving_to_version_2_keeps_the_locks_that_were_not_approved(project):
    manifest = v1_manifest(
        {"a": [FIND], "b": [SEND], "c": [SEND]}, {"a": [FIND], "b": [tool()], "c": [SEND]}
    )
    project.write("agent.surface.json", manifest)
    assert "now version 2" in project.approve("-k", "not b").stdout.str()
    entries = json.loads(project.manifest.read_bytes())["approvedSurfaces"]
    assert [each.get("lockVersion") for each in entries] == [None, 1, None]
    assert entries[1]["tools"] == manifest["approvedSurfaces"][1]["tools"]
    project.run()
    assert project.failures() == {
        "b": "surface drift: tool-added 1, tool-removed 1, stale-observation 1"
    }
    project.approve()
    project.run().assert_outcomes(passed=3)
    assert b"lockVersion" not in project.manifest.read_bytes()


def test_moving_to_version_2_does_not_launder_bad_evidence(project):
    manifest = v1_manifest({"a": [FIND], "b": [SEND]})
    manifest["observations"][1]["deploymentRevision"] = "r0"
    project.write("agent.surface.json", manifest)
    assert "bad evidence of b" in refusal(project)


def test_moving_to_version_2_keeps_an_age_limit_that_the_clock_was_judging(project):
    project.write("agent.surface.json", v1_manifest({"a": [FIND], "b": [SEND]}))
    assert "cannot fix stale-observation" in refusal(project, "--surface-approve", "--surface-now")
    project.show(a=[FIND])
    project.plan({"a": {}})
    project.approve("agent.surface.json::a").assert_outcomes(passed=1)
    project.run("--surface-now")
    assert project.failures() == {"b": "surface drift: stale-observation 1"}


def test_a_plans_age_limit_holds_over_a_version_1_lock(project):
    project.write("agent.surface.json", v1_manifest({"a": [SEND]}))
    project.show(a=[SEND])
    project.plan({"a": {}})
    assert "unchanged" in project.run("--surface-approve-only=tool-added").stdout.str()
    project.plan({"a": {}}, policy={"maxObservationAgeMs": 60_000})
    project.run()
    assert project.failures() == {"a": "surface drift: stale-observation 1"}


def test_a_source_replaces_the_stored_observation(project):
    project.write("agent.surface.json", v1_manifest({"a": [SEND]}))
    project.plan({"a": {}})
    project.run()
    assert project.failures() == {"a": "surface fault: source-failed 1"}
    project.show(a=[SEND])
    project.run().assert_outcomes(passed=1)
    project.approve()
    assert b"send" not in project.manifest.read_bytes()
    project.run().assert_outcomes(passed=1)


def test_a_manifest_that_changed_meanwhile_is_kept(project):
    project.lock(a=[FIND])
    project.show(a=[SEND])
    project.write(
        "conftest.py",
        "def pytest_runtest_call():\n    with open('agent.surface.json', 'a') as file: "
        "file.write(' ')",
    )
    before = project.manifest.read_bytes()
    row = project.rows("--surface-approve")["a"]
    assert (row["outcome"], row["error"]) == ("error", "MANIFEST_CHANGED")
    assert project.manifest.read_bytes() == before + b" "
    assert project.approve().ret == pytest.ExitCode.TESTS_FAILED


def test_an_interrupted_run_writes_nothing(project):
    project.show(a=[FIND])
    project.plan({"a": {}})
    project.write(
        "conftest.py", "import pytest\ndef pytest_runtest_logfinish(): pytest.exit('stop')"
    )
    assert "is as it was: the run was interrupted" in project.approve().stdout.str()
    assert not project.manifest.exists()


def test_the_kept_text_is_private_and_outside_the_project(project, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    project.lock(a=[FIND])
    holders = [
        path
        for path in project.path.rglob("*")
        if path.is_file() and b"Find one" in path.read_bytes()
    ]
    assert [path.name for path in holders] == ["a.json"]
    if sys.platform != "win32":
        (text,) = tmp_path.rglob("*.json")
        assert "Find one" in text.read_text() and not text.stat().st_mode & 0o077


@pytest.mark.heavy
def test_a_secret_scanner_finds_nothing_in_a_lock(project):
    project.show(a={"tools": [FIND, SEND], "instructions": "Be brief."})
    project.plan({"a": {"allowExamples": ["find"], "rules": {"deny": ["x*"]}}})
    project.approve().assert_outcomes(passed=1)
    project.write("control.json", project.manifest.read_text().replace("hmac-sha256:", ""))
    scan = [
        sys.executable,
        "-m",
        "detect_secrets",
        "-c1",
        "scan",
        "-n",
        "agent.surface.json",
        "control.json",
    ]
    assert list(json.loads(subprocess.check_output(scan))["results"]) == ["control.json"]
