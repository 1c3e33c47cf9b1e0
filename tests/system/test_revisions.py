"""`tool-surface diff` reads the same files wherever and however git is started."""

import os
import subprocess
import sys

import pytest

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.system import git
from pytest_tool_surface.system.process import shell_line
from pytest_tool_surface.system.revisions import open_commit, resolve
from tests.review.support import FIND, SEND, Repository

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses shell scripts")


@pytest.fixture
def repository(project, capsys):
    return Repository(project, capsys)


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.heavy
@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("staging", [[], ["--all"], ["--only", "svc"]])
def test_a_pre_commit_hook_in_a_subfolder_stops_a_breaking_change(
    repository, tmp_path, linked, staging
):
    project = repository.project
    repository.approve(a=[FIND], private=True)
    breaking = project.manifest.read_bytes()
    repository.approve(a=[FIND, SEND], private=True)
    (project.path / "svc").mkdir()
    project.manifest.rename(project.path / "svc/agent.surface.json")
    repository.commit()
    diff = [sys.executable, "-m", "pytest_tool_surface", "diff", "HEAD", "--fail-on=breaking"]
    write_script(project.path / ".git/hooks/pre-commit", f"cd svc && {shell_line(diff)}")
    top = tmp_path / "linked" if linked else project.path
    if linked:
        repository.git("worktree", "add", "-q", str(top))
    repository.git("-C", str(top), "commit", "--allow-empty", "-m", "Change nothing")

    (top / "svc/agent.surface.json").write_bytes(breaking)
    repository.git("-C", str(top), "add", "svc")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        repository.git("-C", str(top), "commit", "-m", "Remove a tool", *staging)
    assert b"breaking 1" in refused.value.stderr


def test_a_file_whose_content_git_lacks_is_not_taken_for_absent(repository):
    repository.start(a=[FIND])
    blob = repository.git("rev-parse", "HEAD:agent.surface.json").strip()
    (repository.project.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    code, output = repository.diff("HEAD", "--fail-on=breaking")
    assert code != 0 and "git could not read" in output


@pytest.mark.parametrize("printed", ["", "0 blob 9\\nhalf"])
def test_git_that_hangs_is_an_error(tmp_path, monkeypatch, printed):
    script = f"case $* in *ls-tree*) exit;; esac; printf '{printed}'; sleep 600"
    write_script(tmp_path / "git", script)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with open_commit(tmp_path, "HEAD") as commit:
        monkeypatch.setattr(git, "_TIMEOUT_SECONDS", 0.1)
        with pytest.raises(InvalidInputError, match="git could not read the file"):
            commit.read("a.surface.json", "the file")
    with pytest.raises(InvalidInputError, match="git finds no commit"):
        resolve(tmp_path, "HEAD")
