"""Cohere's Chat, version 2."""

from pytest_tool_surface.sources.agent.replies.openai import function_call
from pytest_tool_surface.sources.agent.replies.wire import (
    Json,
    Response,
    Turn,
    as_events,
    as_json,
)


def chat(body: Json, turn: Turn) -> Response:
    tokens = {"input_tokens": 1, "output_tokens": 1}
    end = {
        "finish_reason": "TOOL_CALL" if turn.call else "COMPLETE",
        "usage": {"tokens": tokens, "billed_units": tokens},
    }
    if turn.call:
        kind, key, part = "tool-call", "tool_calls", function_call(turn)
        empty = part | {"function": part["function"] | {"arguments": ""}}
        delta = {"function": {"arguments": part["function"]["arguments"]}}
    else:
        kind, key, part = "content", "content", {"type": "text", "text": turn.text}
        empty, delta = part | {"text": ""}, part
    if not body.get("stream"):
        return as_json(
            {"id": turn.id("chat"), "message": {"role": "assistant", key: [part]}, **end}
        )
    events: list[Json] = [
        {
            "type": "message-start",
            "id": turn.id("chat"),
            "delta": {"message": {"role": "assistant"}},
        },
        {"type": f"{kind}-start", "index": 0, "delta": {"message": {key: empty}}},
        {"type": f"{kind}-delta", "index": 0, "delta": {"message": {key: delta}}},
        {"type": f"{kind}-end", "index": 0},
        {"type": "message-end", "delta": end},
    ]
    return as_events(events, last="data: [DONE]\n\n")
