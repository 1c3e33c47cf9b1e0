"""What the gate remembers between events. It is private, and kept outside the project.

A record that is missing or unreadable counts as unknown, which makes the checks run.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_tool_surface.gate.model import AgentTurn, Check, LastRun, Setup, TreeDigest
from pytest_tool_surface.system.files import make_ignored_folder, replace_file
from pytest_tool_surface.system.state import state_home

_KEPT_SECONDS = 14 * 24 * 3600
_ACTIVE_SECONDS = 6 * 3600
_UNREADABLE = (OSError, ValueError, TypeError)


def load_turn(agent: str) -> AgentTurn | None:
    return _read_turn(_path("turn", agent))


def save_turn(agent: str, turn: AgentTurn) -> None:
    _write(_path("turn", agent), turn)


def open_turn_in(root: Path) -> AgentTurn | None:
    """The project's latest turn, if it is still open. For callers that have no session id."""
    turns = filter(None, map(_read_turn, _folder().glob("turn-*.json")))
    here = (turn for turn in turns if turn.setup.root == str(root))
    latest = max(here, key=lambda turn: turn.started, default=None)
    return latest if latest and latest.open else None


def turns_of_others(session: str) -> list[AgentTurn]:
    """The latest turns of other sessions that were active recently."""
    turns = []
    for path in _folder().glob("turn-*.json"):
        with suppress(OSError):
            if path.stat().st_mtime > time.time() - _ACTIVE_SECONDS:
                turns.append(_read_turn(path))
    return [turn for turn in turns if turn and turn.session != session]


def load_last_run(setup: Setup) -> LastRun | None:
    with suppress(*_UNREADABLE):
        last = LastRun(*json.loads(_path("run", setup.root).read_bytes()))
        if last.key == run_key(setup):
            return last
    return None


def save_last_run(setup: Setup, last: LastRun) -> None:
    _write(_path("run", setup.root), last)


def run_key(setup: Setup) -> str:
    return _digest([setup.cwd, setup.checks, os.environ.get("PYTEST_ADDOPTS")])


def forget_old() -> None:
    for path in _folder().glob("*.json"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()


def _read_turn(path: Path) -> AgentTurn | None:
    with suppress(*_UNREADABLE):
        return _turn(*json.loads(path.read_bytes()))
    return None


def _turn(setup_fields: Any, baseline: Any, *rest: Any) -> AgentTurn:
    setup = Setup(*setup_fields)
    checks = tuple(Check(*check) for check in setup.checks)
    setup = setup._replace(checks=checks, problems=tuple(setup.problems))
    turn = AgentTurn(setup, baseline and TreeDigest(*baseline), *rest)
    return turn._replace(worktrees=tuple(_turn(*fields) for fields in turn.worktrees))


def _write(path: Path, record: AgentTurn | LastRun) -> None:
    make_ignored_folder(path.parent, private=True)
    replace_file(
        path, json.dumps(record).encode(), f"the gate's state in {path.parent}", private=True
    )


def _path(kind: str, name: str) -> Path:
    return _folder() / f"{kind}-{_digest(name)[:32]}.json"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _folder() -> Path:
    return state_home() / "tool-surface-gate"
