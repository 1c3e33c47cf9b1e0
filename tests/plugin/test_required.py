"""Runs that would be green without having checked anything."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from pytest_tool_surface.core.formats.validation import problems
from tests.builders import heavy, tool, v1_manifest

FIND, SEND = tool(), tool("send")
MARK_SLOW = """
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name != "good":
            item.add_marker("slow")
"""


@pytest.fixture
def repository(project):
    """One lock inside testpaths, and the plan and lock of another outside."""
    project.lock(a=[FIND])
    project.take_report()
    project.write("tests/other.surface.json", v1_manifest({"b": [FIND]}))
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\n")
    subprocess.run("git init -q . && git add -A", shell=True, check=True)
    return project


@pytest.mark.parametrize("arguments", [(), heavy(("-n1",)), ("-o", "addopts=-m 'not slow' tests")])
def test_a_tracked_lock_that_is_not_collected_fails(repository, arguments):
    result = repository.run("--surface-require", *arguments)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert result.stdout.str().count("was not collected by pytest") == 1
    assert json.loads(repository.take_report())["verdict"] == "incomplete"


@pytest.mark.parametrize(
    "arguments",
    [
        ("tests",),
        (".",),
        ("-k", "b"),
        ("--ignore-glob=*agent.surface.*",),
        ("--ignore=agent.surface.json",),
    ],
)
def test_a_selection_or_an_explicit_ignore_is_respected(repository, arguments):
    assert repository.run("--surface-require", *arguments).ret == pytest.ExitCode.OK


@pytest.mark.parametrize(
    ("name", "content", "passes"),
    [
        ("notes.txt", "", False),
        ("pytest.ini", "[pytest]\nnorecursedirs = .* build", False),
        ("pytest.ini", "[pytest]\nnorecursedirs = .* .hidden", True),
        ("conftest.py", "collect_ignore = ['.hidden']", True),
    ],
)
def test_a_folder_that_pytest_skips_unasked_is_not_ignored(repository, name, content, passes):
    repository.write(".hidden/x.surface.json", v1_manifest({"c": [FIND]}))
    subprocess.run(["git", "add", ".hidden"], check=True)
    repository.write(name, content)
    assert (repository.run("--surface-require", ".").ret == pytest.ExitCode.OK) is passes


def test_an_uncollected_lock_fails_even_if_named_like_an_editors_marker(repository):
    repository.write("other/.#x.surface.json", v1_manifest({"c": [FIND]}, {"c": [SEND]}))
    subprocess.run(["git", "add", "other"], check=True)
    result = repository.run("--surface-require", "--ignore-glob=*agent.surface.*")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*.#x.surface.json was not collected by pytest*"])


@pytest.fixture
def drifted(project):
    """The surface `good` conforms, and `bad` and the other lock file's `worse` do not."""
    project.lock(good=[FIND], bad=[FIND])
    project.take_report()
    project.show(bad=[SEND])
    project.write("data/old.surface.json", v1_manifest({"worse": [FIND]}, {"worse": [SEND]}))
    project.write("conftest.py", MARK_SLOW)
    project.write("pytest.ini", "[pytest]\nmarkers = slow")
    return project


@pytest.mark.parametrize(
    ("addopts", "typed"),
    [
        ("-k good", ()),
        heavy("-k good", ("-n1",)),
        ("-m 'not slow'", ()),
        ("-m 'not slow'", ("-k", "surface")),
        ("--deselect agent.surface.json::bad", ("--deselect", "data")),
        ("--ignore-glob=*old.surface.*", ("--deselect", "agent.surface.json::bad")),
        ("--ignore=data/old.surface.json", ("-k", "good")),
    ],
)
@pytest.mark.parametrize("place", ["ini", "variable"])
def test_a_selection_in_addopts_fails(drifted, monkeypatch, addopts, typed, place):
    if place == "ini":
        drifted.write("pytest.ini", f"[pytest]\nmarkers = slow\naddopts = {addopts}")
    else:
        monkeypatch.setenv("PYTEST_ADDOPTS", addopts)
    result = drifted.run("--surface-require", *typed)
    assert result.ret == pytest.ExitCode.TESTS_FAILED and not drifted.failures()
    result.stdout.fnmatch_lines(["ERROR: *.surface.json*addopts*"])
    assert json.loads(drifted.take_report())["verdict"] == "incomplete"


@pytest.mark.parametrize(
    "arguments",
    [
        ("-qk", "good"),
        heavy(("-m", "not slow", "-n1")),
        ("-k", "good", "-o", "addopts=-k bad -m tool_surface"),
        ("--deselect=agent.surface.json::bad", "-o", "addopts=--ignore=data"),
    ],
)
def test_what_is_left_out_on_purpose_is_named(drifted, arguments):
    result = drifted.run("--surface-require", *arguments)
    assert result.ret == pytest.ExitCode.OK
    result.stdout.fnmatch_lines(
        ["left out: agent.surface.json::bad", "left out: data?old.surface.json"]
    )
    report = json.loads(drifted.take_report())
    assert not list(problems(report, "report"))
    assert report["leftOut"] == [
        {"manifest": "agent.surface.json", "surfaceIds": ["bad"]},
        {"manifest": "data/old.surface.json"},
    ]


@pytest.mark.parametrize("option", ["--collect-only", "--setup-only", "--setup-plan"])
def test_a_dry_run_must_be_typed(drifted, option):
    assert drifted.run("--surface-require", option).ret == pytest.ExitCode.OK
    result = drifted.run("--surface-require", "-o", f"addopts={option}")
    assert result.ret == pytest.ExitCode.TESTS_FAILED


def test_a_run_that_leaves_nothing_out_has_the_report_of_a_plain_run(drifted):
    drifted.run()
    plain = drifted.take_report()
    drifted.run("--surface-require", "-o", "addopts=-m tool_surface")
    assert drifted.take_report() == plain


def test_outside_git_every_surface_file_counts(project):
    project.lock(a=[FIND])
    project.write(".venv/pyvenv.cfg", "")
    project.write(".venv/lib/x.surface.json", "")
    assert project.run("--surface-require").ret == pytest.ExitCode.OK
    project.write("build/x.surface.json", "")
    assert project.run("--surface-require").ret == pytest.ExitCode.TESTS_FAILED


def test_a_skipped_surface_fails(repository):
    repository.write(
        "conftest.py",
        "import pytest\ndef pytest_itemcollected(item):\n"
        "    if item.name == 'a': item.add_marker('skip')",
    )
    result = repository.run("--surface-require", ".")
    assert (
        result.ret == pytest.ExitCode.TESTS_FAILED
        and "1 of the surfaces were skipped" in result.stdout.str()
    )


def test_the_gate_names_every_file_and_still_respects_an_ignore(repository, monkeypatch):
    repository.show(a=[SEND])
    monkeypatch.setenv("TOOL_SURFACE_GATE", "surfaces")
    result = repository.run("--surface-require", "agent.surface.json")
    assert (
        result.ret == pytest.ExitCode.TESTS_FAILED
        and "--surface-approve" not in result.stdout.str()
    )
    repository.write("conftest.py", "collect_ignore_glob = ['agent.*']")
    assert repository.run("--surface-require", "agent.surface.json").ret == pytest.ExitCode.OK


@pytest.mark.heavy
@pytest.mark.parametrize(
    "option", ["--surface-approve", "--surface-approve-only=tool-added", "--surface-approve-tool=*"]
)
def test_approval_must_be_typed_and_on_its_own(project, monkeypatch, option):
    project.lock(a=[FIND])
    project.show(a=[FIND, SEND])
    lock = project.manifest.read_bytes()
    results = [project.run("-o", f"addopts={option}"), project.run(option, "--surface-require")]
    monkeypatch.setenv("PYTEST_ADDOPTS", option)
    results += [project.spawn(), project.spawn(option)]
    assert [each.ret for each in results] == [pytest.ExitCode.USAGE_ERROR] * 4
    assert project.manifest.read_bytes() == lock


def test_an_approving_run_says_what_it_accepted_and_is_not_conformant(project):
    project.lock(a=[FIND])
    project.show(a=[FIND, SEND])
    for accepted in (True, False):
        project.take_report()
        assert (
            "accepted: tool-added 1" in project.approve("-o", "surface_require=true").stdout.str()
        ) is accepted
        (path,) = project.path.glob("tool-surface-reports/*.json")
        assert json.loads(path.read_bytes())["verdict"] == "approved"


def test_the_summary_gives_the_age_of_stored_evidence(project):
    project.write("agent.surface.json", v1_manifest({"a": [FIND]}))
    project.run().stdout.fnmatch_lines(
        [
            "stored evidence decided 1 surface; it is * days old (2026-03-01)",
            "*own time*--surface-now*",
        ]
    )


@pytest.mark.parametrize("arguments", [(), heavy(("-n1",))])
def test_junit_has_properties_only_where_its_default_schema_allows_them(project, arguments):
    project.lock(a=[FIND])
    project.run("-o", "junit_family=xunit2", *arguments)
    (suite,) = ElementTree.parse(project.path / "junit.xml").getroot()
    assert [each.tag for each in suite] == ["properties", "testcase"] and len(suite[1]) == 0
    values = {each.get("name"): each.get("value") for each in suite[0]}
    assert (
        values["tool_surface.outcome[agent.surface.json::a]"] == "conformant" and len(values) == 4
    )
