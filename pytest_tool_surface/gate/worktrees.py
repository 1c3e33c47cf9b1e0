"""A git repository's work trees, read from its layout on disk so that no process is started."""

import os
from contextlib import suppress
from pathlib import Path


def top_folder(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`."""
    return next((path for path in (folder, *folder.parents) if os.path.exists(path / ".git")), None)  # noqa: PTH110 (it never raises)


def common_git_folder(top: Path) -> Path:
    """The `.git` folder that all the work trees of a repository share."""
    own = _follow(top / ".git") or top / ".git"
    return _follow(own / "commondir") or own.resolve()


def is_linked(folder: Path) -> bool:
    """Whether `git worktree add` made `folder`. A submodule also has a `.git` file."""
    own = _follow(folder / ".git")
    return own is not None and (own / "commondir").exists()


def counterpart(project: Path, place: Path) -> Path | None:
    """The copy of `project` in the work tree that holds `place`, if both share a repository."""
    ours, theirs = top_folder(project), top_folder(place)
    if ours is None or theirs is None:
        return None
    if common_git_folder(ours) != common_git_folder(theirs):
        return counterpart(project, theirs.parent) if theirs != theirs.parent else None
    copy = theirs / project.relative_to(ours)
    return copy if copy.is_dir() else None


def main_counterpart(project: Path) -> Path | None:
    """The copy of `project` in the main work tree, if `project` is in a linked one."""
    top = top_folder(project)
    return counterpart(project, common_git_folder(top).parent) if top and is_linked(top) else None


def added_since(project: Path, moment: float) -> list[Path]:
    """The copies of `project` in the work trees that were added after `moment`."""
    top, copies = top_folder(project), []
    for record in sorted(common_git_folder(top).glob("worktrees/*/gitdir")) if top else ():
        with suppress(OSError):
            if record.stat().st_mtime >= moment and (link := _follow(record)) and link.exists():
                copies.append(counterpart(project, link.parent))
    return list(filter(None, copies))


def _follow(pointer: Path) -> Path | None:
    """The path that one of git's one-line files names."""
    try:
        target = os.fsdecode(pointer.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
        return (pointer.parent / target).resolve()
    except (OSError, ValueError):
        return None
