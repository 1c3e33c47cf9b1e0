"""The guard's part in an MCP session: what it removes from messages, refuses and says.

A reply is filtered for what it holds, whichever request it claims to answer. Hosts match ids in
different ways, and a server can answer a request that the guard has not read yet.
"""

import threading
import time
from collections.abc import Mapping

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.runtime.guard_lock import GuardLock
from pytest_tool_surface.runtime.messages import (
    LISTS,
    LOCKED_KEYS,
    REVISION,
    Message,
    OwnRequests,
    as_line,
    error_line,
    is_ambiguous,
    is_ours,
    params_of,
    read_messages,
)
from pytest_tool_surface.runtime.relay import Pipe, say, write_stderr
from pytest_tool_surface.sources.saved.shapes import without

_KINDS = dict(LISTS.values())
_HANDSHAKES = ("initialize", "server/discover")
_INITIALIZED = "notifications/initialized"
_HANDSHAKE_SECONDS = 2.0  # How long a host may be kept waiting for the counts in the notice.
_LISTING_SECONDS = 10.0
_INVALID_PARAMS, _INTERNAL_ERROR, _PARSE_ERROR = -32602, -32603, -32700


class Guard:
    """Each side's lines come from a thread of its own. The server's thread never writes to the
    server, which may itself be waiting for us to read."""

    def __init__(
        self, host: Pipe, server: Pipe, *, lock: GuardLock, review_command: str, warn: bool
    ) -> None:
        self._host, self._server, self._lock = host, server, lock
        self._review_command, self._warn = review_command, warn
        self._own = OwnRequests(server)
        self._handshake: Message | None = None  # The host's request, until it is answered.
        self._initialized = False  # Whether the server has been told so, by the host or by us.
        self._held: list[bytes] | None = None  # What must not overtake the handshake's reply.
        self._order = threading.Lock()
        self._last_said = ""

    def from_host(self, line: bytes) -> None:
        messages = read_messages(line)
        if messages is None and line.strip() and not self._warn:
            self._host.write(error_line(None, _PARSE_ERROR, "The guard could not read a request."))
            return
        taken = [message for message in messages or () if self._takes(message)]
        if not taken:
            self._server.write(line)
            return
        for message in messages or ():  # The rest of a batch.
            if message not in taken:
                self._server.write(as_line(message))

    def from_server(self, line: bytes) -> None:
        line = line.replace(b"\r", b"")  # Some hosts would take it for the end of a message.
        messages = read_messages(line)
        if messages is None:  # Such as a banner. A host might piece several lines together.
            (self._to_host if self._warn else write_stderr)(line)
        elif not any(map(self._needs_reading, messages)):
            self._to_host(line)
        else:
            self._read_strictly(line, messages)

    def _takes(self, message: Message) -> bool:
        """Whether the guard deals with a message of the host, instead of passing it on now."""
        method = str(message.get("method"))
        if method == "tools/call" and not self._lock.may_call(params_of(message).get("name")):
            verb = "Passed on" if self._warn else "Refused"
            text = f"{verb} a call to a tool that the lock file does not approve."
            self._say(text)
            if not self._warn and "id" in message:
                self._host.write(error_line(message["id"], _INVALID_PARAMS, self._for_model(text)))
            return not self._warn
        if method in _HANDSHAKES:
            self._handshake, self._initialized = message, False
        elif method == _INITIALIZED:
            was_told, self._initialized = self._initialized, True
            return was_told
        elif (
            method in _KINDS and (now := self._lock.current()) and now.needs_entries(_KINDS[method])
        ):
            threading.Thread(target=self._learn_then_send, args=[message], daemon=True).start()
            return True
        return False

    def _learn_then_send(self, request: Message) -> None:
        kind, deadline = _KINDS[request["method"]], time.monotonic() + _LISTING_SECONDS
        try:
            entries = [
                entry
                for key in LISTS
                if LISTS[key][1] == kind
                for page in self._own.pages(key, request, deadline)
                for entry in page
            ]
            if approved := self._lock.current():
                approved.learn_entries(kind, entries)
        finally:
            self._server.write(as_line(request))

    def _needs_reading(self, message: Message) -> bool:
        result = message.get("result")
        return (
            is_ambiguous(message)
            or is_ours(message)
            or self._answers_handshake(message)
            or (isinstance(result, dict) and not result.keys().isdisjoint(LOCKED_KEYS.values()))
        )

    def _answers_handshake(self, message: Message) -> bool:
        request = self._handshake
        is_result = isinstance(message.get("result"), dict)
        return bool(request and is_result and message.get("id") == request.get("id"))

    def _read_strictly(self, line: bytes, messages: list[Message]) -> None:
        """What is compared with the lock must be what any host would read."""
        try:
            value = parse_json(line, "INVALID_MESSAGE", "a message from the server")
            problem = "a message from the server has a key in the wrong case; fix the server"
        except InvalidInputError as error:
            value, problem = None, error.message
        if value is None or any(map(is_ambiguous, messages)):
            self._say(text := f"The guard could not check a reply, because {problem}.")
            for message in messages:
                if is_ours(message):
                    self._own.deliver({"id": message["id"]})
                elif self._warn:
                    self._to_host(as_line(message))
                elif "id" in message and "method" not in message:
                    self._to_host(error_line(message["id"], _INTERNAL_ERROR, text))
        elif isinstance(value, list):
            for message in value:
                self._pass_on(message, as_line(message))
        else:
            self._pass_on(value, line)

    def _pass_on(self, message: Message, line: bytes) -> None:
        if is_ours(message):
            self._own.deliver(message)
            return
        counts: dict[str, int] = {}
        if isinstance(message.get("result"), dict):
            result = self._approved_part(message["result"], counts)
            if counts and not self._warn:
                line = as_line(message := {**message, "result": result})
        if self._answers_handshake(message) and self._held is None:
            request, self._handshake, self._held = self._handshake, None, []
            arguments = (request, message, line, counts)
            # No daemon, so that what is held is delivered even if the server exits meanwhile.
            threading.Thread(target=self._greet, args=arguments, daemon=False).start()
            return
        if counts:
            self._say(self._summary(counts))
        self._to_host(line)

    def _approved_part(self, result: Message, counts: dict[str, int]) -> Message:
        """Adds the number of what it leaves out to `counts`, by kind."""
        approved, text = self._lock.current(), result.get("instructions")
        is_empty = text is None or text == ""
        if not (is_empty or (approved and type(text) is str and approved.has_instructions(text))):
            result, counts["instructions"] = without(result, ["instructions"]), 1
        for key, (_, kind) in LISTS.items():
            if result.get(key) is None:  # Go writes an empty list as null.
                continue
            page = result[key] if isinstance(result[key], list) else [None]
            if kind == "tools":
                kept = self._lock.approved_tools(page)
            else:
                kept = [entry for entry in page if approved and approved.has_entry(kind, entry)]
            if len(kept) < len(page):
                result = {**result, key: kept}
                counts[kind] = counts.get(kind, 0) + len(page) - len(kept)
        return result

    def _greet(self, request: Message, reply: Message, line: bytes, counts: dict[str, int]) -> None:
        """Pass the handshake's reply on. Its instructions are the only notice that every host
        shows its model, and they come before any list, so the guard lists the tools itself."""
        result = reply["result"]
        try:
            if self._may_list(request, result):
                deadline = time.monotonic() + _HANDSHAKE_SECONDS
                for page in self._own.pages("tools", request, deadline):
                    self._approved_part({"tools": page}, counts)
            if counts:
                self._say(summary := self._summary(counts))
                text = f"{self._for_model(summary)}\n\n{result.get('instructions') or ''}".rstrip()
                line = as_line({**reply, "result": {**result, "instructions": text}})
        finally:
            with self._order:
                self._host.write(b"".join([line, *(self._held or ())]))
                self._held = None

    def _may_list(self, request: Message, result: Message) -> bool:
        if request["method"] == "initialize":
            # Some servers exit at a request that comes before this. The host's own is dropped.
            self.from_host(as_line({"jsonrpc": "2.0", "method": _INITIALIZED}))
            return True
        meta, supported = params_of(request).get("_meta"), result.get("supportedVersions")
        return type(meta) is dict and type(supported) is list and meta.get(REVISION) in supported

    def _to_host(self, line: bytes) -> None:
        with self._order:
            if self._held is None:
                self._host.write(line)
            else:
                self._held.append(line)

    def _summary(self, counts: Mapping[str, int]) -> str:
        parts = [
            "the instructions" if kind == "instructions" else plural(number, kind[:-1])
            for kind, number in counts.items()
        ]
        verb = "Passed on" if self._warn else "Withheld"
        return f"{verb} {' and '.join(parts)} that the lock file does not approve."

    def _for_model(self, text: str) -> str:
        # The review shows the text that was withheld, so it is not for the model to run.
        return (
            f"[tool-surface guard] {text} Tell the user. Only they may review it, with: "
            f"{self._review_command}"
        )

    def _say(self, text: str) -> None:
        if text != self._last_said:
            self._last_said = text
            say(f"{text} To review it, run: {self._review_command}")
