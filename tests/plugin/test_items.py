"""Collection, failures and marks."""

import json

import pytest

from tests.builders import tool, v1_manifest

FIND, SEND = tool(), tool("send")


@pytest.fixture
def drifting(project):
    locked = {"same": [FIND], "moved": [FIND, SEND], "gone": [FIND]}
    observed = {"same": [FIND], "moved": [tool("new"), tool(description="Other.")], "new": [FIND]}
    project.write("agent.surface.json", v1_manifest(locked, observed))
    return project


def test_each_surface_is_a_test(drifting):
    result = drifting.run("-vv")
    result.assert_outcomes(passed=1, failed=3)
    assert drifting.failures() == {
        "moved": "surface drift: tool-added 1, tool-removed 1, schema-changed 1",
        "gone": "surface drift: missing-surface 1",
        "new": "surface drift: unexpected-surface 1",
    }
    result.stdout.fnmatch_lines(
        [
            "  lock ???????????? (2 tools), observed ???????????? (2 tools)",
            "  tool-added: ????????????",
            "  next: pytest --surface-explain to review, then --surface-approve to accept",
            "1 conformant, 3 drift",
            "report: tool-surface-reports?tool-surface-session-*.json",
            "FAILED agent.surface.json::moved - surface drift: tool-added 1*",
        ]
    )


def test_junit_has_categories_and_digests(drifting):
    row = drifting.rows()["moved"]
    found = {
        each.get("name"): each.get("value") for each in drifting.cases()["moved"].iter("property")
    }
    assert found == {
        "tool_surface.outcome": "drift",
        "tool_surface.categories": "tool-added 1, tool-removed 1, schema-changed 1",
        **{
            f"tool_surface.{key}Hash": row[f"{key}Hash"]
            for key in ("lock", "observation", "policy", "revision")
        },
    }


def test_selection_by_id_keyword_and_mark(drifting):
    drifting.write("test_other.py", "def test_other(): pass")
    drifting.run("agent.surface.json::same").assert_outcomes(passed=1)
    drifting.run("-k", "gone").assert_outcomes(failed=1, deselected=4)
    drifting.run("-m", "not tool_surface", "--strict-markers").assert_outcomes(
        passed=1, deselected=4
    )


@pytest.mark.parametrize(
    "names",
    [
        "",
        "agent.surface.json",
        "agent.surface.yaml",
        "agent.surface.yaml agent.surface.json",
        ". agent.surface.yaml",
        "agent.surface.yaml::a",
    ],
)
def test_naming_either_file_runs_a_surface_once(project, names):
    project.lock(a=[FIND])
    result = project.run("-v", *names.split())
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["agent.surface.json::a*PASSED*"])


def test_a_link_to_a_folder_runs_nothing_twice(project):
    project.write("real/a.surface.json", v1_manifest({"a": [FIND]}))
    (project.path / "alias").symlink_to("real")
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("links", "code"),
    [
        (["a.surface.json"], "MISSING_MANIFEST"),
        (["a.surface.yaml"], "MISSING_PLAN"),
        (["a.surface.json", "a.surface.yaml"], "MISSING_PLAN"),
        (["a.trajectory.yaml"], "a.trajectory.yaml"),
    ],
)
def test_a_broken_link_is_one_failure(project, links, code):
    project.write("sub/test_other.py", "def test_other(): pass")
    for name in (*links, ".#b.surface.yaml"):
        (project.path / "sub" / name).symlink_to("../not-checked-out/file")
    project.run().assert_outcomes(passed=1, failed=1)
    (failure,) = project.failures().values()
    assert failure.startswith(code) and "is a link to nothing" in failure
    project.approve().assert_outcomes(passed=1, failed=1)
    project.run("sub/test_other.py").assert_outcomes(passed=1)
    project.run("--ignore-glob=*/a.*").assert_outcomes(passed=1)


def test_linked_files_observe_their_own_folder(project):
    project.lock(a=[FIND])
    project.write("sub/a.json", [SEND])
    for name in ("agent.surface.json", "agent.surface.yaml"):
        (project.path / "sub" / name).symlink_to(project.path / name)
    project.run().assert_outcomes(passed=1, failed=1)


def test_a_yml_plan_in_an_odd_folder(project):
    project.write("ö (1) $x/a.json", [FIND])
    project.write("ö (1) $x/my agent.surface.yml", "surfaces: {a: {source: {file: .\\a.json}}}")
    project.approve().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    project.write("ö (1) $x/my agent.surface.yaml", "")
    project.run()
    assert project.failures() == {
        "manifest": "INVALID_PLAN: there is a .yaml plan and a .yml plan; keep one"
    }


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("bad.surface.json", "{", "INVALID_MANIFEST"),
        ("bad.surface.yaml", "surfaces: [", "INVALID_PLAN"),
        ("bad.surface.yaml", "", "NO_SURFACES"),
        ("bad.surface.yaml", "surfaces: {a: {source: {file: a}}, b: {}}", "MISSING_MANIFEST"),
    ],
)
def test_an_unusable_file_fails_one_item(project, name, text, code):
    project.write(name, text)
    project.write("good.surface.json", v1_manifest({"a": [FIND]}))
    project.write("test_other.py", "def test_other(): pass")
    project.run().assert_outcomes(passed=2, failed=1)
    assert project.failures()["manifest"].startswith(code)
    assert json.loads(project.take_report())["verdict"] == "incomplete"
    project.run(f"{name}::a").assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"tools": [FIND, FIND]}, "fault: duplicate-tool 1"),
        ({"tools": [7]}, "fault: invalid-observation 1"),
        (
            {"tools": [tool(inputSchema={"password": "x"})]},
            "fault: schema-changed 1, secret-material 1",
        ),
        ({"tools": [tool(strict=True)]}, "drift: unlocked-fields 1"),
        ({"deploymentRevision": "r0"}, "drift: revision-mismatch 1"),
        ({"recordedAt": "2026-03-01T11:58:59Z"}, "drift: stale-observation 1"),
        ({"recordedAt": "2026-03-01T12:00:01Z"}, "drift: future-observation 1"),
        ({"agentScope": "x"}, "drift: scope-mismatch 1"),
        ({"permissionMode": "x"}, "drift: permission-mismatch 1"),
        ({"presentationMode": "x"}, "drift: presentation-mismatch 1"),
    ],
)
def test_what_is_wrong_with_one_surface_fails_it_alone(project, change, failure):
    manifest = v1_manifest({"a": [FIND], "b": [FIND]})
    manifest["observations"][0].update(change)
    project.write("agent.surface.json", manifest)
    project.run().assert_outcomes(passed=1, failed=1)
    assert project.failures() == {"a": f"surface {failure}"}


def test_a_plan_allows_a_named_tools_example(project):
    example = tool("login", inputSchema={"properties": {"password": {"examples": ["hunter2"]}}})
    project.write("agent.surface.json", v1_manifest({"a": [example], "b": [example]}))
    project.write(
        "agent.surface.yaml", "surfaces: {a: {allowExamples: [login]}, b: {allowExamples: [x]}}"
    )
    project.run()
    assert project.failures() == {"b": "surface fault: secret-material 1"}


def test_the_clock_and_the_revision(project):
    project.write("agent.surface.json", v1_manifest({"a": [FIND]}))
    project.run("--surface-revision=r1").assert_outcomes(passed=1)
    project.run("--surface-now", "--surface-revision=r2")
    assert project.failures() == {"a": "surface drift: revision-mismatch 1, stale-observation 1"}
    project.run("-o", "surface_now=true").assert_outcomes(failed=1)
    assert project.run("--surface-revision=").ret == pytest.ExitCode.USAGE_ERROR


def test_marks_from_a_conftest(drifting):
    manifest = json.loads(drifting.manifest.read_text())
    manifest["observations"][0]["tools"] *= 2
    drifting.write("agent.surface.json", manifest)
    drifting.write(
        "conftest.py",
        """
import pytest
from pytest_tool_surface import DriftError

MARKS = {
    "same": pytest.mark.xfail,
    "moved": pytest.mark.xfail(raises=DriftError, strict=True),
    "gone": pytest.mark.skip,
    "new": pytest.mark.xfail(run=False),
}

def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(MARKS[item.name])
""",
    )
    rows = drifting.rows()
    assert {name: (row["outcome"], row["test"]) for name, row in rows.items()} == {
        "same": ("fault", "failed"),
        "moved": ("drift", "xfailed"),
        "gone": ("skipped", "skipped"),
        "new": ("skipped", "xfailed"),
    }
    assert drifting.run().ret == pytest.ExitCode.TESTS_FAILED


def test_with_no_manifest_it_writes_and_imports_nothing(project):
    project.write("conftest.py", "pytest_plugins = ['pytest_tool_surface.plugin']")
    project.write(
        "test_idle.py",
        "import sys\n"
        "def test_idle():\n"
        "    assert not {'jsonschema', 'yaml', 'pytest_tool_surface.core'} & set(sys.modules)",
    )
    result = project.spawn()
    result.assert_outcomes(passed=1)
    assert "tool surfaces" not in result.stdout.str()
    assert not list(project.path.glob("*tool-surface*"))


def test_require(project):
    project.write("test_other.py", "def test_other(): pass")
    assert project.run("--surface-require").ret == pytest.ExitCode.TESTS_FAILED
    project.write("agent.surface.json", v1_manifest({"a": [FIND]}))
    assert project.run("--surface-require").ret == pytest.ExitCode.OK
    assert (
        project.run("-o", "surface_require=true", "-k", "other").ret == pytest.ExitCode.TESTS_FAILED
    )


def test_a_manifest_is_read_once(project):
    project.lock(a=[FIND], b=[FIND])
    spoil = "def pytest_collection_finish(): open('agent.surface.json', 'w').close()"
    project.write("conftest.py", spoil)
    project.run().assert_outcomes(passed=2)
