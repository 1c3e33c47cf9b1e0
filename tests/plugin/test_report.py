"""The run's one report."""

import hashlib
import json
import shutil

import pytest

from pytest_tool_surface.core.formats.validation import problems
from tests.builders import tool, v1_manifest

FIND = tool()
IN_ORDER = ("-p", "no:randomly")


@pytest.fixture
def mixed(project):
    project.lock(a=[FIND], b=[FIND], c=[FIND])
    project.take_report()
    project.show(b=[tool("new")])
    return project


def test_it_is_named_by_its_hash_and_ignored_by_git(mixed):
    mixed.run()
    (path,) = mixed.path.glob("tool-surface-reports/*.json")
    assert path.name == f"tool-surface-session-{hashlib.sha256(path.read_bytes()).hexdigest()}.json"
    assert path.with_name(".gitignore").read_text() == "*\n"
    assert not list(problems(json.loads(path.read_bytes()), "report"))


@pytest.mark.heavy
def test_the_same_inputs_give_the_same_bytes(mixed, tmp_path):
    mixed.write("sub/agent.surface.json", v1_manifest({"a": [FIND]}))
    mixed.run()
    serial = mixed.take_report()
    names = [each["manifest"] for each in json.loads(serial)["manifests"]]
    assert names == ["agent.surface.json", "sub/agent.surface.json"]
    copy = shutil.copytree(mixed.path, tmp_path / "elsewhere")
    here = f"--surface-artifact-dir={mixed.path / 'tool-surface-reports'}"
    outside = (
        copy / "sub/agent.surface.json",
        copy / "agent.surface.json",
        f"--rootdir={mixed.path}",
    )
    for arguments in (("-n2",), ("--reruns=2",), (copy, here), (*outside, here)):
        mixed.run(*arguments)
        assert mixed.take_report() == serial, arguments


@pytest.mark.parametrize(
    ("arguments", "verdict", "unchecked"),
    [
        (["-k", "not b"], "incomplete", ["b"]),
        (["agent.surface.json::c"], "incomplete", ["a", "b"]),
        (["-x"], "drift", ["c"]),
        (["--lf"], "drift", ["a", "c"]),
    ],
)
def test_a_partial_run_says_what_it_left_out(mixed, arguments, verdict, unchecked):
    mixed.rows()
    result = mixed.run(*IN_ORDER, *arguments)
    report = json.loads(mixed.take_report())
    assert (report["verdict"], report["manifests"][0]["unchecked"]) == (verdict, unchecked)
    assert f"{len(unchecked)} not checked" in result.stdout.str()


@pytest.mark.parametrize(
    ("first", "categories"),
    [(None, {"unstable-observation": 1}), ("broken", {"unstable-observation": 1}), ("absent", {})],
)
def test_a_rerun_erases_nothing_but_a_failed_source(mixed, first, categories):
    mixed.write(
        "conftest.py",
        "import shutil\ndef pytest_runtest_teardown(): shutil.copy('a.json', 'b.json')",
    )
    if first == "broken":
        mixed.write("b.json", "[")
    if first == "absent":
        (mixed.path / "b.json").unlink()
    assert mixed.rows("--reruns=1", "agent.surface.json::b")["b"]["categories"] == categories
    values = [each.get("value") for each in mixed.cases()["b"].iter("property")]
    assert ("fault" if categories else "conformant") in values and "drift" not in values


@pytest.mark.heavy
def test_a_crashed_worker_leaves_its_surface_unfinished(mixed):
    crash = "import os\ndef pytest_runtest_call(item):\n    if item.name == 'b': os._exit(1)"
    mixed.write("conftest.py", crash)
    outcomes = {name: row["outcome"] for name, row in mixed.rows("-n1").items()}
    assert outcomes == {"a": "conformant", "b": "unfinished", "c": "conformant"}


def test_it_binds_lock_observation_policy_revision_and_time(project):
    def row(tools, **changes):
        manifest = v1_manifest({"a": tools}) | changes
        manifest["observations"][0]["deploymentRevision"] = manifest["deployment"]["revision"]
        project.write("agent.surface.json", manifest)
        return project.rows()["a"]

    first = row([FIND])
    for other, keys in (
        (row([tool("other")]), {"lockHash", "observationHash"}),
        (
            row([FIND], policy={"maxObservationAgeMs": 1000, "requireStableOrder": True}),
            {"policyHash"},
        ),
        (row([FIND], deployment={"revision": "r2"}), {"revisionHash"}),
        (row([FIND], evaluationTime="2026-03-01T12:00:01Z"), {"evaluationTime"}),
    ):
        assert {key for key in first if first[key] != other[key]} == keys


def test_collecting_writes_none(mixed):
    assert mixed.run("--collect-only", "--surface-require").ret == pytest.ExitCode.OK
    assert not list(mixed.path.glob("tool-surface-reports/*.json"))


def test_one_that_cannot_be_written_fails_the_run(mixed):
    result = mixed.run("-k", "not b", "-o", "surface_artifact_dir=a.json/reports")
    result.assert_outcomes(passed=2, deselected=1)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["ERROR: no report: the report could not be written (*"])
