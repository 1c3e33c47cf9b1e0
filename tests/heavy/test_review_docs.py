"""The commands in docs/guides/review.md and docs/guides/ci.md."""

import json
import shutil

import pytest
import yaml

from tests.pages import ROOT, fenced, follow, shell


@pytest.fixture
def reviewed(tmp_path):
    """The guide's repository, on its branch."""
    setup = "git init -b main && git config user.name Test && git config user.email t@example.com"
    assert shell(setup, tmp_path)[0] == 0
    assert follow("docs/guides/review.md", tmp_path, "tools.yaml") == [0, 0, 1, 0, 0, 0]
    return tmp_path


def test_the_guide_and_the_review_jobs(reviewed):
    (shown,) = fenced("docs/guides/review.md", "json")
    printed = json.loads(shell("tool-surface diff main --format json", reviewed)[1])
    assert printed["changes"] == [json.loads(shown)]
    _, _, github, _, _, gitlab, _ = map(yaml.safe_load, fenced("docs/guides/ci.md", "yaml"))
    variables = "export GITHUB_STEP_SUMMARY=summary.md CI_MERGE_REQUEST_DIFF_BASE_SHA=main"
    for command in (github["jobs"]["review"]["steps"][-1]["run"], *gitlab["review"]["script"]):
        assert shell(f"{variables}; {command}", reviewed)[0] == 0
    for name in ("summary.md", *gitlab["review"]["artifacts"]["paths"]):
        assert "is now rejected" in (reviewed / name).read_text("utf-8")


def test_the_checking_jobs_and_the_recording(tmp_path):
    left_out = shutil.ignore_patterns(".*", "tool-surface-reports")
    example = shutil.copytree(ROOT / "example_project", tmp_path / "example", ignore=left_out)
    assert follow("docs/guides/ci.md", example) == [0, 0, 0]
    github, *_, attesting, gitlab, _ = map(yaml.safe_load, fenced("docs/guides/ci.md", "yaml"))
    *_, run, upload = github["jobs"]["surfaces"]["steps"]
    job = gitlab["surfaces"]
    assert [run["run"]] == job["script"] and shell(run["run"], example)[0] == 0
    kept = [
        *upload["with"]["path"].split(),
        *job["artifacts"]["paths"],
        job["artifacts"]["reports"]["junit"],
        attesting["jobs"]["attest"]["steps"][-2]["with"]["subject-path"],
    ]
    assert all(list(example.glob(pattern.rstrip("/"))) for pattern in kept)
