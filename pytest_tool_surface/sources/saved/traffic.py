"""Recorded HTTP traffic: VCR cassettes and HAR files.

Tools are in requests to a model and in an MCP server's responses. Other traffic is passed over,
unless it could hold tools and cannot be read.
"""

import base64
import re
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
from pytest_tool_surface.sources.saved.request_tools import refuse_stored_prompt
from pytest_tool_surface.sources.saved.shapes import invalid, objects

_METHODS_READ = ("tools/list", "initialize", "server/discover")
_TOOLS_KEY = re.compile(r'(?:"|%22)(?:tools|functions|toolConfig)\\?(?:"|%22)')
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


def _read_request(request: dict[str, Any]) -> list[dict[str, Any]]:
    content, headers = _content(request), _headers(request)
    is_json = "json" in headers.get("content-type", "")
    if content in (None, ""):
        if is_json and (headers.get("content-length", "0") != "0" or _has_size(request)):
            raise invalid("its JSON body was not recorded; record it with its content")
        return []
    try:
        return _read(content, "its body")
    except InvalidInputError as error:
        if is_json or "content-encoding" in headers or error.code == "FILE_TOO_LARGE":
            raise
        # A form or an upload is not JSON, but a batch file is uploaded with tools in it.
        text = content.decode("latin-1") if isinstance(content, bytes) else str(content)
        if _TOOLS_KEY.search(text):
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
    if isinstance(content, dict) and "base64_string" in content:
        return _unpack(content["base64_string"], _headers(message).get("content-encoding"))
    return content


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
