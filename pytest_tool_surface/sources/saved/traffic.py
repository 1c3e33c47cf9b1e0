"""Recorded HTTP traffic: VCR cassettes and HAR files.

Tools are in requests to a model and in an MCP server's responses. Other traffic is passed over,
unless it could hold tools and cannot be read.
"""

import base64
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import unquote

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.core.times import parse_time
from pytest_tool_surface.sources.saved.layouts import json_values
from pytest_tool_surface.sources.saved.places import TOOLS_IN_TEXT
from pytest_tool_surface.sources.saved.request_tools import refuse_stored_prompt
from pytest_tool_surface.sources.saved.shapes import invalid, objects

_METHODS_READ = ("tools/list", "initialize", "server/discover")
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Body(NamedTuple):
    value: dict[str, Any]
    time: int | None


def bodies_in(exchange: Any) -> Iterator[Body]:
    """What one recorded request and its response say about tools."""
    if not isinstance(exchange, dict) or not isinstance(request := exchange.get("request"), dict):
        raise invalid("it has no request; record it again")
    response = exchange["response"] if isinstance(exchange.get("response"), dict) else {}
    time = _time(exchange, response)
    url = str(request.get("uri", request.get("url")))
    refuse_stored_prompt(unquote(url))
    sent = _read_request(request)
    frames = objects(exchange.get("_webSocketMessages"))
    if any(TOOLS_IN_TEXT.search(str(frame.get("data"))) for frame in frames):
        raise invalid("it sends tools over a WebSocket; save those messages as JSON Lines")
    methods = [body.get("method") for body in sent if "jsonrpc" in body]
    yield from (Body(body, time) for body in sent if "jsonrpc" not in body)
    # A client tries again after a refusal, such as one that asks it to log in.
    if _is_refusal(response) or not any(method in _METHODS_READ for method in methods):
        return
    answers = _read(_content(response), "its response")
    if "tools/list" not in methods:
        answers = [answer for answer in answers if "result" in answer]
    elif not any("result" in answer or "error" in answer for answer in answers):
        raise invalid("the response to tools/list was not recorded; record it with its content")
    yield from (Body(answer, time) for answer in answers if "method" not in answer)


def answer_to(exchange: dict[str, Any]) -> str:
    """The text of the response, unless it only fetched what was made before the recording."""
    response = exchange.get("response")
    if not isinstance(response, dict) or str(exchange["request"].get("method")).upper() == "GET":
        return ""
    return str(_content(response))


def _read_request(request: dict[str, Any]) -> list[dict[str, Any]]:
    content, headers = _content(request), _headers(request)
    is_json = "json" in headers.get("content-type", "")
    if content in (None, "", b""):
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        if is_json and (has_body or _has_size(request) or _is_stream(request.get("body"))):
            raise invalid("its JSON body was not recorded; record it with its content")
        return []
    try:
        return _read(content, "its body")
    except InvalidInputError as error:
        if is_json or "content-encoding" in headers or error.code == "FILE_TOO_LARGE":
            raise
        # A form or an upload is not JSON, but a batch file is uploaded with tools in it.
        text = content.decode("latin-1") if isinstance(content, bytes) else str(content)
        if TOOLS_IN_TEXT.search(text):
            raise
        return []


def _read(content: Any, what: str) -> list[dict[str, Any]]:
    if content in (None, ""):
        return []
    values = json_values(content, what) if isinstance(content, str | bytes) else [content]
    return [
        body for value in values for body in objects(value if isinstance(value, list) else [value])
    ]


def _content(message: dict[str, Any]) -> Any:
    """A body as text or bytes, or as the value that some recorders store in its place."""
    if "parsed_body" in message:
        return message["parsed_body"]
    content = next(filter(None, map(message.get, ("body", "postData", "content"))), None)
    if isinstance(content, dict) and "mimeType" in content:  # HAR.
        text = content.get("text")
        content = {"base64_string": text} if content.get("encoding") == "base64" else text
    if isinstance(content, dict) and "string" in content and not content.get("base64_string"):
        content = content["string"]
    if _is_stream(content):
        return b"".join(_chunks(content))
    if isinstance(content, dict) and "base64_string" in content:
        return _unpack(content["base64_string"], _headers(message).get("content-encoding"))
    return content


def _is_stream(content: Any) -> bool:
    """vcrpy stores a file or an iterator as a pickled object, which holds the body's chunks."""
    if isinstance(content, list):
        return all(isinstance(chunk, str) for chunk in content)
    return isinstance(content, dict) and bool(content) and content.keys() <= {"state", "args"}


def _chunks(value: Any) -> Iterator[bytes]:
    if isinstance(value, str):
        yield value.encode(errors="replace")
    elif isinstance(value, dict) and "base64_string" in value:
        yield _unpack(value["base64_string"], None)
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _chunks(member)


def _unpack(encoded: Any, encoding: str | None) -> bytes:
    try:
        data = base64.b64decode(encoded)
    except (TypeError, ValueError):
        raise invalid("a body is not valid base64; record it again") from None
    # Some recorders store a body decompressed and keep its header.
    if data.startswith(_GZIP_MAGIC) or encoding == "deflate":
        with suppress(zlib.error):
            data = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(data, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SourceError(f"a body expands to over {MAX_BYTES >> 20} MiB; remove that request")
    return data


def _headers(message: dict[str, Any]) -> dict[str, str]:
    headers = message.get("headers")
    pairs = [(header.get("name"), header.get("value")) for header in objects(headers)]
    return {
        str(name).lower(): str(value[0] if isinstance(value, list) and value else value)
        for name, value in (headers.items() if isinstance(headers, dict) else pairs)
    }


def _has_size(request: dict[str, Any]) -> bool:
    return isinstance(request.get("bodySize"), int) and request["bodySize"] > 0


def _is_refusal(response: dict[str, Any]) -> bool:
    status = response.get("status")
    codes = [status.get("code") if isinstance(status, dict) else status]
    codes += [response.get("code"), response.get("status_code")]
    return any(isinstance(code, int) and 300 <= code < 500 for code in codes)


def _time(exchange: dict[str, Any], response: dict[str, Any]) -> int | None:
    if "startedDateTime" in exchange:
        return parse_time(exchange["startedDateTime"])
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(str(exchange.get("recorded_at", _headers(response).get("date")))):
            return mktime_tz(date) * 1000
    return None
