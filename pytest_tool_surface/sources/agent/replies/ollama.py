"""Ollama's chat."""

import json

from pytest_tool_surface.sources.agent.replies.wire import MODEL, Json, Response, Turn, as_json

# Clients ask whether a model can call tools before they send any.
MODEL_DETAILS = {
    "capabilities": ["completion", "tools"],
    "template": "{{ .Tools }}",
    "model_info": {},
}


def chat(body: Json, turn: Turn) -> Response:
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
