"""Anthropic's Messages, and Amazon Bedrock, which serves them beside its own Converse."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable

from pytest_tool_surface.sources.agent.replies.wire import (
    MODEL,
    Json,
    ModelTurn,
    Response,
    as_events,
    as_json,
)

_CONVERSE_METADATA = {
    "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
    "metrics": {"latencyMs": 1},
}


def messages(body: Json, turn: ModelTurn) -> Response:
    if body.get("stream"):
        return as_events(_message_events(body, turn))
    return as_json(_message(body, turn))


def _message_events(body: Json, turn: ModelTurn) -> list[Json]:
    message = _message(body, turn)
    [block] = message["content"]
    if turn.call:
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.call.arguments)}
    else:
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": turn.text}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    return [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


def _message(body: Json, turn: ModelTurn) -> Json:
    block: Json = {"type": "text", "text": turn.text}
    if call := turn.call:
        block = {
            "type": "tool_use",
            "id": turn.id("toolu"),
            "name": call.name,
            "input": call.arguments,
        }
    return {
        "id": turn.id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body.get("model", MODEL),
        "content": [block],
        "stop_reason": "tool_use" if turn.call else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def converse(_: Json, turn: ModelTurn) -> Response:
    block: Json = {"text": turn.text}
    if call := turn.call:
        block = {
            "toolUse": {"toolUseId": turn.id("tooluse"), "name": call.name, "input": call.arguments}
        }
    output = {"message": {"role": "assistant", "content": [block]}}
    return as_json({"output": output, **_stop(turn), **_CONVERSE_METADATA})


def converse_stream(_: Json, turn: ModelTurn) -> Response:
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
        "metadata": _CONVERSE_METADATA,
    }
    return _frames(events.items())


def invoke_stream(body: Json, turn: ModelTurn) -> Response:
    events = [json.dumps(event).encode() for event in _message_events(body, turn)]
    return _frames(("chunk", {"bytes": base64.b64encode(event).decode()}) for event in events)


def _stop(turn: ModelTurn) -> Json:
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
