"""A server that we start, over its stdin and stdout."""

import json
import queue
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.mcp.inbox import Deadline, Inbox, Message
from pytest_tool_surface.sources.mcp.listing import Listing, ListingOptions, capture
from pytest_tool_surface.sources.process import Output, source_process
from pytest_tool_surface.system.process import CHUNK_BYTES, describe_exit, end_group

_GRACE_SECONDS = 0.5


def observe(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    options: ListingOptions,
    deadline: Deadline,
    output: Output,
) -> Listing:
    inbox = Inbox(deadline, output)
    with source_process(command, cwd=cwd, env=env, output=output, piped=True) as server:
        pipes = _Pipes(server, inbox)
        try:
            return capture(pipes.send, inbox, options)
        finally:
            end_group(server.pid, pipes.close)


class _Pipes:
    """Each pipe is closed by the thread that uses it.

    If another thread closed it, its number could be reused before a read that had already begun
    reached the system, and that read would take the next server's reply.
    """

    def __init__(self, server: "subprocess.Popen[bytes]", inbox: Inbox) -> None:
        assert server.stdin and server.stdout
        self._stdin, self._stdout = server.stdin, server.stdout
        server.stdin = server.stdout = None  # Or they would be closed together with the process.
        self._server = server
        self._inbox = inbox
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._exited = threading.Event()
        self._reader = inbox.spawn(self._read)
        inbox.spawn(self._write)
        inbox.spawn(self._watch)

    def send(self, message: Message, revision: str | None) -> None:
        self._outgoing.put(json.dumps(message).encode() + b"\n")

    def close(self) -> None:
        """Closing stdin asks the server to exit, which lets it clean up before it is killed."""
        self._outgoing.put(b"")
        self._exited.wait(_GRACE_SECONDS)

    def _write(self) -> None:
        """In a thread, because a server that stops reading would block a write forever."""
        # The reader reports that the server has gone, and how.
        with suppress(OSError), self._stdin as stdin:
            while data := self._outgoing.get():
                while data:
                    data = data[stdin.write(data) :]

    def _read(self) -> None:
        pending = bytearray()
        with suppress(OSError), self._stdout as stdout:
            while chunk := stdout.read(CHUNK_BYTES):
                self._inbox.count(len(chunk))
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        self._inbox.deliver(bytes(line))
        self._inbox.deliver(bytes(pending))
        self._exited.wait(_GRACE_SECONDS)
        raise self._ended()

    def _watch(self) -> None:
        """A crash closes no pipe while a child of the server holds it open."""
        status = self._server.wait()
        self._exited.set()
        if status:  # A launcher may exit with 0 and leave the pipes to the real server.
            self._reader.join(_GRACE_SECONDS)
            raise self._ended()

    def _ended(self) -> SourceError:
        status = self._server.returncode
        how = "closed its stdout" if status is None else describe_exit(status)
        return SourceError(
            f"the server {how} before it had listed its tools; "
            "check that the command serves MCP over stdio, and that its paths fit its cwd"
        )
