"""Paths as people type them, and the names of our own files."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

SETTINGS_FILE = "tool-surface.yaml"
PLAN_SUFFIXES = (".yaml", ".yml")
SURFACE_ENDINGS = (".surface.json", ".surface.yaml", ".surface.yml")

# For paths that a user gave. The methods of `Path` raise for some, such as one that is too long.
is_file, is_folder, is_link = os.path.isfile, os.path.isdir, os.path.islink
expand_user = os.path.expanduser


def typed_path(text: str) -> Path:
    """A path as a person typed it, on any system."""
    return Path(expand_user(text.replace("\\", "/")))


def absolute(path: Path) -> Path:
    """Without `..` steps. Unlike in `Path.resolve`, links stay links."""
    return Path(os.path.normpath(path.absolute()))


def relative_if_inside(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def walk_through_links(
    folder: Path, on_error: Callable[[OSError], None], visited: set[str]
) -> Iterator[tuple[str, list[str]]]:
    """Each folder that is not yet in `visited`, with the names of its files, in a fixed order."""
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        folders.sort()
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
        else:
            visited.add(real)
            yield parent, names


def is_editor_marker(path: Path) -> bool:
    """Emacs marks a file that it has open with a link that has the same ending."""
    return path.name.startswith(".#")


def plan_paths(path: Path) -> list[Path]:
    """The plans that exist beside a lock file, or under either suffix of a plan."""
    return list(filter(os.path.lexists, map(path.with_suffix, PLAN_SUFFIXES)))
