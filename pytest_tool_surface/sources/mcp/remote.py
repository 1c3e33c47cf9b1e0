"""A server at a URL: streamable HTTP, or the older HTTP+SSE if the server refuses that."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.mcp.inbox import Deadline, Inbox, Message
from pytest_tool_surface.sources.mcp.listing import Listing, ListingOptions, capture
from pytest_tool_surface.sources.mcp.session import (
    FIRST_ROBUST_REVISION,
    STATELESS_REVISION,
    UNSUPPORTED_REVISION,
    protocol_error,
)
from pytest_tool_surface.sources.mcp.web import HEADER_VALUE, WebClient, WebResponse
from pytest_tool_surface.sources.process import Output

_LINE_END = re.compile(rb"\r\n|\r|\n")
_JSON = "application/json"
_EVENTS = "text/event-stream"
_CHECK_ENDPOINT = "check that the URL is an MCP endpoint, which often ends in /mcp or /sse"
_COURTESY_SECONDS = 1.0  # For a request that the listing can do without.
_ENDPOINT_SECONDS = 10.0
_RESUME_SECONDS = 0.5


class ServerSentEvent(NamedTuple):
    kind: bytes
    data: bytes  # Not decoded here: replacing bad bytes would make different texts look the same.
    id: bytes | None
    retry_seconds: float | None


def read_events(chunks: Iterable[bytes]) -> Iterator[ServerSentEvent]:
    fields: dict[bytes, bytes] = {}
    data = bytearray()
    for line in _lines(chunks):
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if name == b"data":
            data += value.removeprefix(b" ") + b"\n"
        elif name in (b"event", b"id", b"retry"):
            fields[name] = value.removeprefix(b" ")
        elif not line and (fields or data):
            retry = fields.get(b"retry", b"")
            seconds = float(retry) / 1000 if retry.isdigit() else None
            kind = fields.get(b"event") or b"message"
            yield ServerSentEvent(kind, bytes(data[:-1]), fields.get(b"id"), seconds)
            fields, data = {}, bytearray()


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending, after_return = bytearray(), False
    for chunk in filter(None, chunks):
        # A CRLF may be split between two chunks.
        *ended, rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_return else chunk)
        after_return = chunk.endswith(b"\r")
        for piece in ended:
            yield bytes(pending + piece)
            pending.clear()
        pending += rest


class _SessionExpiredError(SourceError):
    pass


def observe(
    url: str,
    headers: Mapping[str, str],
    options: ListingOptions,
    deadline: Deadline,
    output: Output,
) -> Listing:
    def attempt() -> Listing:
        inbox = Inbox(deadline, output)
        with closing(_Transport(url.strip(), headers, inbox)) as transport:
            return capture(transport.send, inbox, options)

    with suppress(_SessionExpiredError):
        return attempt()
    return attempt()


class _Transport:
    def __init__(self, url: str, headers: Mapping[str, str], inbox: Inbox) -> None:
        self._client = WebClient(url, headers, inbox)
        self._url = url
        self._inbox = inbox
        self._session: dict[str, str] = {}  # Its id and revision, as headers.
        self._sse_endpoint: str | None = None  # Where HTTP+SSE takes messages.

    def send(self, message: Message, revision: str | None) -> None:
        if revision:
            self._session = {**self._session, "mcp-protocol-version": revision}
        thread = self._inbox.spawn(lambda: self._post(message))
        if not _is_request(message):  # The server must have it before the next message.
            thread.join(self._inbox.deadline.remaining())
        if message.get("method") == "notifications/initialized" and not self._sse_endpoint:
            # A server drops its own requests and notifications until this stream is open.
            self._start(self._listen, _COURTESY_SECONDS)

    def close(self) -> None:
        revision = self._session.get("mcp-protocol-version", "")
        try:
            if "mcp-session-id" in self._session and revision >= FIRST_ROBUST_REVISION:
                self._inbox.spawn(self._end_session).join(_COURTESY_SECONDS)
        finally:
            self._client.close()

    def _start(self, work: Callable[[threading.Event], None], seconds: float) -> None:
        """Run `work` in a thread, and wait until it sets the event or ends."""
        ready = threading.Event()

        def run() -> None:
            try:
                work(ready)
            except SourceError as error:
                self._inbox.put(error)  # Ahead of any that the waiting thread goes on to raise.
            finally:
                ready.set()

        self._inbox.spawn(run)
        ready.wait(min(seconds, self._inbox.deadline.remaining()))

    def _post(self, message: Message) -> None:
        headers = {"accept": f"{_JSON}, {_EVENTS}", "content-type": _JSON, **self._session}
        if "method" in message and headers.get("mcp-protocol-version") == STATELESS_REVISION:
            headers["mcp-method"] = message["method"]
        url, body = self._sse_endpoint or self._url, json.dumps(message).encode()
        with self._client.request("POST", url, headers, body) as response:
            if response.status >= 300:
                self._handle_refusal(message, response)
            elif _is_request(message) and not self._sse_endpoint:
                if message["method"] == "initialize":
                    self._adopt_session(response)
                self._read_reply(message["id"], response)

    def _adopt_session(self, response: WebResponse) -> None:
        if session_id := response.header("mcp-session-id"):
            if not HEADER_VALUE.fullmatch(session_id):
                raise protocol_error("its session id is not printable ASCII")
            self._session = {"mcp-session-id": session_id}

    def _handle_refusal(self, message: Message, response: WebResponse) -> None:
        if response.status == 404 and "mcp-session-id" in self._session:
            raise _SessionExpiredError(
                "the server lost the session twice (HTTP 404); "
                "if it has several replicas, route a session to one of them"
            )
        if not _is_request(message):
            return  # If it matters, the next request fails too.
        errors = [body for body in self._messages(response) if isinstance(body.get("error"), dict)]
        reply = {**errors[0], "id": message["id"]} if errors else None
        stateless = reply is not None and reply["error"].get("code") == UNSUPPORTED_REVISION
        wrong_transport = response.status in (400, 404, 405) and not stateless
        if wrong_transport and message["method"] == "initialize" and not self._sse_endpoint:
            self._start(self._read_sse, _ENDPOINT_SECONDS)
            if self._sse_endpoint:
                self._post(message)
                return
        if reply is None or response.status not in (400, 404, 500):
            for body in errors:
                self._inbox.output.add_line(json.dumps(body["error"]))
            raise _http_error(response)
        self._inbox.put(reply)

    def _read_reply(self, request_id: int, response: WebResponse) -> None:
        if response.media_type == _EVENTS:
            self._read_stream(request_id, response)
        elif response.media_type == _JSON:
            if not self._deliver(request_id, self._messages(response)):
                raise SourceError(
                    f"the server answered with JSON that is no MCP reply; {_CHECK_ENDPOINT}"
                )
        elif response.status != 202:  # With 202, the reply comes on the server's own stream.
            raise SourceError(
                f"the server answered HTTP {response.status} with neither JSON nor an event "
                f"stream; {_CHECK_ENDPOINT}"
            )

    def _read_stream(self, request_id: int, response: WebResponse) -> None:
        """A server may close the stream early, and send the rest when we ask to resume it."""
        last_id, delay, replied = "", _RESUME_SECONDS, False

        def read(stream: WebResponse) -> None:
            nonlocal last_id, delay, replied
            for event in self._events(stream):
                last_id = last_id if event.id is None else event.id.decode("latin-1")
                delay = delay if event.retry_seconds is None else event.retry_seconds
                if event.kind == b"message":
                    replied |= self._deliver(request_id, self._inbox.parse(event.data))

        read(response)
        while not replied and last_id and HEADER_VALUE.fullmatch(last_id):
            self._inbox.count(messages=1)
            self._client.closed.wait(min(delay, self._inbox.deadline.remaining()))
            headers = {"accept": _EVENTS, **self._session, "last-event-id": last_id}
            with self._client.request("GET", self._url, headers) as resumed:
                if not _is_stream(resumed):
                    break
                read(resumed)
        if not replied:
            raise SourceError("the server closed the stream without a reply; check its log")

    def _deliver(self, request_id: int, messages: list[Message]) -> bool:
        """Whether the reply was among them. In its own response, it needs no id."""
        replied = False
        for message in messages:
            if "method" not in message and message.get("id") in (request_id, str(request_id), None):
                message["id"], replied = request_id, True
            self._inbox.put(message)
        return replied

    def _listen(self, ready: threading.Event) -> None:
        """The stream for the server's own messages. It is optional, and may end at any time."""
        headers = {"accept": _EVENTS, **self._session}
        with suppress(SourceError), self._client.request("GET", self._url, headers) as response:
            ready.set()
            if _is_stream(response):
                self._deliver_events(self._events(response))

    def _read_sse(self, ready: threading.Event) -> None:
        """HTTP+SSE: the first event says where to post, and every reply comes on this stream."""
        with self._client.request("GET", self._url, {"accept": _EVENTS}) as response:
            if response.status in (401, 403):
                raise _http_error(response)
            if not _is_stream(response):
                return
            events = self._events(response)
            first = next((event for event in events if event.data), None)
            if first is None or first.kind != b"endpoint":
                return
            reference = first.data.decode(errors="replace").strip()
            self._sse_endpoint = self._client.resolve(response.url, reference)
            if self._sse_endpoint is None:
                raise SourceError(
                    "the server's event stream names an endpoint in another origin, which would "
                    "receive the headers; put that origin in the plan's URL"
                )
            ready.set()
            self._deliver_events(events)
        raise SourceError("the server closed its event stream; check its log")

    def _deliver_events(self, events: Iterator[ServerSentEvent]) -> None:
        for event in events:
            if event.kind == b"message":
                self._inbox.deliver(event.data)

    def _events(self, response: WebResponse) -> Iterator[ServerSentEvent]:
        for event in read_events(response.chunks):
            self._inbox.count(messages=event.kind != b"message")  # Parsing counts the others.
            yield event

    def _messages(self, response: WebResponse) -> list[Message]:
        return self._inbox.parse(b"".join(response.chunks))

    def _end_session(self) -> None:
        with self._client.request("DELETE", self._url, self._session):
            pass


def _is_request(message: Message) -> bool:
    return "method" in message and "id" in message


def _is_stream(response: WebResponse) -> bool:
    return response.status == 200 and response.media_type == _EVENTS


def _http_error(response: WebResponse) -> SourceError:
    answer = f"the server answered HTTP {response.status}"
    challenge = response.header("www-authenticate").lower()
    if response.status in (401, 403) and ("bearer" in challenge or "oauth" in challenge):
        return SourceError(
            f"{answer} and asks for a valid OAuth access token; get one from its provider, and "
            'pass it as headers: {Authorization: "Bearer ${TOKEN}"}'
        )
    if response.status in (401, 403):
        return SourceError(f"{answer}; check the credentials in headers")
    if response.status < 400:
        return SourceError(
            f"{answer}, a redirect that would drop the request or carry its headers elsewhere; "
            "put the final URL in the plan"
        )
    if response.status >= 500 or response.status == 429:
        return SourceError(f"{answer}; check its log, or try again later")
    return SourceError(f"{answer}; {_CHECK_ENDPOINT}")
