"""The files of a git repository, as they are in its work tree or were at a commit."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol

from pytest_tool_surface.core.errors import InvalidInputError, usage_error
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.system import git
from pytest_tool_surface.system.files import read_if_present
from pytest_tool_surface.system.process import Process

_HERE = "--work-tree=."  # The repository of a removed submodule names a folder that is gone.
_SUBMODULE_MODE = "160000 "
_NO_SUBMODULE = (
    "this submodule changed and may hold lock files, but this clone lacks one of its commits; "
    "on a commit that has it, run git submodule update --init --recursive, with its whole history"
)


class Tree(Protocol):
    """Names are relative to the repository's root, with forward slashes."""

    @property
    def names(self) -> Collection[str]:
        """Every file, apart from those that git ignores."""

    @property
    def submodules(self) -> Mapping[str, str]:
        """The commit of each."""

    def read(self, name: str, what: str) -> bytes | None:
        """None if there is no such file. Raises `InvalidInputError` if it cannot be read."""


def find_root(folder: Path) -> Path:
    way_up = _answer(folder, "rev-parse", "--show-cdup")
    if way_up is None:
        raise usage_error(
            "git is not installed, or this folder is not in a repository that it can read"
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
        raise usage_error(
            f"git finds no commit for {revision!a}; check the name, and in a shallow or "
            "single-branch clone fetch it first"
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
    raise usage_error(f"{revision!a} is not a local branch, and the remotes differ; type {choices}")


def _commit_id(root: Path, revision: str) -> str | None:
    return _answer(root, _HERE, "rev-parse", "--verify", "--end-of-options", revision + "^{commit}")


@contextmanager
def open_trees(
    root: Path, old: str | None, new: str | None, *, work_tree: bool
) -> Iterator[tuple[Tree, Tree, dict[str, str]]]:
    """Two commits, or one and the work tree, with the submodules that may differ between them.

    A side with no commit has no files. The third value says why a submodule was left out.
    """
    with ExitStack() as stack:
        before, after = (
            _Joined(stack.enter_context(open_commit(root, commit)) if commit else None)
            for commit in (old, new)
        )
        if work_tree:
            after = _Joined(WorkTree(root))
        errors = {}
        for name in sorted({*before.submodules, *after.submodules}):
            was, now = before.submodules.get(name), after.submodules.get(name)
            is_live = work_tree and now is not None and os.path.lexists(root / name / ".git")
            if was == now and not is_live:
                continue
            folder = _submodule_folder(root, name)
            wanted = filter(None, [was, None if is_live else now])
            if not folder or not all(_commit_id(folder, commit) for commit in wanted):
                errors[name] = _NO_SUBMODULE
                continue
            trees = open_trees(folder, was, None if is_live else now, work_tree=is_live)
            old_part, new_part, inner = stack.enter_context(trees)
            for side, part in ((before, old_part), (after, new_part)):
                if name in side.submodules:  # On the other side, it may be an ordinary folder.
                    side.parts[f"{name}/"] = part
            errors |= {f"{name}/{inner_name}": error for inner_name, error in inner.items()}
        yield before, after, errors


def _submodule_folder(root: Path, name: str) -> Path | None:
    """Git keeps the repository of a submodule that was removed."""
    if os.path.lexists(root / name / ".git"):
        return root / name
    kept = _answer(root, "rev-parse", "--git-path", f"modules/{name}")
    return root / kept if kept and (root / kept / "HEAD").is_file() else None


class _Joined:
    """A repository with its submodules."""

    def __init__(self, own: Tree | None) -> None:
        self.parts = {"": own} if own else {}  # By the prefix of their names.
        self.submodules = own.submodules if own else {}

    @cached_property
    def names(self) -> set[str]:
        return {prefix + name for prefix, tree in self.parts.items() for name in tree.names}

    def read(self, name: str, what: str) -> bytes | None:
        prefix = max(filter(name.startswith, self.parts), key=len, default=None)
        return None if prefix is None else self.parts[prefix].read(name.removeprefix(prefix), what)


def _files_and_submodules(rows: list[str], id_field: int) -> tuple[set[str], dict[str, str]]:
    """A row of `ls-tree` or `ls-files --stage` has a mode and two more fields, a tab and a name."""
    files, submodules = set(), {}
    for details, _, name in (row.partition("\t") for row in rows):
        if details.startswith(_SUBMODULE_MODE):
            submodules[name] = details.split()[id_field]
        else:
            files.add(name)
    return files, submodules


class WorkTree:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.names, self.submodules = _files_and_submodules(
            _listed(git.ls_files(root, "--stage")), 1
        )
        self.names.update(_listed(git.ls_files(root, "--others", "--exclude-standard")))

    def read(self, name: str, what: str) -> bytes | None:
        return read_if_present(self._root / name, what)


class _Commit:
    def __init__(self, root: Path, commit: str, reader: Process) -> None:
        self._commit, self._reader = commit, reader
        rows = _listed(git.rows(root, _HERE, "ls-tree", "-r", "-z", commit))
        self.names, self.submodules = _files_and_submodules(rows, 2)

    def read(self, name: str, what: str) -> bytes | None:
        if "\n" in name:
            raise InvalidInputError("UNSAFE_FILE", f"{what} has a line break in its path")
        with suppress(OSError, EOFError), git.time_limit(self._reader):
            data = self._request(name, what)
            # Git also says "missing" if it lacks a listed file's content, as in a partial clone.
            if data is not None or name not in self.names:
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
    with git.start(root, _HERE, "cat-file", "--batch", "--follow-symlinks") as reader:
        yield _Commit(root, commit, reader)


def _listed(listing: list[str] | None) -> list[str]:
    if listing is None:
        raise usage_error("git could not list the files; run git status to see why")
    return listing


def _answer(folder: Path, *arguments: str) -> str | None:
    answer = git.output(folder, *arguments)
    return answer and answer.strip()
