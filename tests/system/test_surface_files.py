import subprocess

import pytest

from pytest_tool_surface.system.surface_files import surface_files


@pytest.fixture
def repository(tmp_path):
    def write(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("ignored.*\n")

    write(".gitignore", "a.surface.json", "sub/é b.surface.yaml", "gone.surface.yml", "a.json")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "add", "-A"], cwd=tmp_path, check=True)
    write("new.surface.yml", "ignored.surface.json")
    (tmp_path / "gone.surface.yml").unlink()
    return tmp_path


@pytest.mark.parametrize(
    ("untracked", "names"),
    [
        (False, ["a.surface.json", "sub/é b.surface.yaml"]),
        (True, ["a.surface.json", "new.surface.yml", "sub/é b.surface.yaml"]),
    ],
)
def test_surface_files_that_exist_and_are_not_ignored_are_listed(repository, untracked, names):
    assert surface_files(repository, untracked=untracked) == [repository / name for name in names]


def test_a_subfolder_lists_its_own_files_even_in_a_git_hook(repository, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repository / ".git"))
    found = surface_files(repository / "sub", untracked=False)
    assert found == [repository / "sub/é b.surface.yaml"]


def test_there_is_no_answer_outside_a_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert surface_files(tmp_path, untracked=True) is None


def test_there_is_no_answer_without_git(repository, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert surface_files(repository, untracked=True) is None
