"""Finding the checks of a project that lists none, from the tools that it has configured."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.gate import surfaces
from pytest_tool_surface.gate.configuration import tool_settings
from pytest_tool_surface.gate.model import Check
from pytest_tool_surface.system.files import read_file

_COMMANDS = {
    "mypy": "mypy .",
    "pyright": "pyright",
    "ty": "ty check",
    "ruff": "ruff check --no-fix",
    "flake8": "flake8",
    "pylint": "pylint --recursive=y .",
}
_TEST_FILES = [
    place + name for place in ("", "tests/**/", "test/**/") for name in ("test_*.py", "*_test.py")
]
_LOCKFILES = {"pnpm": ["pnpm-lock.yaml"], "yarn": ["yarn.lock"], "bun": ["bun.lock", "bun.lockb"]}


def detect(folder: Path, root: Path, search_path: str) -> Iterator[Check | str]:
    """The checks, quickest first, and a message for each one that had to be left out."""
    for tool, command in _COMMANDS.items():
        settings = tool_settings(folder, tool)
        if settings is None:
            continue
        if not shutil.which(tool, path=search_path):
            yield f"{tool} is configured but not installed, so the gate does not run it."
        elif tool == "mypy" and re.search(r"(?m)^\s*(files|packages|modules)\s*[=:]", settings):
            yield Check(tool, tool)
        else:
            yield Check(tool, command)
    if surfaces.find_surfaces(folder):
        yield surfaces.CHECK
    has_tests = any(any(folder.glob(pattern)) for pattern in _TEST_FILES)
    if has_tests or tool_settings(folder, "pytest") is not None:
        yield Check("pytest", "python -m pytest -q")
    yield from _node(folder, root, search_path)


def _node(folder: Path, root: Path, search_path: str) -> Iterator[Check | str]:
    path = folder / "package.json"
    if not path.exists():
        return
    try:
        package = parse_json(read_file(path, path.name), "INVALID_CONFIG", path.name)
    except InvalidInputError as error:
        yield f"{error}. Until that is fixed, only its `test` script is run."
        yield Check("test", "npm run test --if-present")
        return
    scripts = package.get("scripts") if isinstance(package, dict) else None
    if not isinstance(scripts, dict):
        return
    # `npm init` writes a test script that always fails.
    usable = {name for name, line in scripts.items() if "no test specified" not in str(line)}
    names = [name for name in ("typecheck", "lint", "test") if name in usable]
    manager = _manager(str(package.get("packageManager")), (folder, root), search_path)
    for name in names or usable & {"check"}:
        yield Check(name, f"{manager} run {name}")


def _manager(declared: str, folders: Sequence[Path], search_path: str) -> str:
    named = [declared.partition("@")[0]]
    locked = [
        manager
        for manager, lockfiles in _LOCKFILES.items()
        if any((folder / name).exists() for folder in folders for name in lockfiles)
    ]
    for manager in named + locked:
        if manager in ("npm", *_LOCKFILES) and shutil.which(manager, path=search_path):
            return manager
    return "npm"
