"""The ini key, and where the page is written."""

import stat

import pytest

from tests.review.support import FIND, REWORDED, taking


@pytest.mark.heavy
def test_the_ini_key_explains_failures_and_leaves_xdist_on(project):
    project.lock(a=[taking(n={})], b=[taking(n={})])
    project.write("pytest.ini", "[pytest]\nsurface_explain = true")
    assert "what changed" not in project.run().stdout.str()
    project.show(a=[taking(required="n", n={})], b=[taking(required="n", n={})])
    output = project.spawn("-pxdist.plugin", "-n2").stdout.str()
    assert "2 workers" in output and output.count("find: input-schema-changed  (a, b)") == 1
    assert "is now rejected: {}" in output
    assert "find" not in (project.path / "junit.xml").read_text()


def test_the_ini_key_shows_no_output_and_nothing_under_the_gate(project, monkeypatch):
    project.lock(a=[FIND])
    project.write("pytest.ini", "[pytest]\nsurface_explain = true")
    project.show(a=[REWORDED])
    with monkeypatch.context() as patch:
        patch.setenv("TOOL_SURFACE_GATE", "1")
        assert "what changed" not in project.run().stdout.str()
    project.plan_fixture("import pytest\n@pytest.fixture\ndef tools():\n print('PRIVATE')\n 1/0")
    output = project.run().stdout.str()
    assert "The source failed" in output and "PRIVATE" not in output


def test_the_page_never_replaces_a_plan(project):
    project.lock(a=[FIND])
    assert project.run("--surface-html", "agent.surface.yaml").ret == pytest.ExitCode.USAGE_ERROR
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("folder", "more"),
    [
        ("tool-surface-reports", []),
        ("tool-surface-reports", ["--surface-artifact-dir=out"]),
        ("out", ["--surface-artifact-dir=out"]),
    ],
)
def test_the_page_is_private_and_git_ignores_it(repository, folder, more):
    project = repository.project
    project.show(a=[FIND])
    project.plan({"a": {}})
    result = project.run(f"--surface-html={folder}/review.html", *more)
    assert stat.S_IMODE((project.path / folder / "review.html").stat().st_mode) == 0o600
    assert ".html" not in repository.git("status", "--porcelain", "--untracked-files=all")
    assert "git does not ignore it" not in result.stdout.str()


def test_a_page_that_git_would_stage_gets_a_warning(repository):
    assert "git does not ignore it" in repository.project.run("--surface-html=r.html").stdout.str()
