"""Anthropic's Messages."""

import json

from pytest_tool_surface.sources.agent.replies.wire import (
    MODEL,
    Json,
    Response,
    Turn,
    as_events,
    as_json,
)


def messages(body: Json, turn: Turn) -> Response:
    if body.get("stream"):
        return as_events(message_events(body, turn))
    return as_json(_message(body, turn))


def message_events(body: Json, turn: Turn) -> list[Json]:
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


def _message(body: Json, turn: Turn) -> Json:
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
