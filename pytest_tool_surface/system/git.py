"""Read-only questions to git."""

import os
import subprocess
from pathlib import Path

SURFACE_ENDINGS = (".surface.json", ".surface.yaml", ".surface.yml")

_TIMEOUT_SECONDS = 20
# Git sets these for its hooks. They describe the hook's folder, not the one we ask about.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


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


def ls_files(folder: Path, *options: str) -> list[str] | None:
    return rows(folder, "ls-files", "-z", *options)


def rows(folder: Path, *arguments: str) -> list[str] | None:
    """The NUL-terminated rows that a git command prints, or None if git cannot answer."""
    try:
        listing = subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES},
            input=b"",
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(listing).split("\0")[:-1]
