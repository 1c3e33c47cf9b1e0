"""What each request to the model held, rebuilt from a log that records only changes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.dsh.log import Header, LogEvent, damaged
from pytest_tool_surface.sources.saved.shapes import invalid, read_tools

_REPLIES = frozenset(["assistant/message", "assistant/attempt", "assistant/chunk"])
# The first prompt and the newest ones: only these can come into force again.
_MAX_PROMPTS = 64


class Request(NamedTuple):
    """One request may be reported several times: when it is sent, and when it is answered."""

    time: int
    # Counts up when the harness takes the session up again, perhaps as another release.
    start: int
    preset: str | None
    permission: str | None
    tools: list[Tool]
    prompt: str


def requests_in(header: Header, events: Iterable[LogEvent]) -> Iterator[Request]:
    """The session's own requests. Inherited events set the state that they start from."""
    session = _Session(header)
    for event in events:
        if event.unknown:
            raise SourceError(
                f"{event.place} is an event of a newer harness, which may change what the model "
                "is shown; upgrade pytest-tool-surface"
            )
        if event.type in ("step/end", "session/end-seed"):
            yield from session.unanswered()
        session.apply(event)
        if not event.inherited and (event.type == "request/header" or event.type in _REPLIES):
            yield session.request(event)
    yield from session.unanswered()


class _Session:
    def __init__(self, header: Header) -> None:
        self._time = self._start = 0
        # A switch while the model is answering holds from the next request on.
        self._preset = self._next_preset = header.agent_preset
        self._permission: str | None = None
        self._next_permission: str | None = None
        self._tools: list[Tool] | None = None
        self._tools_are_current = False
        self._prompts: dict[int, str] = {}  # By sequence number; the last one is in force.
        self._unreported_prompt: LogEvent | None = None

    def apply(self, event: LogEvent) -> None:
        if event.type in ("step/start", "request/header"):
            self._preset, self._permission = self._next_preset, self._next_permission
        if event.type == "request/header":
            self._apply_header(event)
        elif event.type == "system/message":
            self._apply_prompt(event)
        elif event.type == "user/message" and len(self._prompts) > 1:
            self._drop_replaced(event)  # A summary can swallow the later prompts.
        elif event.type == "sandbox/mode":
            self._next_permission = _text(event, "mode")
        elif event.type == "agent-preset/selected":
            self._next_preset = _text(event, "agentPreset")
        elif event.type == "session/end-seed":
            self._start += 1
            self._tools_are_current, self._unreported_prompt = False, None

    def request(self, event: LogEvent) -> Request:
        if self._tools is None:
            raise damaged(event.place, "answers a request that the log does not hold")
        # The order of events is the truth, also where the clock was set back.
        self._time = max(self._time, event.time)
        self._unreported_prompt = None
        prompt = next(reversed(self._prompts.values()), "")
        return Request(self._time, self._start, self._preset, self._permission, self._tools, prompt)

    def unanswered(self) -> Iterator[Request]:
        """A new prompt is logged as its request leaves, so it was shown even without a reply.

        After a restart a header always follows, and the old tools never go with the new prompt.
        """
        if self._unreported_prompt is not None and self._tools_are_current:
            yield self.request(self._unreported_prompt)

    def _apply_header(self, event: LogEvent) -> None:
        data = event.read_data()
        header = data.get("header")
        if not isinstance(header, dict) or not isinstance(header.get("system", ""), str):
            raise damaged(event.place, "is not a request header")
        try:
            self._tools = read_tools(header.get("tools", []))
        except SourceError as error:
            raise invalid(f"{event.place}: {error.message}") from None
        self._tools_are_current = True
        if data.get("reason") in ("initial", "resume"):
            self._start += 1
        if "system" in header or -1 in self._prompts:  # Format 0 keeps the prompt here.
            self._prompts = {-1: header.get("system", "")}

    def _apply_prompt(self, event: LogEvent) -> None:
        message = event.read_data().get("message")
        blocks: Any = message.get("content") if isinstance(message, dict) else None
        if not isinstance(blocks, list) or not all(
            isinstance(block, dict) and isinstance(block.get("text"), str) for block in blocks
        ):
            raise damaged(event.place, "is not a system prompt of text")
        self._drop_replaced(event)
        if text := "\n".join(block["text"] for block in blocks):
            self._prompts[event.seq] = text
        if len(self._prompts) > _MAX_PROMPTS:
            del self._prompts[list(self._prompts)[1]]
        self._unreported_prompt = None if event.inherited else event

    def _drop_replaced(self, event: LogEvent) -> None:
        for span in event.read_replaced():
            self._prompts = {seq: text for seq, text in self._prompts.items() if seq not in span}


def _text(event: LogEvent, key: str) -> str:
    value = event.read_data().get(key)
    if not isinstance(value, str):
        raise damaged(event.place, f"has no {key}")
    return value
