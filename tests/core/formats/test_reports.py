"""The rows and verdicts of version 2 reports. Version 1's are in test_conformance.py."""

import json

import pytest

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.formats import reports
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.surface.model import LockFile
from tests.builders import DIGESTS


def entry(outcomes=("conformant",), name="m", unchecked=(), error=None):
    rows = [{"surfaceId": f"s{n}", "outcome": outcome} for n, outcome in enumerate(outcomes)]
    ids = [*unchecked, *(row["surfaceId"] for row in rows)]
    return reports.manifest_entry(name, ids, rows[::-1], error)


def test_a_row_holds_the_whole_verdict():
    findings = {"policy-changed": {None}, "tool-added": {"y", "x"}, "secret-material": {None, "x"}}
    findings = frozenset(
        Finding(category, name) for category, names in findings.items() for name in names
    )
    verdict = Verdict("s", findings, ("a note",), "lock", "seen", "terms", "rev", 1, 3, 0, 1500)
    assert reports.surface_row(verdict) == {
        "surfaceId": "s",
        "outcome": "fault",
        "categories": {"tool-added": 2, "policy-changed": 1, "secret-material": 2},
        "nameHashes": {"tool-added": ["x", "y"], "secret-material": ["x"]},
        "expectedToolCount": 1,
        "observedToolCount": 3,
        "lockHash": "lock",
        "observationHash": "seen",
        "policyHash": "terms",
        "revisionHash": "rev",
        "recordedAt": "1970-01-01T00:00:00.000Z",
        "evaluationTime": "1970-01-01T00:00:01.500Z",
    }


def test_a_proofs_bytes_do_not_depend_on_the_order_of_its_surfaces():
    verdicts = [Verdict("b"), Verdict("a")]
    one, other = (reports.proof(LockFile(DIGESTS), each) for each in (verdicts, verdicts[::-1]))
    assert reports.artifact_bytes(one) == reports.artifact_bytes(other)
    assert json.loads(reports.artifact_bytes(one)) == one and one["verdict"] == "conformant"


@pytest.mark.parametrize(
    ("listed", "verdict"),
    [
        ({}, "conformant"),
        ({"outcomes": ["conformant", "approved"]}, "approved"),
        ({"outcomes": ["conformant", "skipped"]}, "incomplete"),
        ({"outcomes": ["error"]}, "incomplete"),
        ({"outcomes": ["unfinished"]}, "incomplete"),
        ({"unchecked": ["x"]}, "incomplete"),
        ({"error": "INVALID_PLAN"}, "incomplete"),
        ({"outcomes": ["drift"], "unchecked": ["x"]}, "drift"),
        ({"outcomes": ["fault", "skipped"]}, "drift"),
    ],
)
def test_a_run_conforms_only_if_everything_listed_was_checked(listed, verdict):
    one = entry(**listed)
    report = reports.session([entry(name="other"), one], "1")
    assert one["verdict"] == report["verdict"] == verdict
    assert not list(problems(report, "report"))


def test_an_entry_says_what_was_left_out_and_why():
    listed = entry(["drift", "conformant"], unchecked=["y", "x"], error="INVALID_PLAN")
    assert (listed["unchecked"], listed["error"]) == (["x", "y"], "INVALID_PLAN")
    assert [row["surfaceId"] for row in listed["surfaces"]] == ["s0", "s1"]
    assert "error" not in entry()


def test_a_runs_bytes_do_not_depend_on_the_order_of_its_manifests():
    entries = [entry(["drift"], name="b"), entry(name="b"), entry(name="a", error="X")]
    one, other = (reports.session(each, "1") for each in (entries, entries[::-1]))
    assert reports.artifact_bytes(one) == reports.artifact_bytes(other)
    assert [each["manifest"] for each in one["manifests"]] == ["a", "b", "b"]
