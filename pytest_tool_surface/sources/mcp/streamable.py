"""A server at a URL, over the SDK's streamable HTTP transport.

That transport follows a redirect only within the URL's origin, so headers reach no other host.
"""

import codecs
import json
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.observation import Observation
from pytest_tool_surface.sources.mcp.listing import Deadline, capture
from pytest_tool_surface.sources.mcp.wire import Wire
from pytest_tool_surface.sources.process import Output
from pytest_tool_surface.sources.shapes import invalid

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
_GOODBYE_TIMEOUT = httpx2.Timeout(1.0).as_dict()
# A proxy from the environment could not reach this machine's ports, but would see the headers.
_NEVER_PROXIED = ("all://127.0.0.1", "all://localhost", "all://[::1]")
_EVENTS = "text/event-stream"
_CHECK_ENDPOINT = "check that the URL is a streamable HTTP endpoint, which often ends in /mcp"


def observe(url: str, headers: Mapping[str, str], timeout: float, output: Output) -> Observation:
    wire = Wire(output)
    transport = _transport(_checked_url(url), _checked_headers(headers), wire)
    return capture(transport, wire, Deadline(timeout), "auto")


def _checked_url(url: str) -> str:
    with suppress(httpx2.InvalidURL, ValueError):
        parsed = httpx2.URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 1 << 16:
            return url.strip()
    raise SourceError(
        "the server's address is not an http:// or https:// URL; "
        "to start a server, give its command as a list, as in [python, server.py]"
    )


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    # A token that was read from a file often brings its line end along.
    trimmed = {name: value.strip() for name, value in headers.items()}
    for number, (name, value) in enumerate(trimmed.items(), 1):
        if not _HEADER_NAME.fullmatch(name):
            raise SourceError(f"the name of header {number} is not one that HTTP allows; mend it")
        if not _HEADER_VALUE.fullmatch(value):
            raise SourceError(
                f"the value of header {number} holds a line break or another character that is "
                "not printable ASCII; mend it, or the variable that it comes from"
            )
    return trimmed


@asynccontextmanager
async def _transport(url: str, headers: dict[str, str], wire: Wire) -> AsyncIterator[Any]:
    async with (
        _ScreenedClient(headers, wire) as client,
        streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams,
    ):
        yield streams


class _ScreenedClient(httpx2.AsyncClient):
    """Hands the SDK each response with its messages as `Wire.screen` left them."""

    def __init__(self, headers: dict[str, str], wire: Wire) -> None:
        super().__init__(headers=headers, timeout=None, mounts=dict.fromkeys(_NEVER_PROXIED))
        self._wire = wire

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "DELETE":
            request.extensions["timeout"] = _GOODBYE_TIMEOUT
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            if request.method == "POST":
                self._wire.trouble = _network_trouble(error)
            raise
        if request.method == "POST":
            self._wire.trouble = _response_trouble(response)
        screened = httpx2.Response(
            response.status_code,
            headers=[(k, v) for k, v in response.headers.raw if k.lower() != b"content-encoding"],
            stream=_ScreenedBody(response, self._wire),
            request=request,
        )
        screened.next_request = response.next_request
        return screened


class _ScreenedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, wire: Wire) -> None:
        self._response = response
        self._wire = wire

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            if _media_type(self._response) == _EVENTS:
                async for event in self._events():
                    yield self._rewritten(event)
            elif body := b"".join([chunk async for chunk in self._chunks()]):
                yield self._screened(body).encode()
        except SourceError as error:
            self._wire.fail(error)  # Raised, it would be taken for a reason to reconnect.
        except httpx2.RequestError as error:
            self._wire.trouble = _network_trouble(error)
            raise

    async def aclose(self) -> None:
        await self._response.aclose()

    async def _chunks(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            self._wire.count(chunk)  # After decompression, which gives bounded pieces.
            yield chunk

    async def _utf8_chunks(self) -> AsyncIterator[bytes]:
        """The event parser would replace bad bytes, making different texts look the same."""
        decoder = codecs.getincrementaldecoder("utf-8-sig")()
        try:
            async for chunk in self._chunks():
                yield decoder.decode(chunk).encode()
        except UnicodeDecodeError:
            raise invalid("an event from the server is not UTF-8; mend the server") from None

    def _events(self) -> httpx2.EventSource:
        plain = httpx2.Response(
            200,
            headers={"content-type": _EVENTS},
            content=self._utf8_chunks(),
            request=self._response.request,
        )
        return httpx2.EventSource(plain, max_event_size=None)

    def _rewritten(self, event: httpx2.ServerSentEvent) -> bytes:
        data = self._screened(event.data.encode())
        fields = {"event": event.event, "id": event.id, "retry": event.retry, "data": data}
        lines = [f"{name}: {value}\n" for name, value in fields.items() if value is not None]
        return "".join([*lines, "\n"]).encode()

    def _screened(self, data: bytes) -> str:
        message = self._wire.screen(data)
        return "" if message is None else json.dumps(message)


def _media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _response_trouble(response: httpx2.Response) -> str | None:
    answer = f"the server answered HTTP {response.status_code}"
    if response.status_code in (401, 403):
        return f"{answer}; check the credentials in headers"
    if response.is_redirect:
        return (
            f"{answer}, a redirect that would drop the request or carry its headers elsewhere; "
            "put the final URL in the plan"
        )
    if response.is_server_error or response.status_code == 429:
        return f"{answer}; check its log, or try again later"
    if response.is_client_error:
        return f"{answer}; {_CHECK_ENDPOINT}"
    if _media_type(response) not in ("application/json", _EVENTS):
        return f"{answer} with neither JSON nor an event stream; {_CHECK_ENDPOINT}"
    return None


def _network_trouble(error: httpx2.RequestError) -> str:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause is not None:
        return "the server's certificate is not trusted; name its authority in SSL_CERT_FILE"
    if isinstance(error, httpx2.ConnectError):
        return "no connection to the server could be made; start it, or check the URL"
    return f"the connection to the server broke ({type(error).__name__}); check the server's log"
