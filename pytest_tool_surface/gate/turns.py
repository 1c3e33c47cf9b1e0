"""A host's events, applied to the state machine.

Each function imports what only it needs: most turns edit nothing, and should cost next to nothing.
"""

import math
import time
from pathlib import Path
from typing import NamedTuple

from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.gate import machine, state, wording
from pytest_tool_surface.gate.model import Decision, Result, Setup, Turn
from pytest_tool_surface.gate.tree import list_files, summarise


class Agent(NamedTuple):
    session: str
    folder: Path
    settings_file: Path | None = None
    subagent: str = ""

    @property
    def key(self) -> str:
        return f"{self.session}\0{self.subagent}"

    @property
    def parent(self) -> "Agent":
        return self._replace(subagent="")


def start(agent: Agent, prompt_id: str = "", *, waiting: bool = False) -> Decision:
    """Fix the turn's setup and baseline. The text for the agent is its briefing.

    `waiting` is for a session that has no prompt yet: what the user edits until then is theirs.
    """
    previous = state.load_turn(agent.key)
    if previous and previous.open and (waiting or "" != prompt_id == previous.prompt_id):
        return Decision(wording.briefing(previous.setup))
    setup = setup_of(agent.parent) if agent.subagent else _read_setup(agent)
    if agent.subagent and not setup.include_subagents:
        return Decision()
    baseline = summarise(setup, list_files(setup)) if _is_in_use(setup) else None
    fresh = Turn(setup, baseline, time.time(), open=not waiting, prompt_id=prompt_id)
    state.save_turn(agent.key, machine.begin(previous, fresh))
    if previous is None:
        state.forget_old()
    told = agent.subagent or (previous and previous.setup.problems == setup.problems)
    return Decision(wording.briefing(setup), "" if told else wording.notice(setup.problems))


def stop(agent: Agent, deadline: float = math.inf) -> Decision:
    turn = state.load_turn(agent.key) or _unannounced(agent)
    setup = turn.setup
    if agent.subagent and not setup.include_subagents:
        return Decision()
    if turn.baseline is None and not _is_in_use(setup):
        return Decision()
    files = list_files(setup)
    tree, last = summarise(setup, files), state.load_last_run(setup)
    results: list[Result] = []
    if machine.needs_checks(turn, tree, last):
        from pytest_tool_surface.gate.runner import Supervision, run_checks
        from pytest_tool_surface.gate.verify import remember

        results += run_checks(setup, setup.checks, Supervision(deadline))
        tree, last = remember(setup, files, tree, results)
    following, decision = machine.conclude(turn, tree, last, results)
    try:
        state.save_turn(agent.key, following)
    except SurfaceError as error:
        # Corrections that cannot be counted would never end.
        spent = turn._replace(setup=setup._replace(max_reruns=0))
        told = machine.conclude(spent, tree, last, results)[1].to_user
        return Decision(to_user=f"{told}\n{wording.notice([str(error)])}".lstrip())
    return decision


def setup_of(agent: Agent) -> Setup:
    """The setup of the agent's turn or, outside one, today's."""
    turn = state.load_turn(agent.key)
    return turn.setup if turn else _read_setup(agent)


def _unannounced(agent: Agent) -> Turn:
    """The turn of an agent whose start we did not see. A subagent's began with its parent's."""
    parent = state.load_turn(agent.parent.key)
    return parent._replace(reruns=0) if parent else Turn(_read_setup(agent), None, time.time())


def _read_setup(agent: Agent) -> Setup:
    from pytest_tool_surface.gate.project import find_root, read_setup_or_defaults

    return read_setup_or_defaults(find_root(agent.folder), agent.settings_file)


def _is_in_use(setup: Setup) -> bool:
    """A gate installed for every project must not read through a folder that is none."""
    has_work = setup.checks or setup.problems or Path(setup.settings_file).exists()
    return setup.enabled and bool(has_work)
