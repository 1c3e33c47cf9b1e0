"""The gate's values.

They are named tuples because a hook starts Python twice a turn, and `dataclasses` is slow to
import.
"""

from collections.abc import Sequence
from typing import NamedTuple

MARK = "[tool-surface gate]"
DEFAULT_TIMEOUT_MS = 120_000


class Check(NamedTuple):
    name: str
    command: str
    timeout_ms: int = DEFAULT_TIMEOUT_MS
    surfaces: bool = False  # If so, `command` only describes what `gate.surfaces` runs.


class Setup(NamedTuple):
    """The settings and checks of a project, as read at one moment. Paths are absolute."""

    root: str
    settings_file: str
    cwd: str
    checks: tuple[Check, ...] = ()
    problems: tuple[str, ...] = ()  # Why the checks may be fewer than the user meant.
    enabled: bool = True
    max_reruns: int = 2
    output_chars: int = 6000
    include_subagents: bool = False
    stop_on_first_failure: bool = True


class CheckOutcome(NamedTuple):
    check: Check
    exit_code: int  # -1 if it could not start or was killed.
    timed_out: bool
    output: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class TreeDigest(NamedTuple):
    """A work tree, reduced to what the gate compares."""

    digest: str
    guarded: dict[str, str]  # The digests of the lock files, the plans and the gate's settings.


class AgentTurn(NamedTuple):
    """An agent's turn in one work tree."""

    setup: Setup
    baseline: TreeDigest | None  # None if the start was not seen, so anything may have been edited.
    started: float
    reruns: int = 0
    open: bool = True
    prompt_id: str = ""
    session: str = ""
    asked_about_locks: bool = False  # The agent was sent back because a lock or plan changed.
    worktrees: tuple["AgentTurn", ...] = ()  # The same turn in the agent's other work trees.


class LastRun(NamedTuple):
    """The latest run of all of a project's checks, whoever asked for it."""

    key: str  # A digest of what was run.
    before: list[str]  # Trees that differ from `after` only by the checks' own files.
    after: str
    passed: bool
    finished: float
    products: list[str]  # Files that a run of the checks created.
    failed: Sequence[Sequence[str]] = ()  # The name of each check that failed, and how it did.


class Sentence(NamedTuple):
    """For the user. `key` and `values` let the harness's page say it in another language."""

    text: str
    key: str
    values: tuple[object, ...] = ()


class HookReply(NamedTuple):
    to_agent: str = ""  # At a stop, any text sends the agent back.
    sentences: tuple[Sentence, ...] = ()
    # What the sentences report when a turn ends, for a host that can display it.
    failed: tuple[str, ...] = ()  # The names of the checks that failed.
    changed: tuple[str, ...] = ()  # The lock files, plans and gate settings that changed.

    @property
    def to_user(self) -> str:
        text = "\n".join(sentence.text for sentence in self.sentences)
        return text and f"{MARK} {text}"
