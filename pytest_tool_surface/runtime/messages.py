"""JSON-RPC lines as the guard reads and writes them, and the requests that it makes itself."""

import json
import queue
import time
from collections.abc import Iterator
from itertools import count
from typing import Any

from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.runtime.relay import Pipe
from pytest_tool_surface.sources.saved.shapes import without

Message = dict[str, Any]

# By the key of a list in a result: the method that asks for it, and what a lock calls it.
LISTS = {
    "tools": ("tools/list", "tools"),
    "prompts": ("prompts/list", "prompts"),
    "resources": ("resources/list", "resources"),
    "resourceTemplates": ("resources/templates/list", "resources"),
}
REVISION = "io.modelcontextprotocol/protocolVersion"
LOCKED_KEYS = {key.casefold(): key for key in (*LISTS, "instructions")}
_OUR_ID = "tool-surface-guard-"


class OwnRequests:
    def __init__(self, server: Pipe) -> None:
        self._server = server
        self._numbers = count(1)
        self._waiting: dict[str, queue.SimpleQueue[Message]] = {}

    def pages(self, key: str, like: Message, deadline: float) -> Iterator[list[Any]]:
        """As many pages of a list as come in time. `like` is a request that the host sent."""
        meta = params_of(like).get("_meta")
        is_stateless = isinstance(meta, dict) and REVISION in meta
        params = {"_meta": without(meta, ["progressToken"])} if meta and is_stateless else {}
        room = MAX_TOOLS
        while room > 0:
            result = self._request(LISTS[key][0], params, deadline).get("result")
            if not (isinstance(result, dict) and isinstance(result.get(key), list)):
                return
            yield result[key]
            if not result.get("nextCursor") or result["nextCursor"] == params.get("cursor"):
                return
            params = {**params, "cursor": result["nextCursor"]}
            room -= len(result[key]) or 1

    def deliver(self, reply: Message) -> None:
        if waiting := self._waiting.get(reply["id"]):
            waiting.put(reply)

    def _request(self, method: str, params: Message, deadline: float) -> Message:
        our_id = f"{_OUR_ID}{next(self._numbers)}"
        replies = self._waiting[our_id] = queue.SimpleQueue()
        self._server.write(
            as_line({"jsonrpc": "2.0", "id": our_id, "method": method, "params": params})
        )
        try:
            return replies.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            return {}
        finally:
            del self._waiting[our_id]


class _WithRepeatedKey(dict[str, Any]):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _WithRepeatedKey(members)


# Lenient, because what a tool returns is not ours to judge.
_decode = json.JSONDecoder(object_pairs_hook=_object, strict=False).decode


def read_messages(line: bytes) -> list[Message] | None:
    try:
        value = _decode(line.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    messages = value if isinstance(value, list) else [value]
    return messages if all(isinstance(message, dict) for message in messages) else None


def is_ambiguous(message: Message) -> bool:
    """Parsers differ on a repeated key, and Go's ignores the case of keys."""
    result = message.get("result")
    return (
        _WithRepeatedKey in (type(message), type(result))
        or any(key != "result" == key.casefold() for key in message)
        or (type(result) is dict and any(LOCKED_KEYS.get(k.casefold(), k) != k for k in result))
    )


def is_ours(message: Message) -> bool:
    reply_id = message.get("id")
    return type(reply_id) is str and reply_id.startswith(_OUR_ID) and "method" not in message


def params_of(message: Message) -> Message:
    params = message.get("params")
    return params if isinstance(params, dict) else {}


def as_line(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def error_line(request_id: Any, code: int, text: str) -> bytes:
    return as_line({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}})
