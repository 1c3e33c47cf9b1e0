"""Capturing fixture surfaces in another pytest process. `child.py` is the other side.

A new process has its own hash seed, imports and fixtures of every scope.
"""

import json
import os
import pickle
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.engine.results import Capture
from pytest_tool_surface.plugin.live.item import LiveItem
from pytest_tool_surface.plugin.run import RUN
from pytest_tool_surface.system.paths import relative_if_inside
from pytest_tool_surface.system.process import OutputTail, captured_process, interrupt
from pytest_tool_surface.system.state import file_mutex

REQUEST, ANSWERS = "request.json", "answers.pickle"
_TEARDOWN_SECONDS = 10
# The same import path as here, however this pytest was started.
_START = (
    "import json, sys; request = json.load(open(sys.argv.pop(), 'rb')); "
    "sys.path[:], sys.argv[:] = request['path'], request['argv']; "
    "import pytest; sys.exit(pytest.main(request['arguments']))"
)
# These would make the child look like an xdist worker, or add to this run's coverage.
_NOT_INHERITED = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")

Key = tuple[str, str]  # A lock file's path and a surface's id.


class ChildFailure(NamedTuple):
    """A `SourceError` as plain data, without its frames and causes."""

    category: str
    message: str
    output: str


Answer = Capture | ChildFailure


def capture_in_children(items: Iterable[LiveItem]) -> None:
    """Fill each item's `child_captures`. Items with the same variables share each process."""
    groups = defaultdict[object, list[LiveItem]](list)
    for item in filter(_lacks_captures, items):
        groups[frozenset(item.source.variables.items())].append(item)
    for number, group in enumerate(groups.values(), 1):
        with group[0].config.stash[RUN].progress as show:
            show(f"running fixtures in another process, {number} of {len(groups)}")
            while waiting := list(filter(_lacks_captures, group)):
                for item, answer in zip(waiting, _ask_child(waiting), strict=True):
                    item.child_captures.append(_as_capture(answer))


def capture_sibling(item: LiveItem) -> Capture:
    """For a `subsetOf` rule, whose sibling may be deselected or belong to another xdist worker."""
    if item.unusable:
        return Capture(error=item.unusable)
    return item.child_captures[0] if item.child_captures else _as_capture(*_ask_child([item]))


def _lacks_captures(item: LiveItem) -> bool:
    return len(item.child_captures) < item.child_captures_needed


def _as_capture(answer: Answer) -> Capture:
    if not isinstance(answer, ChildFailure):
        return answer
    message = f"in a separate pytest process: {answer.message}"
    return Capture(error=SourceError(message, category=answer.category, output=answer.output))


def _ask_child(items: list[LiveItem]) -> list[Answer]:
    answers: dict[Key, Answer] = {}
    output = OutputTail()
    scratch = items[0].config.stash[RUN].scratch
    try:
        with ExitStack() as stack:
            if scratch:  # The children of two xdist workers would use the same port or database.
                scratch.mkdir(0o700, exist_ok=True)
                stack.enter_context(file_mutex(scratch / "child.lock"))
            private = tempfile.TemporaryDirectory(
                prefix="tool-surface-", ignore_cleanup_errors=True
            )
            folder = Path(stack.enter_context(private))
            problem = f"it ended with code {_run_child(items, folder, output)} and no tools"
            with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
                answers = pickle.loads((folder / ANSWERS).read_bytes())
    except (OSError, ValueError) as error:
        problem = "it could not be started"
        output.add(str(error).encode(errors="replace"))
    advice = "the suite must be able to start while this run waits"
    missing = ChildFailure("source-failed", f"{problem}; {advice}", output.text())
    return [answers.get((str(item.manifest), item.name), missing) for item in items]


def _run_child(items: list[LiveItem], folder: Path, output: OutputTail) -> int:
    config, variables = items[0].config, dict(items[0].source.variables)
    # Relative, because pytest would read a "[" in a folder above as a test's parameters.
    start = config.invocation_params.dir
    files = dict.fromkeys(str(relative_if_inside(item.path, start)) for item in items)
    request = {
        "path": list(map(str, sys.path)),
        "argv": sys.argv,
        "arguments": _arguments(config, folder),
        "files": list(files),
        "surfaces": [[str(item.manifest), item.name] for item in items],
        "variables": variables,
    }
    (folder / REQUEST).write_text(json.dumps(request), "ascii")
    inherited = {key: os.environ[key] for key in os.environ if not key.startswith(_NOT_INHERITED)}
    with captured_process(
        [sys.executable, "-c", _START, str(folder / REQUEST)],
        output.add,
        cwd=start,
        env={**inherited, **variables, "PYTHONBREAKPOINT": "0"},
    ) as child:
        try:
            return child.wait()
        finally:
            interrupt(child, _TEARDOWN_SECONDS)


def _arguments(config: pytest.Config, folder: Path) -> list[str]:
    """The user's arguments, which fixtures may depend on. `child.py` turns the reports off."""
    typed = list(map(str, config.invocation_params.args))
    ours = ["-p", "pytest_tool_surface.plugin", "-p", "pytest_tool_surface.plugin.live.child"]
    ours += ["-p", "no:pytest_tool_surface.plugin.command"]
    ours += [f"--surface-child={folder}", "--override-ini=surface_explain=false"]
    ours.append(f"--basetemp={folder / 'tmp'}")
    if config.pluginmanager.has_plugin("cacheprovider"):
        ours.append(f"--override-ini=cache_dir={folder / 'cache'}")
    for plugin in config.invocation_params.plugins or ():
        ours += ["-p", plugin] if isinstance(plugin, str) else []
    if hasattr(config.option, "no_cov"):  # pytest-cov starts before a hook of ours could stop it.
        ours.append("--no-cov")
    end = typed.index("--") if "--" in typed else len(typed)
    return [*typed[:end], *ours, *typed[end:]]
