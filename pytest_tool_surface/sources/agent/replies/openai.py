"""OpenAI's Chat Completions and Responses, and the similar chat APIs of Cohere and Ollama."""

import json

from pytest_tool_surface.sources.agent.replies.wire import (
    MODEL,
    Json,
    ModelTurn,
    Response,
    as_events,
    as_json,
)

# Ollama's clients ask whether a model can call tools before they send any.
OLLAMA_MODEL_DETAILS = {
    "capabilities": ["completion", "tools"],
    "template": "{{ .Tools }}",
    "model_info": {},
}


def chat(body: Json, turn: ModelTurn) -> Response:
    head = {"id": turn.id("chatcmpl"), "created": 1, "model": body.get("model", MODEL)}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    message: Json = {"role": "assistant", "content": turn.text}
    finish = "stop"
    if turn.call:
        call = _function_call(turn) | ({"index": 0} if body.get("stream") else {})
        message, finish = message | {"content": None, "tool_calls": [call]}, "tool_calls"
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return as_json({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
    ]
    return as_events(chunks, last="data: [DONE]\n\n")


def _function_call(turn: ModelTurn) -> Json:
    assert turn.call is not None
    function = {"name": turn.call.name, "arguments": json.dumps(turn.call.arguments)}
    return {"id": turn.id("call"), "type": "function", "function": function}


def responses(body: Json, turn: ModelTurn) -> Response:
    item, item_events = _call_item(turn) if turn.call else _text_item(turn)
    response = {
        "id": turn.id("resp"),
        "object": "response",
        "created_at": 1,
        "model": body.get("model", MODEL),
        "status": "completed",
        "output": [item],
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": False,
        "usage": {
            "input_tokens": 1,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 1,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 2,
        },
    }
    if not body.get("stream"):
        return as_json(response)
    begun: Json = {**response, "status": "in_progress", "output": [], "usage": None}
    empty: Json = {"arguments": ""} if turn.call else {"content": []}
    events: dict[str, Json] = {
        "created": {"response": begun},
        "in_progress": {"response": begun},
        "output_item.added": {"output_index": 0, "item": item | empty | {"status": "in_progress"}},
        **item_events,
        "output_item.done": {"output_index": 0, "item": item},
        "completed": {"response": response},
    }
    return as_events(
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(events.items())
    )


def _text_item(turn: ModelTurn) -> tuple[Json, dict[str, Json]]:
    """An output item, and the events that stream its content."""
    part = {"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}
    item = {"id": turn.id("msg"), "type": "message", "role": "assistant", "status": "completed"}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    return {**item, "content": [part]}, {
        "content_part.added": {**place, "part": {**part, "text": ""}},
        "output_text.delta": {**place, "delta": turn.text, "logprobs": []},
        "output_text.done": {**place, "text": turn.text, "logprobs": []},
        "content_part.done": {**place, "part": part},
    }


def _call_item(turn: ModelTurn) -> tuple[Json, dict[str, Json]]:
    assert turn.call is not None
    function = _function_call(turn)["function"]
    item = {"id": turn.id("fc"), "call_id": turn.id("call"), "type": "function_call", **function}
    if turn.call.namespace:
        item["namespace"] = turn.call.namespace
    place = {"item_id": item["id"], "output_index": 0}
    return {**item, "status": "completed"}, {
        "function_call_arguments.delta": {**place, "delta": function["arguments"]},
        "function_call_arguments.done": {**place, **function},
    }


def cohere_chat(body: Json, turn: ModelTurn) -> Response:
    tokens = {"input_tokens": 1, "output_tokens": 1}
    end = {
        "finish_reason": "TOOL_CALL" if turn.call else "COMPLETE",
        "usage": {"tokens": tokens, "billed_units": tokens},
    }
    if turn.call:
        kind, key, part = "tool-call", "tool_calls", _function_call(turn)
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


def ollama_chat(body: Json, turn: ModelTurn) -> Response:
    head = {"model": body.get("model", MODEL), "created_at": "1970-01-01T00:00:00Z"}
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 1, "eval_count": 1}
    empty = {"role": "assistant", "content": ""}
    message: Json = {**empty, "content": turn.text}
    if turn.call:
        function = {"name": turn.call.name, "arguments": turn.call.arguments}
        message = {**empty, "tool_calls": [{"id": turn.id("call"), "function": function}]}
    if body.get("stream") is False:  # Ollama streams by default.
        return as_json({**head, "message": message, **end})
    lines = [{**head, "message": message, "done": False}, {**head, "message": empty, **end}]
    content = "".join(json.dumps(line) + "\n" for line in lines)
    return Response("application/x-ndjson", content.encode())
