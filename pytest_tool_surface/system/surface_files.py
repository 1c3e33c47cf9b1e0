"""Finding lock files and plans, wherever pytest would look."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.system.git import ls_files, output
from pytest_tool_surface.system.paths import SURFACE_ENDINGS, is_editor_marker, is_folder


def find_surface_files(names: Sequence[str]) -> list[Path]:
    """One file for each lock among these files and folders, or else in the current repository.

    Raises `InvalidInputError` if any of them gives none.
    """
    paths = []
    for path in map(Path, names or [_repository()]):
        if is_folder(path):
            found = _below(path)
        else:
            found = [path] if path.name.endswith(SURFACE_ENDINGS) and os.path.lexists(path) else []
        if not found:
            raise InvalidInputError(
                "NO_SURFACES",
                f"found no plan (*.surface.yaml) or lock file (*.surface.json) at {str(path)!a}; "
                "write a plan with 'tool-surface init', or name the file if git ignores it",
            )
        paths += found
    return sorted(one_for_each_lock(paths).values())


def _repository() -> str:
    """The way up to the top of the work tree. Outside git, it is the current folder."""
    return (output(Path(), "rev-parse", "--show-cdup") or "").strip()


def _below(folder: Path) -> list[Path]:
    """Those that git does not ignore. Outside git, every such file counts."""
    listed = surface_files(folder, untracked=True)
    found = walk(folder) if listed is None else listed
    return [path for path in found if not is_editor_marker(path)]


def surface_files(root: Path, *, untracked: bool) -> list[Path] | None:
    """The lock files and plans under `root` that git tracks, sorted, each as `root / name`.

    With `untracked`, also those that git neither tracks nor ignores. Files deleted from the work
    tree and files in submodules are left out. Returns None outside a repository or without git.
    """
    others = ("--others", "--exclude-standard") if untracked else ()
    names = ls_files(root, "--cached", *others)
    if names is None:
        return None
    paths = {root / name for name in names if name.endswith(SURFACE_ENDINGS)}
    return sorted(filter(os.path.lexists, paths))


def one_for_each_lock(paths: Iterable[Path]) -> dict[Path, Path]:
    """By `lock_file_of`: the lock file if it is among the paths, or else its plan."""
    return {lock_file_of(path): path for path in sorted(paths, reverse=True)}


def lock_file_of(path: Path) -> Path:
    """The same for a plan and its lock file, through whichever link their folder is named."""
    return path.parent.resolve() / path.with_suffix(".json").name


def walk(folder: Path) -> Iterator[Path]:
    """Every such file, apart from those of installed packages."""
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
        folders[:] = sorted(set(folders) - {".git", "node_modules"})
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(SURFACE_ENDINGS))
