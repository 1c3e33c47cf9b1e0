"""Amazon Bedrock's Converse, and its stream of Anthropic's events."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable

from pytest_tool_surface.sources.agent.replies.anthropic import message_events
from pytest_tool_surface.sources.agent.replies.wire import Json, Response, Turn, as_json

_METADATA = {
    "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
    "metrics": {"latencyMs": 1},
}


def converse(_: Json, turn: Turn) -> Response:
    block: Json = {"text": turn.text}
    if call := turn.call:
        block = {
            "toolUse": {"toolUseId": turn.id("tooluse"), "name": call.name, "input": call.arguments}
        }
    output = {"message": {"role": "assistant", "content": [block]}}
    return as_json({"output": output, **_stop(turn), **_METADATA})


def converse_stream(_: Json, turn: Turn) -> Response:
    events: dict[str, Json] = {"messageStart": {"role": "assistant"}}
    delta: Json = {"text": turn.text}
    if call := turn.call:
        start = {"toolUse": {"toolUseId": turn.id("tooluse"), "name": call.name}}
        events["contentBlockStart"] = {"contentBlockIndex": 0, "start": start}
        delta = {"toolUse": {"input": json.dumps(call.arguments)}}
    events |= {
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": delta},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": _stop(turn),
        "metadata": _METADATA,
    }
    return _frames(events.items())


def invoke_stream(body: Json, turn: Turn) -> Response:
    encoded = [base64.b64encode(json.dumps(each).encode()) for each in message_events(body, turn)]
    return _frames(("chunk", {"bytes": event.decode()}) for event in encoded)


def _stop(turn: Turn) -> Json:
    return {"stopReason": "tool_use" if turn.call else "end_turn"}


def _frames(events: Iterable[tuple[str, Json]]) -> Response:
    content = b"".join(_frame(kind, json.dumps(event).encode()) for kind, event in events)
    return Response("application/vnd.amazon.eventstream", content)


def _frame(kind: str, payload: bytes) -> bytes:
    """One message of an AWS event stream: two lengths, a checksum, headers, payload, a checksum."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    string_type = 7
    headers = b"".join(
        bytes([len(name), *name.encode(), string_type, 0, len(value), *value.encode()])
        for name, value in fields.items()
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
