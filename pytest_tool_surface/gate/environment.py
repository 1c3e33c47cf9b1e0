"""The environment in which checks are looked for and run."""

import os
import re
import sys
from pathlib import Path

from pytest_tool_surface.sources.process import child_environment

_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
# Meant for the user's own runs. Here they would show tool text to the model, or approve its edit.
_REVIEW_OPTIONS = re.compile(r"--surface-(?:(?:approve-only|html)(?:=|\s+)\S+|explain|approve)")


def check_environment(root: str, cwd: str) -> dict[str, str]:
    """A host is seldom started inside the project's virtual environment, so that comes first."""
    environment = child_environment({})
    own = (Path(folder, name) for folder in (cwd, root) for name in (".venv", "venv"))
    active = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    for candidate in (*own, *active):
        if (candidate / "pyvenv.cfg").is_file():
            environment["PATH"] = f"{candidate / _PROGRAMS}{os.pathsep}{environment['PATH']}"
            break
    if "PYTEST_ADDOPTS" in environment:
        environment["PYTEST_ADDOPTS"] = _REVIEW_OPTIONS.sub("", environment["PYTEST_ADDOPTS"])
    return environment
