"""The messages that a server has sent, and the limits on their size, number and time.

A transport's threads fill the inbox, and the session empties it. Only the session's thread ever
waits for a result, so the timeout and Ctrl-C work whatever a pipe or socket is doing.
"""

import json
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError, SourceError, describe_foreign
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.core.limits import MAX_BYTES, MAX_TOOLS
from pytest_tool_surface.sources.process import Output
from pytest_tool_surface.sources.saved.shapes import invalid

Message = dict[str, Any]

# Room for a page per tool, and for a server that logs a lot.
MAX_MESSAGES = 4 * MAX_TOOLS


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.end = time.monotonic() + seconds

    def remaining(self) -> float:
        return max(0.0, self.end - time.monotonic())


class Inbox:
    def __init__(self, deadline: Deadline, output: Output) -> None:
        self.deadline = deadline
        self.output = output
        self.stray_lines = 0
        self._queue: queue.SimpleQueue[Message | SourceError] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._bytes = 0
        self._messages = 0

    def spawn(self, work: Callable[[], object]) -> threading.Thread:
        """Run `work` in a thread. If it raises, the session fails."""

        def run() -> None:
            try:
                work()
            except SourceError as error:
                self.put(error)
            except BaseException as error:  # pytest would print an unhandled one, with its text.
                self.output.add_line(f"{type(error).__name__}: {error}")
                self.put(SourceError(f"listing the server raised {describe_foreign(error)}"))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def count(self, size: int = 0, messages: int = 0) -> None:
        with self._lock:
            self._bytes += size
            self._messages += messages
        if self._bytes > MAX_BYTES:
            raise _flood(f"{MAX_BYTES >> 20} MiB")
        if self._messages > MAX_MESSAGES:
            raise _flood(f"{MAX_MESSAGES} messages")

    def parse(self, data: bytes) -> list[Message]:
        """The messages in one line, event or body. Anything else is kept as the server's output."""
        messages = _messages_in(data)
        self.count(messages=len(messages) or 1)
        if not messages and data.strip():
            self.stray_lines += 1
            self.output.add(data + b"\n")
        return messages

    def deliver(self, data: bytes) -> None:
        for message in self.parse(data):
            self.put(message)

    def put(self, item: Message | SourceError) -> None:
        """A failure waits its turn, since the message before it may be the last that is needed."""
        self._queue.put(item)

    def take(self, until: float) -> Message | None:
        """The next message, or None at the monotonic time `until` or at the deadline."""
        seconds = min(until, self.deadline.end) - time.monotonic()
        if seconds <= 0:
            return None
        try:
            item = self._queue.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(item, SourceError):
            raise item
        return item


def _flood(amount: str) -> SourceError:
    return SourceError(
        f"the server flooded the connection with over {amount}; "
        "make it send less, and write its logs to stderr"
    )


def _messages_in(data: bytes) -> list[Message]:
    # Real servers print banners and logs among their messages, and real clients skip them.
    if b'"jsonrpc"' not in data or not data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
        return []
    try:
        return _select(parse_json(data, "INVALID_MESSAGE", "a message from the server"))
    except InvalidInputError as error:
        refusal = invalid(error.message)
    # A result must be strict JSON, because it is locked. A log line or a notification need not.
    try:
        messages = _select(json.loads(data.decode("utf-8-sig", "replace")))
    except json.JSONDecodeError:
        return []
    except (ValueError, RecursionError):
        raise refusal from None
    if any("result" in message for message in messages):
        raise refusal
    return messages


def _select(value: Any) -> list[Message]:
    batch = value if isinstance(value, list) else [value]
    return [item for item in batch if _is_message(item)]


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict) or "jsonrpc" not in item:
        return False
    if "method" in item:
        return isinstance(item["method"], str)
    if isinstance(item.get("error"), dict):
        return "id" in item or "code" in item["error"]
    return "id" in item and ("result" in item or "error" in item)
