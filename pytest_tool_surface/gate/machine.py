"""The state machine of a turn, the same for every host. It does no I/O.

A turn begins with a setup and a baseline. At a stop, the checks run if the tree was edited or the
agent was sent back, unless the same tree has already passed during the turn. A failure sends the
agent back, at most `max_reruns` times. A changed lock file or plan sends it back once more. Any
other stop closes the turn and moves the baseline, so that work which begins without a prompt (when
a background job wakes the agent) is checked too. A failure is reported at the end of every turn for
as long as the tree stays as it was when the checks ran.
"""

from collections.abc import Sequence

from pytest_tool_surface.gate import wording
from pytest_tool_surface.gate.model import (
    AgentTurn,
    CheckOutcome,
    HookReply,
    LastRun,
    Sentence,
    TreeDigest,
)
from pytest_tool_surface.system.paths import SURFACE_ENDINGS


def begin(previous: AgentTurn | None, fresh: AgentTurn) -> AgentTurn:
    """An interrupted turn never reached a stop, so its edits count for the next one."""
    if previous and previous.open and previous.baseline and previous.setup.root == fresh.setup.root:
        worktrees = tuple(other._replace(reruns=0) for other in previous.worktrees)
        return fresh._replace(baseline=previous.baseline, worktrees=worktrees)
    return fresh


def needs_checks(turn: AgentTurn, tree: TreeDigest, last: LastRun | None) -> bool:
    if not turn.setup.enabled or not (turn.reruns or _edited(turn, tree, last)):
        return False
    return not (last and last.passed and last.after == tree.digest and last.finished > turn.started)


def conclude(
    turn: AgentTurn,
    tree: TreeDigest,
    last: LastRun | None,
    results: Sequence[CheckOutcome],
    *,
    shared: bool,
) -> tuple[AgentTurn, HookReply]:
    """`tree` and `last` are as the checks left them; `results` is empty if none had to run.

    `shared` says that another session is working in the same tree.
    """
    failed = [result for result in results if not result.ok]
    edited = _edited(turn, tree, last)
    if failed and edited and turn.reruns < turn.setup.max_reruns:
        turn = turn._replace(reruns=turn.reruns + 1, open=True)
        return turn, HookReply(to_agent=wording.correction(turn, failed, shared=shared))
    changed = _changed(turn, tree)
    locks = [path for path in changed if path.endswith(SURFACE_ENDINGS)]
    if locks and turn.setup.max_reruns and not turn.asked_about_locks:
        turn = turn._replace(asked_about_locks=True, open=True)
        return turn, HookReply(to_agent=wording.locks_changed(turn, locks))
    sentences = list(wording.problems(turn.setup.problems)) if edited else []
    failures: wording.Failures = [wording.failure(result) for result in failed]
    if failures:
        sentences.append(
            wording.gave_up(turn, failures) if edited else wording.failed_without_edits(failures)
        )
    elif failures := _standing(turn, tree, last):
        sentences.append(wording.still_failing(turn, failures))
    # What changed while the checks ran is an edit at the next stop.
    checked = tree._replace(digest=last.after) if results and last else tree
    closed = turn._replace(baseline=checked, reruns=0, open=False, asked_about_locks=False)
    return closed, _report(sentences, failures, changed)


def interrupted(turn: AgentTurn, tree: TreeDigest, last: LastRun | None) -> HookReply:
    """What is known without running anything, when a turn ends before its last stop."""
    sentences = []
    if failures := _standing(turn, tree, last):
        sentences.append(wording.still_failing(turn, failures))
    elif last and turn.reruns and (failures := last.failed):
        sentences.append(wording.not_rechecked(turn, failures))
    return _report(sentences, failures, _changed(turn, tree))


def _report(sentences: list[Sentence], failures: wording.Failures, changed: list[str]) -> HookReply:
    about_files = [wording.guarded_changed(changed)] if changed else []
    names = tuple(name for name, _ in failures)
    return HookReply("", (*sentences, *about_files), names, tuple(changed))


def _standing(turn: AgentTurn, tree: TreeDigest, last: LastRun | None) -> wording.Failures:
    return last.failed if turn.setup.enabled and last and last.after == tree.digest else ()


def _changed(turn: AgentTurn, tree: TreeDigest) -> list[str]:
    return differing(turn.baseline.guarded, tree.guarded) if turn.baseline else []


def differing(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return sorted({path for path, _ in before.items() ^ after.items()})


def _edited(turn: AgentTurn, tree: TreeDigest, last: LastRun | None) -> bool:
    if turn.baseline is None:
        return True
    only_checked = last and last.after == tree.digest and turn.baseline.digest in last.before
    return tree.digest != turn.baseline.digest and not only_checked
