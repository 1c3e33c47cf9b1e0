"""The environment in which checks are looked up and run."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_tool_surface.gate.worktrees import main_counterpart, top_folder
from pytest_tool_surface.system.agent_run import agent_variables
from pytest_tool_surface.system.process import child_environment

_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
_SITE_PACKAGES = "Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"


def check_environment(root: Path, cwd: Path, *, surfaces: bool = False) -> dict[str, str]:
    """Puts the project's virtual environment first, because a host is seldom started inside it."""
    environment = child_environment(agent_variables(files_listed=surfaces))
    if sys.platform == "win32":  # Python would write the ANSI code page to a pipe.
        environment.setdefault("PYTHONIOENCODING", "utf-8")
    # A new git work tree has no environment of its own, and uses that of the main one.
    folders = [cwd, root, *filter(None, map(main_counterpart, (cwd, root)))]
    found = next(filter(None, map(own_environment, folders)), None)
    active = Path(os.environ.get("VIRTUAL_ENV") or os.devnull)
    if found is None and (active / "pyvenv.cfg").is_file():
        found = active
    if found:
        _prepend(environment, "PATH", [found / _PROGRAMS])
    _prepend(environment, "PYTHONPATH", list(_worktree_sources(found or Path(sys.prefix), root)))
    return environment


def own_environment(folder: Path) -> Path | None:
    candidates = (folder / name for name in (".venv", "venv"))
    return next((path for path in candidates if (path / "pyvenv.cfg").is_file()), None)


def _prepend(environment: dict[str, str], name: str, paths: list[Path]) -> None:
    if paths:
        environment[name] = os.pathsep.join(filter(None, [*map(str, paths), environment.get(name)]))


def _worktree_sources(prefix: Path, root: Path) -> Iterator[Path]:
    """This work tree's copies of the folders that are installed as editable from the main one.

    Without them, the checks would import the main work tree's code, and miss the agent's edits.
    """
    top = top_folder(root)
    main = top and main_counterpart(top)
    if not (top and main):
        return
    for listing in sorted(prefix.glob(f"{_SITE_PACKAGES}/*.pth")):
        with suppress(OSError, ValueError):
            for source in map(Path, os.fsdecode(listing.read_bytes()).splitlines()):
                if source.is_relative_to(main) and not source.is_relative_to(top):
                    yield top / source.relative_to(main)
