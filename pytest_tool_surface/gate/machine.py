"""The state machine of a turn, the same for every host. No I/O.

A turn begins with a setup and a baseline. At a stop the checks run if the tree was edited or the
agent was sent back, unless this very tree has passed since the turn began. A failure sends the
agent back, at most `max_reruns` times. Any other stop closes the turn and moves the baseline, so
that work which no prompt announces (a background job waking the agent) is held as well.
"""

from collections.abc import Sequence

from pytest_tool_surface.gate import wording
from pytest_tool_surface.gate.model import Decision, LastRun, Result, Tree, Turn


def begin(previous: Turn | None, fresh: Turn) -> Turn:
    """An interrupted turn never reached a stop, so the next one answers for its edits."""
    if previous and previous.open and previous.baseline and previous.setup.root == fresh.setup.root:
        return fresh._replace(baseline=previous.baseline)
    return fresh


def needs_checks(turn: Turn, tree: Tree, last: LastRun | None) -> bool:
    if not turn.setup.enabled or not (turn.reruns or _edited(turn, tree, last)):
        return False
    return not (last and last.passed and last.after == tree.digest and last.finished > turn.started)


def conclude(
    turn: Turn, tree: Tree, last: LastRun | None, results: Sequence[Result]
) -> tuple[Turn, Decision]:
    """`tree` and `last` are as the checks left them; `results` is empty if none had to run."""
    failed = [result for result in results if not result.ok]
    edited = _edited(turn, tree, last)
    if failed and edited and turn.reruns < turn.setup.max_reruns:
        turn = turn._replace(reruns=turn.reruns + 1, open=True)
        return turn, Decision(to_agent=wording.correction(turn, failed))
    notices = list(turn.setup.problems) if edited else []
    if failed:
        notices.append(wording.gave_up(turn, failed) if edited else wording.not_its_doing(failed))
    if turn.baseline and (changed := differing(turn.baseline.guarded, tree.guarded)):
        notices.append(wording.guarded_changed(changed))
    # What changed while the checks ran is an edit at the next stop.
    checked = tree._replace(digest=last.after) if results and last else tree
    closed = turn._replace(baseline=checked, reruns=0, open=False)
    return closed, Decision(to_user=wording.notice(notices))


def differing(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return sorted({path for path, _ in before.items() ^ after.items()})


def _edited(turn: Turn, tree: Tree, last: LastRun | None) -> bool:
    if turn.baseline is None:
        return True
    only_checked = last and last.after == tree.digest and turn.baseline.digest in last.before
    return tree.digest != turn.baseline.digest and not only_checked
