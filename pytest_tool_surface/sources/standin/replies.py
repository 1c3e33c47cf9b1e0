"""What each provider's API would answer, if its model only ever said one word."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

TEXT = "OK"
MODEL = "stand-in"
MESSAGE_ID = "msg_0"
RESPONSE_ID = "resp_0"

Json = dict[str, Any]


class Reply(NamedTuple):
    content_type: str
    content: bytes
    status: int = 200


def as_json(value: object, status: int = 200) -> Reply:
    return Reply("application/json", json.dumps(value).encode(), status)


def refusal(status: int, message: str) -> Reply:
    """An error that every provider's client can read."""
    error = {"type": "invalid_request_error", "code": status, "message": message}
    return as_json({"type": "error", "message": message, "error": error}, status)


def generation(target: str, body: Json) -> Reply | None:
    """The answer to a POST that asks a model for output; None if `target` does not."""
    url = urlsplit(target)
    path = unquote(url.path).rstrip("/")
    for suffix, answer in _GENERATIONS.items():
        if path.endswith(suffix) and "/threads/" not in path:
            return answer(body)
    if path.endswith(":streamGenerateContent"):
        sse = parse_qs(url.query).get("alt") == ["sse"]
        return _events([_GEMINI]) if sse else as_json([_GEMINI])
    # Bedrock's raw calls carry each maker's own body; Anthropic's is the one that we know.
    if path.endswith("/invoke") and "anthropic_version" in body:
        return _messages(body)
    if path.endswith("/invoke-with-response-stream") and "anthropic_version" in body:
        encoded = [base64.b64encode(json.dumps(e).encode()) for e in _message_events(body)]
        return _frames(("chunk", {"bytes": event.decode()}) for event in encoded)
    return None


def preliminary(method: str, target: str) -> Reply | None:
    """The answer to a token count or a question about models; None for anything else."""
    path = unquote(urlsplit(target).path).rstrip("/")
    if path.endswith(("/count_tokens", "/input_tokens", ":countTokens", "/count-tokens")):
        counts = dict.fromkeys(["input_tokens", "inputTokens", "totalTokens"], 1)
        return as_json({"object": "response.input_tokens", **counts})
    if method == "GET" and path.endswith("/models"):
        models = [_model(MODEL)]
        return as_json({"object": "list", "data": models, "models": models, "has_more": False})
    if method == "GET" and (named := re.search("/models/(.+)", path)):
        return as_json(_model(named[1]))
    return None


def _model(name: str) -> Json:
    openai = {"id": name, "object": "model", "created": 0, "owned_by": MODEL}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    gemini = {"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]}
    return openai | anthropic | gemini


def _events(events: Iterable[Json], last: str = "") -> Reply:
    blocks = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return Reply("text/event-stream", "".join([*blocks, last]).encode())


def _chat(body: Json) -> Reply:
    head = {"id": "chatcmpl-0", "created": 1, "model": body.get("model", MODEL)}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    message = {"role": "assistant", "content": TEXT}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return as_json({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage},
    ]
    return _events(chunks, last="data: [DONE]\n\n")


def _responses(body: Json) -> Reply:
    part = {"type": "output_text", "text": TEXT, "annotations": [], "logprobs": []}
    item = {"id": MESSAGE_ID, "type": "message", "role": "assistant", "status": "completed"}
    done = {**item, "content": [part]}
    response = {
        "id": RESPONSE_ID,
        "object": "response",
        "created_at": 1,
        "model": body.get("model", MODEL),
        "status": "completed",
        "output": [done],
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
    empty = {**item, "status": "in_progress", "content": []}
    place = {"item_id": MESSAGE_ID, "output_index": 0, "content_index": 0}
    steps: dict[str, Json] = {
        "created": {"response": begun},
        "in_progress": {"response": begun},
        "output_item.added": {"output_index": 0, "item": empty},
        "content_part.added": {**place, "part": {**part, "text": ""}},
        "output_text.delta": {**place, "delta": TEXT, "logprobs": []},
        "output_text.done": {**place, "text": TEXT, "logprobs": []},
        "content_part.done": {**place, "part": part},
        "output_item.done": {"output_index": 0, "item": done},
        "completed": {"response": response},
    }
    return _events(
        {"type": f"response.{step}", "sequence_number": number, **fields}
        for number, (step, fields) in enumerate(steps.items())
    )


def _message(body: Json) -> Json:
    return {
        "id": MESSAGE_ID,
        "type": "message",
        "role": "assistant",
        "model": body.get("model", MODEL),
        "content": [{"type": "text", "text": TEXT}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _message_events(body: Json) -> list[Json]:
    stop = {"stop_reason": "end_turn", "stop_sequence": None}
    return [
        {"type": "message_start", "message": _message(body) | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": TEXT}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


def _messages(body: Json) -> Reply:
    return _events(_message_events(body)) if body.get("stream") else as_json(_message(body))


_GEMINI = {
    "candidates": [
        {
            "index": 0,
            "content": {"role": "model", "parts": [{"text": TEXT}]},
            "finishReason": "STOP",
        }
    ],
    "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    "modelVersion": MODEL,
    "responseId": "0",
}
_CONVERSE_METADATA = {
    "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
    "metrics": {"latencyMs": 1},
}


def _converse(_: Json) -> Reply:
    output = {"message": {"role": "assistant", "content": [{"text": TEXT}]}}
    return as_json({"output": output, "stopReason": "end_turn", **_CONVERSE_METADATA})


def _converse_stream(_: Json) -> Reply:
    events: dict[str, Json] = {
        "messageStart": {"role": "assistant"},
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": TEXT}},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": {"stopReason": "end_turn"},
        "metadata": _CONVERSE_METADATA,
    }
    return _frames(events.items())


def _frames(events: Iterable[tuple[str, Json]]) -> Reply:
    content = b"".join(_frame(kind, json.dumps(event).encode()) for kind, event in events)
    return Reply("application/vnd.amazon.eventstream", content)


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


_GENERATIONS: dict[str, Callable[[Json], Reply]] = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/messages": _messages,
    ":generateContent": lambda _: as_json(_GEMINI),
    "/converse": _converse,
    "/converse-stream": _converse_stream,
}
