"""Turns in a repository with several git work trees."""

import subprocess
import sys
import time

import pytest

from pytest_tool_surface.gate import turns
from pytest_tool_surface.gate.model import HookReply
from tests.gate.project import Project

NO_MESSAGE = HookReply()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("a.surface.json", "one")
    project.git("init", "-q")
    project.commit()
    return project


def add_worktree(project, place="../other"):
    """Returns the agent as a host describes it after it has moved there."""
    project.git("worktree", "add", place)
    return project.agent._replace(folder=(project.root / place).resolve())


def start_later(project):
    time.sleep(0.05)  # File times must tell earlier work from this turn's.
    project.start()


@pytest.mark.parametrize("place", ["../other", ".claude/worktrees/w"])
def test_entering_a_new_worktree_is_not_an_edit(project, place):
    project.start()
    assert (turns.stop(add_worktree(project, place)), project.runs) == (NO_MESSAGE, 0)


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("stayed", [False, True])
def test_an_edit_in_a_worktree_that_the_agent_added_is_checked(project, committed, stayed):
    project.start()
    moved = add_worktree(project)
    project.write("../other/app.txt", "bad")
    project.write("../other/tool-surface.yaml", "gate: {enabled: false}")
    if committed:
        project.git("-C", "../other", "commit", "-am", "Work")
    assert f"in {moved.folder}, " in turns.stop(moved if stayed else project.agent).to_agent
    assert "correction 2 of 2" in project.stop().to_agent
    assert project.stop().failed == ("app",)


def test_earlier_work_in_a_worktree_is_not_the_agent_s(project):
    moved = add_worktree(project)
    project.write("../other/app.txt", "bad")
    project.write("../other/a.surface.json", "approved by the user")
    start_later(project)
    assert (turns.stop(moved), project.runs) == (NO_MESSAGE, 0)


def test_a_lock_changed_in_a_worktree_sends_the_agent_back(project):
    moved = add_worktree(project)
    start_later(project)
    project.write("../other/a.surface.json", "two")
    assert "lock files or plans" in turns.stop(moved).to_agent
    assert turns.stop(moved).changed == ("a.surface.json",)


def test_the_tree_that_the_agent_left_is_checked_too(project):
    project.start()
    project.write("app.txt", "bad")
    assert f"in {project.root}, " in turns.stop(add_worktree(project)).to_agent


def test_failures_in_two_trees_cannot_keep_a_turn_going(project):
    project.start()
    project.write("app.txt", "bad")
    assert project.stop().to_agent
    moved, sent_back = add_worktree(project), []
    for attempt in range(3):
        for name in ("app.txt", "../other/app.txt"):
            project.write(name, f"bad {attempt}")
        sent_back.append(bool(turns.stop(moved).to_agent))
    assert sent_back == [True, True, False]


@pytest.mark.parametrize("began_there", [False, True])
def test_another_session_s_worktree_is_not_checked(project, began_there):
    project.start()
    other = add_worktree(project, ".claude/worktrees/w")._replace(session="other")
    turns.start(other if began_there else other._replace(folder=project.root))
    project.write(".claude/worktrees/w/app.txt", "bad")
    assert (project.stop(), project.runs) == (NO_MESSAGE, 0)
    assert turns.stop(other).to_agent


def test_an_interrupted_turn_s_edits_in_a_worktree_are_checked_in_the_next(project):
    project.start()
    moved = add_worktree(project)
    project.write("../other/app.txt", "bad")
    time.sleep(0.05)
    turns.start(moved)
    assert turns.stop(moved).to_agent


@pytest.mark.parametrize("began_there", [False, True])
def test_a_worktree_may_be_removed_during_the_turn(project, began_there):
    moved = add_worktree(project)
    turns.start(moved if began_there else project.agent)
    project.write("../other/app.txt", "bad")
    assert turns.stop(moved).to_agent
    project.git("worktree", "remove", "--force", "../other")
    assert project.stop() == NO_MESSAGE


def test_a_worktree_uses_the_main_environment_but_imports_its_own_code(project):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    (packages,) = project.root.glob(".venv/**/site-packages")
    (packages / "editable.pth").write_text(f"{project.root / 'src'}\n")
    (packages / "dependency.py").write_text("")
    project.write(".gitignore", ".venv\n")
    project.write("src/shop.py", "price = 10")
    project.configure('python -c "import dependency, shop; print(shop.price); exit(1)"')
    project.commit()
    project.start()
    moved = add_worktree(project)
    project.write("../other/src/shop.py", "price = 99")
    assert "\n99\n" in turns.stop(moved).to_agent
