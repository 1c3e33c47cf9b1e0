"""A host's events, applied to the state machine.

Imports are deferred, because most turns edit nothing and should cost very little.
"""

import math
import time
from pathlib import Path
from typing import NamedTuple

from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.gate import machine, state, wording, worktrees
from pytest_tool_surface.gate.model import (
    AgentTurn,
    CheckOutcome,
    HookReply,
    LastRun,
    Setup,
    TreeDigest,
)
from pytest_tool_surface.gate.tree import files_at, list_files, summarize

_CLOCK_LAG = 0.02  # In seconds. File times come from a coarser clock than `time.time`.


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


def start(agent: Agent, prompt_id: str = "", *, waiting: bool = False) -> HookReply:
    """Record the turn's setup and baseline. The text for the agent is its briefing.

    `waiting` is for a session that has no prompt yet: what the user edits until then is theirs.
    """
    previous = state.load_turn(agent.key)
    if previous and previous.open and (waiting or "" != prompt_id == previous.prompt_id):
        return HookReply(wording.briefing(previous.setup))
    setup = setup_of(agent.parent) if agent.subagent else _read_setup(agent)
    if agent.subagent and not setup.include_subagents:
        return HookReply()
    baseline = summarize(setup, list_files(setup)) if _is_in_use(setup) else None
    fresh = AgentTurn(setup, baseline, time.time(), 0, not waiting, prompt_id, agent.session)
    if previous and previous.open and previous.baseline and _is_elsewhere(previous, agent):
        # Interrupted after it moved to another work tree. The next stop checks both.
        fresh = fresh._replace(setup=previous.setup, started=previous.started)
    state.save_turn(agent.key, machine.begin(previous, fresh))
    if previous is None:
        state.forget_old()
    told = agent.subagent or (previous and previous.setup.problems == setup.problems)
    return HookReply(wording.briefing(setup), () if told else wording.problems(setup.problems))


def stop(agent: Agent, deadline: float = math.inf) -> HookReply:
    """Check each work tree in which the agent worked."""
    turn = state.load_turn(agent.key)
    if turn is None or not Path(turn.setup.root).is_dir():  # A work tree may have been removed.
        turn = _unannounced(agent)
    if agent.subagent and not turn.setup.include_subagents:
        return HookReply()
    if turn.baseline is None and not _is_in_use(turn.setup):
        return HookReply()
    outcomes = [_check(worktree, deadline) for worktree in (turn, *_other_worktrees(turn, agent))]
    (following, *others), decision = _conclude(outcomes)
    try:
        state.save_turn(agent.key, following._replace(worktrees=tuple(others)))
    except SurfaceError as error:
        # If corrections cannot be counted, they would never end.
        _, decision = _conclude(
            [outcome._replace(turn=_no_reruns(outcome.turn)) for outcome in outcomes]
        )
        return decision._replace(sentences=decision.sentences + wording.problems([str(error)]))
    return decision


def interrupt(agent: Agent) -> HookReply:
    """Report on a turn that was cancelled or failed. It stays open, so the next stop checks it."""
    turn = state.load_turn(agent.key)
    if turn is None or not turn.open or turn.baseline is None:
        return HookReply()
    return _joined(
        [
            machine.interrupted(
                worktree,
                summarize(worktree.setup, list_files(worktree.setup)),
                state.load_last_run(worktree.setup),
            )
            for worktree in (turn, *_other_worktrees(turn, agent))
            if Path(worktree.setup.root).is_dir()
        ]
    )


def setup_of(agent: Agent) -> Setup:
    """The setup of the agent's turn or, outside a turn, the current one."""
    turn = state.load_turn(agent.key)
    return turn.setup if turn else _read_setup(agent)


class _CheckedTurn(NamedTuple):
    turn: AgentTurn
    tree: TreeDigest
    last: LastRun | None
    results: list[CheckOutcome]


def _check(turn: AgentTurn, deadline: float) -> _CheckedTurn:
    setup, files = turn.setup, list_files(turn.setup)
    tree, last = summarize(setup, files), state.load_last_run(setup)
    if not machine.needs_checks(turn, tree, last):
        return _CheckedTurn(turn, tree, last, [])
    from pytest_tool_surface.gate.runner import Supervision, run_checks
    from pytest_tool_surface.gate.verify import remember

    results = list(run_checks(setup, setup.checks, Supervision(deadline)))
    return _CheckedTurn(turn, *remember(setup, files, tree, results), results)


def _conclude(outcomes: list[_CheckedTurn]) -> tuple[list[AgentTurn], HookReply]:
    turns, decisions = [], []
    for outcome in outcomes:
        others = state.turns_of_others(outcome.turn.session) if outcome.results else []
        shared = any(other.open and other.setup.root == outcome.turn.setup.root for other in others)
        following, decision = machine.conclude(*outcome, shared=shared)
        turns.append(following)
        decisions.append(decision)
    if to_agent := "\n\n".join(decision.to_agent for decision in decisions if decision.to_agent):
        # The turn goes on in every work tree, so none of them starts counting again.
        pairs = zip(turns, outcomes, strict=True)
        turns = [new if new.open else old.turn._replace(open=True) for new, old in pairs]
        return turns, HookReply(to_agent)
    return turns, _joined(decisions)


def _joined(decisions: list[HookReply]) -> HookReply:
    return HookReply(
        sentences=tuple(sentence for decision in decisions for sentence in decision.sentences),
        failed=tuple(name for decision in decisions for name in decision.failed),
        changed=tuple(path for decision in decisions for path in decision.changed),
    )


def _no_reruns(turn: AgentTurn) -> AgentTurn:
    return turn._replace(setup=turn.setup._replace(max_reruns=0))


def _other_worktrees(turn: AgentTurn, agent: Agent) -> list[AgentTurn]:
    """The turn in the work tree where the agent is now, and in those that it added."""
    root = Path(turn.setup.root)
    known = {Path(other.setup.root): other for other in turn.worktrees}
    added = worktrees.added_since(root, turn.started - _CLOCK_LAG)
    for other in state.turns_of_others(agent.session) if added else ():
        # A work tree may be the work of another session that is busy in this repository.
        theirs = worktrees.counterpart(root, Path(other.setup.root))
        added = [] if theirs and other.open else [folder for folder in added if folder != theirs]
    roots = dict.fromkeys([*known, worktrees.counterpart(root, agent.folder.resolve()), *added])
    return [
        known.get(folder) or _moved(turn, folder)
        for folder in roots
        if folder and folder != root and folder.is_dir()
    ]


def _moved(turn: AgentTurn, root: Path) -> AgentTurn:
    """The turn in another work tree. It keeps its settings, which the agent cannot have edited."""

    def move(path: str) -> str:
        inside = Path(path).is_relative_to(turn.setup.root)
        return str(root / Path(path).relative_to(turn.setup.root)) if inside else path

    setup = turn.setup
    setup = setup._replace(
        root=str(root), cwd=move(setup.cwd), settings_file=move(setup.settings_file)
    )
    baseline = summarize(setup, files_at(setup, turn.started - _CLOCK_LAG))
    return AgentTurn(setup, baseline, turn.started, session=turn.session)


def _is_elsewhere(turn: AgentTurn, agent: Agent) -> bool:
    root = Path(turn.setup.root)
    return root.is_dir() and worktrees.counterpart(root, agent.folder.resolve()) not in (None, root)


def _unannounced(agent: Agent) -> AgentTurn:
    """The turn of an agent whose start we did not see. A subagent's began with its parent's."""
    parent = state.load_turn(agent.parent.key)
    if parent and Path(parent.setup.root).is_dir():
        return parent._replace(reruns=0, asked_about_locks=False, worktrees=())
    return AgentTurn(_read_setup(agent), None, time.time(), session=agent.session)


def _read_setup(agent: Agent) -> Setup:
    from pytest_tool_surface.gate.project import find_root, read_setup_or_defaults

    return read_setup_or_defaults(find_root(agent.folder), agent.settings_file)


def _is_in_use(setup: Setup) -> bool:
    """A gate installed for every project must not read a folder that has nothing to check."""
    has_work = setup.checks or setup.problems or Path(setup.settings_file).exists()
    return setup.enabled and bool(has_work)
