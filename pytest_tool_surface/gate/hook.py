"""The hook protocol of Claude Code and Codex: one JSON event in, at most one JSON answer out."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.gate import state, turns, wording, worktrees
from pytest_tool_surface.gate.model import MARK

STARTS = ("SessionStart", "UserPromptSubmit", "SubagentStart")
STOPS = ("Stop", "SubagentStop")


class HookEvent(NamedTuple):
    name: str
    session: str
    cwd: str
    subagent: str
    prompt_id: str
    injected: bool  # A "prompt" that the user did not type.


def parse_event(data: bytes) -> HookEvent | None:
    """Returns None for an event that the gate does not handle."""
    payload = parse_json(data, "INVALID_PAYLOAD", "the hook's input")
    if not isinstance(payload, dict):
        raise InvalidInputError("INVALID_PAYLOAD", "the hook's input is not a JSON object")

    def text(key: str, *, required: bool = False) -> str:
        value = payload.get(key)
        if required and not (value and isinstance(value, str) and "\0" not in value):
            raise InvalidInputError("INVALID_PAYLOAD", f"the hook's input has no usable {key}")
        return value if isinstance(value, str) else ""

    name = text("hook_event_name", required=True)
    if name not in STARTS + STOPS:
        return None
    return HookEvent(
        name,
        text("session_id", required=True),
        text("cwd", required=True),
        text("agent_id", required=name.startswith("Subagent")),
        text("prompt_id") or text("turn_id"),
        text("prompt").lstrip().startswith((MARK, "<task-notification>")),
    )


def answer(event: HookEvent, settings_file: Path | None, deadline: float) -> dict[str, Any]:
    """The reply has only keys that both hosts know for the event, because Codex rejects others."""
    agent = turns.Agent(event.session, _project(Path(event.cwd)), settings_file, event.subagent)
    reply: dict[str, Any] = {}
    if event.name in STOPS:
        decision = turns.stop(agent, deadline)
        if decision.to_agent:
            reply = {"decision": "block", "reason": decision.to_agent}
    else:
        previous = state.load_turn(agent.key)
        if event.injected and previous:
            return {}
        waiting = event.name == "SessionStart"
        decision = turns.start(agent, event.prompt_id, waiting=waiting)
        # Context stays in the conversation until it is cleared or compacted: a SessionStart.
        known = previous and not waiting and wording.briefing(previous.setup) == decision.to_agent
        if decision.to_agent and not known:
            context = {"hookEventName": event.name, "additionalContext": decision.to_agent}
            reply = {"hookSpecificOutput": context}
    return reply | ({"systemMessage": decision.to_user} if decision.to_user else {})


def _project(cwd: Path) -> Path:
    """The agent's project. Claude Code's `cwd` follows every `cd`, so it may be a subfolder."""
    cwd = cwd.resolve()
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd).resolve()
    project = worktrees.counterpart(project, cwd) or project
    return project if cwd.is_relative_to(project) else cwd
