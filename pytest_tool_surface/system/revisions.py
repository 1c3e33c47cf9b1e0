"""The files of a git repository, as they are in its work tree or were at a commit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.system import git
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.process import Process

_T = TypeVar("_T")


class Tree(Protocol):
    """Names are relative to the repository's root, with forward slashes."""

    def surface_files(self) -> list[str]: ...

    def read(self, name: str, what: str) -> bytes | None:
        """None if there is no such file. Raises `InvalidInputError` if it cannot be read."""


def find_root(folder: Path) -> Path:
    way_up = _answer(folder, "rev-parse", "--show-cdup")
    if way_up is None:
        raise InvalidInputError(
            "USAGE", "git is not installed, or this folder is not in a repository that it can read"
        )
    return (folder / way_up).resolve()


def resolve(root: Path, revision: str) -> str:
    """The id of the commit. `A...B` stands for the last commit that the two have in common."""
    one, dots, other = revision.partition("...")
    if dots:
        commit = _answer(root, "merge-base", *(resolve(root, r or "HEAD") for r in (one, other)))
    else:
        commit = _commit_id(root, revision) or _on_a_remote(root, revision)
    if not commit:
        raise InvalidInputError(
            "USAGE",
            f"git finds no commit for {revision!a}; check the name, and in a shallow or "
            "single-branch clone fetch it first",
        )
    return commit


def _on_a_remote(root: Path, revision: str) -> str | None:
    """A fresh clone has one local branch. `git checkout` finds the others in the same way."""
    remotes = (_answer(root, "remote") or "").splitlines()
    ids = {remote: _commit_id(root, f"refs/remotes/{remote}/{revision}") for remote in remotes}
    found = {remote: commit for remote, commit in ids.items() if commit}
    if len(set(found.values())) <= 1:
        return next(iter(found.values()), None)
    if (default := _answer(root, "config", "checkout.defaultRemote")) in found:
        return found[default]
    choices = " or ".join(ascii(f"{remote}/{revision}") for remote in found)
    raise InvalidInputError(
        "USAGE", f"{revision!a} is not a local branch, and the remotes differ; type {choices}"
    )


def _commit_id(root: Path, revision: str) -> str | None:
    return _answer(root, "rev-parse", "--verify", "--end-of-options", revision + "^{commit}")


class WorkTree:
    def __init__(self, root: Path) -> None:
        self._root = root

    def surface_files(self) -> list[str]:
        paths = _listed(git.surface_files(self._root, untracked=True))
        return [path.relative_to(self._root).as_posix() for path in paths]

    def read(self, name: str, what: str) -> bytes | None:
        path = self._root / name
        return read_file(path, what) if os.path.lexists(path) else None


class _Commit:
    def __init__(self, root: Path, commit: str, reader: Process) -> None:
        self._commit, self._reader = commit, reader
        self._names = _listed(git.rows(root, "ls-tree", "-r", "-z", "--name-only", commit))

    def surface_files(self) -> list[str]:
        return [name for name in self._names if name.endswith(git.SURFACE_ENDINGS)]

    def read(self, name: str, what: str) -> bytes | None:
        if "\n" in name:
            raise InvalidInputError("UNSAFE_FILE", f"{what} has a line break in its path")
        with suppress(OSError, EOFError), git.time_limit(self._reader):
            data = self._request(name, what)
            # Git also says "missing" if it lacks a listed file's content, as in a partial clone.
            if data is not None or name not in self._names:
                return data
        raise InvalidInputError(
            "UNSAFE_FILE", f"git could not read {what}; run git show on it to see why"
        )

    def _request(self, name: str, what: str) -> bytes | None:
        requests, replies = self._reader.stdin, self._reader.stdout
        assert requests and replies
        requests.write(os.fsencode(f"{self._commit}:{name}\n"))
        requests.flush()
        *_, kind, size = [b"", b"", *replies.readline().split()]
        if size == b"missing":
            return None
        if not size.isdigit():
            raise EOFError
        data = b""
        for start in range(0, int(size) + 1, MAX_BYTES + 1):  # The reply ends with a line feed.
            data = replies.read(min(int(size) + 1 - start, MAX_BYTES + 1))
        if int(size) > MAX_BYTES:
            raise InvalidInputError("FILE_TOO_LARGE", f"{what} is over {MAX_BYTES >> 20} MiB")
        if len(data) <= int(size):
            raise EOFError
        if kind != b"blob":
            raise InvalidInputError(
                "UNSAFE_FILE", f"{what} is not a regular file in the repository"
            )
        return data[:-1]


@contextmanager
def open_commit(root: Path, commit: str) -> Iterator[Tree]:
    """One git process serves every file, because a project can have hundreds."""
    with git.start(root, "cat-file", "--batch", "--follow-symlinks") as reader:
        yield _Commit(root, commit, reader)


def _listed(listing: list[_T] | None) -> list[_T]:
    if listing is None:
        raise InvalidInputError("USAGE", "git could not list the files; run git status to see why")
    return listing


def _answer(folder: Path, *arguments: str) -> str | None:
    answer = git.output(folder, *arguments)
    return answer and answer.strip()
