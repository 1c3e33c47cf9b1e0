"""`--surface-review`: asking about each change on a terminal, and approving those accepted."""

import sys
from collections.abc import Hashable, Sequence

import pytest

from pytest_tool_surface.core.compare.categories import APPROVABLE, listing
from pytest_tool_surface.core.impact import IMPACTS
from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.engine.results import Capture, Decision, Result
from pytest_tool_surface.engine.session import Session
from pytest_tool_surface.plugin.compat import suspend_capture
from pytest_tool_surface.plugin.items import SurfaceItem, assessor_of
from pytest_tool_surface.plugin.reporter import REPORTER
from pytest_tool_surface.plugin.run import Run
from pytest_tool_surface.review import terminal
from pytest_tool_surface.review.cards import card_of
from pytest_tool_surface.review.surfaces import host_notes

# The engine may still accept a broken rule, if the change that is approved removes the rule.
_WORTH_ASKING = {*APPROVABLE, "rule-violated"}
_ANSWERS = ("accept", "here", "skip", "quit")
_SYNONYMS = {"y": "accept", "yes": "accept", "n": "skip", "no": "skip"}


class InteractiveReview:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        self._config = config
        with suspend_capture(config, resume=False):  # pytest resumes it when collection begins.
            has_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
        if not has_terminal:
            raise pytest.UsageError(
                "--surface-review needs a terminal; without one, read --surface-explain and "
                "then use --surface-approve or --surface-approve-tool"
            )
        self._answers: dict[Hashable, bool] = {}  # By the change's key.
        self._remaining = 0  # Surfaces that have not run yet.
        self._has_quit = False
        run.approve = self._approve

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        items = [item for item in session.items if isinstance(item, SurfaceItem)]
        self._remaining = len(items)
        if self._config.pluginmanager.hasplugin("timeout"):  # Reading takes as long as it takes.
            for item in items:
                item.add_marker(pytest.mark.timeout(0), append=False)

    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._remaining -= isinstance(item, SurfaceItem)

    def _approve(self, session: Session, result: Result, second: Capture | None) -> Decision:
        """The lock is made from the frozen result that was shown, not from another capture."""
        verdict = result.verdict
        if not verdict.findings:
            return Decision(verdict)
        if rest := [name for name in verdict.categories if name not in _WORTH_ASKING]:
            return Decision(verdict, f"approval cannot fix {', '.join(rest)}")
        if self._has_quit:
            return Decision(verdict, "the review was ended before this surface")
        changes = assessor_of(self._config).run_changes(result.diff)
        with suspend_capture(self._config):
            self._introduce(result)
            if result.lock is None or not changes:  # Such a surface is approved whole.
                accepted = list(changes) if self._ask_whole(result, changes) else None
            else:
                accepted = self._ask_each(changes) or None
        if accepted is None:
            return Decision(verdict, "no change was accepted")
        seen = result.capture.observation
        is_transient = seen is not None and seen.latest.transient_tools
        if len(accepted) == len(changes) and not is_transient:
            return session.approve(result, second)
        # Two definitions of one name can be accepted only together.
        skipped = {name for change in set(changes) - set(accepted) for name in change.name_hashes}
        tools = {name for change in accepted for name in change.name_hashes} - skipped
        return session.approve(result, second, tools)

    def _introduce(self, result: Result) -> None:
        manifest = self._config.stash[REPORTER].shown(result.surfaces.path)
        writer = self._config.get_terminal_writer()
        writer.line()
        writer.sep("-", f"{manifest}::{result.surface_id}", bold=True)
        writer.line(listing(result.verdict.categories))
        notes = host_notes(result.diff.old, result.diff.new)
        warnings = (note._replace(text=f"warning: {note.text}") for note in notes)
        lines = terminal.render_notes(warnings, writer.fullwidth)
        writer.write(terminal.as_text(lines, writer.hasmarkup, sys.stdout.encoding))

    def _ask_whole(self, result: Result, changes: Sequence[Change]) -> bool:
        self._show(changes)
        question = "Lock this new surface?" if result.lock is None else "Approve this surface?"
        if result.diff.new is None:
            question = "Drop this surface from the lock?"
        return self._ask(question, shared=False) == "accept"

    def _ask_each(self, changes: Sequence[Change]) -> list[Change]:
        accepted: list[Change] = []
        ordered = sorted(
            changes, key=lambda change: (change.kind == "policy", IMPACTS.index(change.impact))
        )
        for number, change in enumerate(ordered, 1):
            if self._has_quit:
                break
            if change.key in self._answers:
                is_accepted = self._answers[change.key]
                self._show([change], f"{'accepted' if is_accepted else 'skipped'} as before")
            elif change.kind == "policy" and len(accepted) < number - 1:
                is_accepted = False
                self._show(
                    [change], "skipped, since it can be approved only with every other change"
                )
            else:
                self._show([change])
                answer = self._ask(
                    f"Change {number} of {len(ordered)}:", shared=self._remaining > 0
                )
                is_accepted = answer in ("accept", "here")
                if answer != "here":
                    self._answers[change.key] = is_accepted
            if is_accepted:
                accepted.append(change)
        return accepted

    def _show(self, changes: Sequence[Change], outcome: str = "") -> None:
        """With an `outcome`, only the headline is shown."""
        writer = self._config.get_terminal_writer()
        lines = list(terminal.render_cards(map(card_of, changes), writer.fullwidth))
        lines = [[*lines[0], ("gap", f"  ({outcome})")]] if outcome else [[], *lines]
        writer.write(terminal.as_text(lines, writer.hasmarkup, sys.stdout.encoding))

    def _ask(self, question: str, *, shared: bool) -> str:
        choices = "[a]ccept in every surface, only [h]ere" if shared else "[a]ccept"
        answers = [answer for answer in _ANSWERS if shared or answer != "here"]
        writer = self._config.get_terminal_writer()
        while True:
            writer.write(f"{question} {choices}, [s]kip or [q]uit? ", flush=True, bold=True)
            line = sys.stdin.readline()
            typed = line.strip().lower() if line else "quit"
            for answer in answers:
                if _SYNONYMS.get(typed, typed) in (answer, answer[0]):
                    self._has_quit = answer == "quit"
                    return answer
            letters = ", ".join(answer[0] for answer in answers)
            writer.line(f"Type one of the letters {letters}, and then Enter.")
