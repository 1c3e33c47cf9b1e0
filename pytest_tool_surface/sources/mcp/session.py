"""The client's side of an MCP session: the handshake, requests, and replies to the server."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.mcp.inbox import Inbox, Message

# Takes a message and the negotiated revision, if there is one yet. Replies go to the inbox.
Send = Callable[[Message, str | None], None]
# With "both", `server/discover` is sent ahead of `initialize`, as current hosts do.
Opening = Literal["handshake", "stateless", "both"]

HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_REVISION = "2026-07-28"
# An unknown method, or the end of a session, kills the Python SDK's releases from before this one.
FIRST_ROBUST_REVISION = "2025-06-18"
METHOD_NOT_FOUND = -32601
UNSUPPORTED_REVISION = -32022

_CLIENT = {"name": "pytest-tool-surface", "version": "1"}
# What each capability lets a server ask, and a reply that gives it nothing.
_REPLIES: dict[str, tuple[str, Message]] = {
    "roots": ("roots/list", {"result": {"roots": []}}),
    "sampling": ("sampling/createMessage", {"error": {"code": -1, "message": "Declined"}}),
    "elicitation": ("elicitation/create", {"result": {"action": "decline"}}),
}
# All that Claude Code, Codex and VS Code declare between them, by its name in a plan.
_DECLARED: dict[str, dict[str, Any]] = {
    "roots": {"roots": {}},
    "sampling": {"sampling": {}},
    "elicitation": {"elicitation": {"form": {}, "url": {}}},
    "tasks": {
        "tasks": {
            "list": {},
            "cancel": {},
            "requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}},
        },
        "extensions": {"io.modelcontextprotocol/tasks": {}},
    },
    "apps": {
        "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}
    },
}
CAPABILITIES = tuple(_DECLARED)
_UNKNOWN_METHOD = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
_NO_REVISION = "the server shares no protocol revision with this client; upgrade the older one"
# How long a reply may still come after an error that could be about our notification instead.
_AMBIGUOUS_ERROR_SECONDS = 5.0


class RequestError(SourceError):
    """The server answered a request with a JSON-RPC error."""

    def __init__(self, method: str, error: Any) -> None:
        details = error if isinstance(error, dict) else {}
        self.rpc_code, self.data = details.get("code"), details.get("data")
        advice = "--surface-explain shows its message"
        if self.rpc_code == METHOD_NOT_FOUND:
            advice = "check that it is an MCP server that offers tools"
        # Only the range that JSON-RPC reserves is sure to carry nothing of the server's own.
        reserved = isinstance(self.rpc_code, int) and -32768 <= self.rpc_code <= -32000
        name = f"error {self.rpc_code}" if reserved else "an error"
        message = f"the server answered {method} with {name}; {advice}"
        super().__init__(_NO_REVISION if self.rpc_code == UNSUPPORTED_REVISION else message)


class EraRefusedError(SourceError):
    """The server refused `server/discover`, or did not survive it."""


class _TimeoutError(SourceError):
    pass


def protocol_error(problem: str) -> SourceError:
    return SourceError(f"a reply of the server breaks the protocol: {problem}; fix the server")


class McpSession:
    def __init__(self, send: Send, inbox: Inbox, capabilities: Sequence[str]) -> None:
        self.instructions: str | None = None
        self.notifications: Counter[str] = Counter()  # How many came, by method.
        self.revision: str | None = None
        self.has_stateless = False  # The server has said that it has that era.
        self._send = send
        self._inbox = inbox
        self._capabilities: dict[str, Any] = {}
        for name in capabilities:
            for key, declared in _DECLARED[name].items():
                self._capabilities[key] = self._capabilities.get(key, {}) | declared
        replies = (_REPLIES[name] for name in capabilities if name in _REPLIES)
        self._replies = {"ping": {"result": {}}, **dict(replies)}
        self._server_capabilities: dict[str, Any] = {}
        self._probe_id: int | None = None  # Of a `server/discover` that nothing waits for.
        self._meta: dict[str, Any] = {}  # The stateless revision repeats it in every request.
        self._last_id = 0
        self._answered = False
        self._just_notified = False

    def open(self, opening: Opening, pinned: str | None = None) -> None:
        try:
            hello = self._open(opening, pinned)
        except _TimeoutError as error:
            if opening == "handshake" or pinned:
                raise
            advice = f"if it cannot take server/discover, set protocol: {HANDSHAKE_REVISIONS[0]}"
            raise SourceError(f"{error.message}, or {advice}") from None
        except SourceError as error:
            if opening == "handshake" or self.has_stateless:
                raise
            raise EraRefusedError(error.message) from None
        capabilities, instructions = hello.get("capabilities"), hello.get("instructions")
        if not isinstance(instructions, str | None):
            raise protocol_error("its instructions are not text")
        self.instructions = instructions or None
        self._server_capabilities = capabilities if isinstance(capabilities, dict) else {}

    def offers(self, capability: str) -> bool:
        return self._server_capabilities.get(capability) is not None

    def announces_changes(self, capability: str) -> bool:
        declared = self._server_capabilities.get(capability)
        return isinstance(declared, dict) and bool(declared.get("listChanged"))

    def subscribe(self, capabilities: Sequence[str]) -> None:
        """In the stateless revision, a server announces only the changes that it is asked for."""
        wanted = {f"{name}ListChanged": True for name in capabilities}
        if self._meta and any(map(self.announces_changes, capabilities)):
            self._send_request("subscriptions/listen", {"notifications": wanted})

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        reply = self._await_reply(self._send_request(method, params))
        self._answered, self._just_notified = True, False
        if reply.get("error") is not None:
            self._inbox.output.add_line(f"{method}: {json.dumps(reply['error'])}")
            raise RequestError(method, reply["error"])
        result = reply.get("result")
        if not isinstance(result, dict):
            raise protocol_error(f"the result of {method} is not an object")
        if result.get("resultType", "complete") != "complete":
            raise SourceError(
                f"the server marked the result of {method} as not complete; "
                "it must answer without asking for input"
            )
        return result

    def receive(self, until: float) -> Message | None:
        """Handle the next message and return it, or None if none comes in time."""
        message = self._inbox.take(until)
        if message is None or "method" not in message:
            if message and self._probe_id and message.get("id") == self._probe_id:
                self.has_stateless = _offers_stateless(message.get("result"))
            return message
        if message.get("id") is None:
            self.notifications[message["method"]] += 1
        else:
            reply = self._replies.get(message["method"], _UNKNOWN_METHOD)
            self._send({"jsonrpc": "2.0", "id": message["id"], **reply}, self.revision)
        return message

    def _initialize(self, pinned: str | None) -> dict[str, Any]:
        params = {"capabilities": self._capabilities, "clientInfo": _CLIENT}
        try:
            hello = self.request(
                "initialize", {"protocolVersion": pinned or HANDSHAKE_REVISIONS[0], **params}
            )
        except RequestError as refusal:
            # Most servers answer with the revision that they prefer, but some refuse and list them.
            listed = refusal.data.get("supported") if isinstance(refusal.data, dict) else None
            shared = [r for r in HANDSHAKE_REVISIONS if isinstance(listed, list) and r in listed]
            if pinned or not shared:
                raise
            hello = self.request("initialize", {"protocolVersion": shared[0], **params})
        revision = hello.get("protocolVersion")
        if not isinstance(revision, str) or not re.fullmatch(r"\d{4}-\d\d-\d\d", revision, re.A):
            raise SourceError(_NO_REVISION)
        if pinned not in (None, revision):
            raise SourceError(f"the server chose protocol {revision}; change the plan's protocol")
        self.revision, self._just_notified = revision, True
        self._send({"jsonrpc": "2.0", "method": "notifications/initialized"}, revision)
        return hello

    def _open(self, opening: Opening, pinned: str | None) -> dict[str, Any]:
        if opening == "stateless":
            return self._discover()
        if opening == "both":
            self._probe_id = self._send_request("server/discover", {"_meta": self._envelope()})
            self._just_notified = True  # An error without an id may be about that request.
        try:
            return self._initialize(pinned)
        except RequestError as error:
            if pinned:
                raise
            refusal = error
        try:
            return self._discover()
        except SourceError as error:
            self._inbox.output.add_line(error.message)
            is_clearer = error.message == _NO_REVISION
            raise (error if is_clearer else refusal) from None

    def _discover(self) -> dict[str, Any]:
        self.revision, self._meta = STATELESS_REVISION, self._envelope()
        hello = self.request("server/discover", {})
        if not _offers_stateless(hello):
            raise SourceError(_NO_REVISION)
        self.has_stateless = True
        return hello

    def _envelope(self) -> dict[str, Any]:
        return {
            "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
            "io.modelcontextprotocol/clientInfo": _CLIENT,
            "io.modelcontextprotocol/clientCapabilities": self._capabilities,
        }

    def _send_request(self, method: str, params: dict[str, Any]) -> int:
        self._last_id += 1
        params = {**params, "_meta": self._meta} if self._meta else params
        message = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self._send(message, self.revision)
        return self._last_id

    def _await_reply(self, request_id: int) -> Message:
        until, unattributed = self._inbox.deadline.end, None
        while message := self.receive(until):
            if "method" in message:
                continue
            if message.get("id") in (request_id, str(request_id)):
                return message
            if message.get("id") is None and message.get("error") is not None:
                if not self._just_notified:
                    return message
                # Simple servers also answer a notification that they do not know.
                until, unattributed = time.monotonic() + _AMBIGUOUS_ERROR_SECONDS, message
                self._just_notified = False
        if unattributed is None:
            raise self._timed_out()
        return unattributed

    def _timed_out(self) -> SourceError:
        what = "finish its list" if self._answered else "answer"
        advice = "raise timeout if it is only slow"
        if stray := self._inbox.stray_lines:
            advice += f" ({stray} of its lines were not MCP messages; logs belong on stderr)"
        seconds = self._inbox.deadline.seconds
        return _TimeoutError(f"the server did not {what} within {seconds:g} s; {advice}")


def _offers_stateless(result: Any) -> bool:
    supported = result.get("supportedVersions") if isinstance(result, dict) else None
    return isinstance(supported, list) and STATELESS_REVISION in supported
