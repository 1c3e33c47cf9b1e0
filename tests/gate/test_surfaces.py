"""The detected check that runs every lock file and plan."""

import shlex

import pytest

from pytest_tool_surface.gate.model import HookReply
from pytest_tool_surface.gate.surfaces import surface_commands
from tests.gate.project import Project

TOOLS = '[{"name": "a", "description": "%s", "inputSchema": {"type": "object"}}]'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("tool-surface.yaml", "")
    project.git("init", "-q")
    return project


def commands(project):
    return [
        (folder.relative_to(project.root).as_posix(), shlex.split(command)[5:])
        for folder, command in surface_commands(project.root)
    ]


@pytest.mark.heavy
@pytest.mark.parametrize("readable", ["false", "true"])
def test_drift_that_pytest_would_miss_and_its_approval_send_the_agent_back(
    project, pytester, readable
):
    project.write("pytest.ini", "[pytest]\ntestpaths = tests")
    project.write("tests/test_a.py", "def test_a(): pass")
    project.write(".agents/tools.json", TOOLS % "Old.")
    text = f"approvedText: {readable}\nsurfaces: {{a: {{source: {{file: tools.json}}}}}}"
    plan = project.write(".agents/a $b.surface.yaml", text)
    assert pytester.runpytest_subprocess(plan, "--surface-approve").ret == 0
    project.start()
    project.write(".agents/tools.json", TOOLS % "MARKER.")
    message = project.stop().to_agent
    assert "description-changed 1" in message and "MARKER" not in message
    assert "--surface-approve" not in message
    assert pytester.runpytest(plan, "--surface-approve").ret == 0
    assert ("MARKER" in plan.with_suffix(".json").read_text()) == (readable == "true")
    message = project.stop().to_agent
    assert "changed during your turn: .agents/a $b.surface.json." in message
    assert project.stop().changed == (".agents/a $b.surface.json",)


@pytest.mark.heavy
def test_a_lock_that_pytest_is_told_to_ignore_is_left_out(project):
    project.write("conftest.py", "collect_ignore = ['data']")
    project.write("data/broken.surface.json", "{")
    project.start()
    project.write("app.txt", "edited")
    assert project.stop() == HookReply()


def test_an_environment_without_the_plugin_fails_and_says_so(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write("tests/surfaces/a.surface.json", "{}")
    project.start()
    project.write("app.txt", "edited")
    assert "environment lacks pytest-tool-surface" in project.stop().to_agent


def test_each_lock_is_named_once_in_the_project_that_owns_it(project):
    for name in ("a.surface.json", "a.surface.yaml", "-new/b.surface.yml", "pkg/t/c.surface.json"):
        project.write(name, "")
    for name in ("ignored/d.surface.json", "node_modules/e.surface.json", ".#a.surface.yaml"):
        project.write(name, "")
    project.write(".gitignore", "ignored/")
    project.write("pytest.ini", "[pytest]\n# addopts = --cov")
    project.write("pkg/pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--cov'")
    assert commands(project) == [
        (".", ["./-new/b.surface.yml", "./a.surface.json"]),
        ("pkg", ["--no-cov", "./t/c.surface.json"]),
    ]


def test_a_project_that_its_repository_ignores_is_searched(project):
    project.write(".gitignore", "scratch/")
    project.write("scratch/pyproject.toml", "")
    project.write("scratch/src/a.surface.json", "")
    project.root /= "scratch"
    assert commands(project) == [(".", ["./src/a.surface.json"])]


def test_many_locks_are_split_over_commands_that_windows_accepts(project):
    names = [f"./{'a' * 60}{number:03}.surface.json" for number in range(200)]
    for name in names:
        project.write(name, "")
    assert [name for _, words in commands(project) for name in words] == names
    assert max(len(command) for _, command in surface_commands(project.root)) < 8191
