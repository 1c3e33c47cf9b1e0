"""Finding lock files and plans, wherever pytest would look."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_tool_surface.system.git import SURFACE_ENDINGS, surface_files


def files_below(folder: Path) -> list[Path]:
    """Those that git does not ignore. Outside git, every such file counts."""
    listed = surface_files(folder, untracked=True)
    found = walk(folder) if listed is None else listed
    return [path for path in found if not path.name.startswith(".#")]  # Emacs has such files open.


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
