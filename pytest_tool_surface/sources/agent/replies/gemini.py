"""Gemini's generateContent and Interactions."""

import json

from pytest_tool_surface.sources.agent.replies.wire import (
    MODEL,
    Json,
    ModelTurn,
    Response,
    as_events,
    as_json,
)


def generate(_: Json, turn: ModelTurn) -> Response:
    return as_json(_candidates(turn))


def generate_array(_: Json, turn: ModelTurn) -> Response:
    return as_json([_candidates(turn)])


def generate_events(_: Json, turn: ModelTurn) -> Response:
    return as_events([_candidates(turn)])


def _candidates(turn: ModelTurn) -> Json:
    part: Json = {"text": turn.text}
    if turn.call:
        part = {"functionCall": {"name": turn.call.name, "args": turn.call.arguments}}
    content = {"role": "model", "parts": [part]}
    return {
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
        "modelVersion": MODEL,
        "responseId": turn.id("response"),
    }


def interactions(body: Json, turn: ModelTurn) -> Response:
    head = {"id": turn.id("interaction"), "model": body.get("model", MODEL)}
    if call := turn.call:
        empty: Json = {
            "type": "function_call",
            "id": turn.id("call"),
            "name": call.name,
            "arguments": {},
        }
        delta = {"type": "arguments_delta", "arguments": json.dumps(call.arguments)}
        step, status = empty | {"arguments": call.arguments}, "requires_action"
    else:
        empty, delta = {"type": "model_output"}, {"type": "text", "text": turn.text}
        step, status = empty | {"content": [delta]}, "completed"
    done = {**head, "status": status, "steps": [step]}
    if not body.get("stream"):
        return as_json(done)
    events: list[Json] = [
        {"event_type": "interaction.created", "interaction": {**head, "status": "in_progress"}},
        {"event_type": "step.start", "index": 0, "step": empty},
        {"event_type": "step.delta", "index": 0, "delta": delta},
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": done},
    ]
    return as_events(events)
