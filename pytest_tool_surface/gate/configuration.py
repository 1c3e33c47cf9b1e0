"""Which tools a folder has settings for.

The files are searched as text, not parsed: a file with a syntax error must still name its tools,
which then report that error.
"""

import re
from pathlib import Path

from pytest_tool_surface.system.files import read_file

# Each tool's own files, and a pattern for its section in the shared files.
_CONFIGURATION = {
    "mypy": (("mypy.ini", ".mypy.ini"), r"(tool\.)?mypy"),
    "pyright": (("pyrightconfig.json",), r"tool\.pyright"),
    "ty": (("ty.toml",), r"tool\.ty"),
    "ruff": (("ruff.toml", ".ruff.toml"), r"tool\.ruff"),
    "flake8": ((".flake8",), "flake8"),
    "pylint": (("pylintrc", ".pylintrc"), r"(tool\.)?pylint"),
    "pytest": (("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"), r"(tool[.:])?pytest"),
}
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")
_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "pytest.ini", "package.json", ".git")


def is_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in _PROJECT_FILES)


def tool_settings(folder: Path, tool: str) -> str | None:
    """The text of a tool's settings, or None if it has none in `folder`."""
    own_files, section = _CONFIGURATION[tool]
    for name in own_files:
        if (folder / name).is_file():
            return _text(folder / name)
    pattern = re.compile(rf"(?m)^[ \t]*\[+ *{section} *[].].*(?:\n(?![ \t]*\[).*)*")
    texts = (_text(folder / name) for name in _SHARED_FILES)
    return "\n".join(found[0] for text in texts for found in pattern.finditer(text)) or None


def _text(path: Path) -> str:
    return read_file(path, path.name).decode("utf-8-sig", "replace") if path.is_file() else ""
