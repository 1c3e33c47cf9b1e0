"""What the model says in one turn, and the encodings that providers share."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

MODEL = "stand-in"
DEFAULT_TEXT = "OK"
# Part of every id that we issue, so that a reference to another conversation stands out.
ID_MARK = "_standin"

Json = dict[str, Any]


class ToolCall(NamedTuple):
    name: str
    arguments: Json
    namespace: str | None = None


class ModelTurn(NamedTuple):
    """Text, or else one tool call."""

    number: int
    text: str = DEFAULT_TEXT
    call: ToolCall | None = None

    def id(self, prefix: str) -> str:
        """Unique in a run, because frameworks treat two messages with one id as one."""
        return f"{prefix}{ID_MARK}{self.number}"


class Response(NamedTuple):
    content_type: str
    content: bytes
    status: int = 200


def as_json(value: object, status: int = 200) -> Response:
    return Response("application/json", json.dumps(value).encode(), status)


def as_events(events: Iterable[Json], last: str = "") -> Response:
    """Server-sent events."""
    blocks = []
    for event in events:
        name = event.get("type") or event.get("event_type")
        blocks.append((f"event: {name}\n" if name else "") + f"data: {json.dumps(event)}\n\n")
    return Response("text/event-stream", "".join([*blocks, last]).encode())


def refusal(status: int, message: str) -> Response:
    """An error that every provider's client can read."""
    error = {"type": "invalid_request_error", "code": status, "message": message}
    return as_json({"type": "error", "message": message, "error": error}, status)
