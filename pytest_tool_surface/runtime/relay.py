"""Running a stdio server behind a filter of lines, for exactly as long as its host is there."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from pytest_tool_surface.core.errors import SourceError, SurfaceError, as_ours, usage_error
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.sources.process import Output, source_process
from pytest_tool_surface.system.process import CHUNK_BYTES, Process, end_group, process_group

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0  # For the server to exit after its input ends, and again after SIGTERM.
_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP")


class Pipe:
    """The writing end of a stream. Lines from several threads do not mix."""

    def __init__(self, write_some: Callable[[memoryview], int]) -> None:
        self._write_some = write_some
        self._mutex = threading.Lock()

    def write(self, data: bytes) -> None:
        # Whoever closed the other end is leaving, which the reader of their output notices.
        with self._mutex, suppress(OSError, ValueError):
            rest = memoryview(data)
            while rest:
                rest = rest[self._write_some(rest) :]


class Filter(Protocol):
    def from_host(self, line: bytes) -> None: ...

    def from_server(self, line: bytes) -> None: ...


class Unfiltered:
    def __init__(self, host: Pipe, server: Pipe) -> None:
        self._host, self._server = host, server

    def from_host(self, line: bytes) -> None:
        self._server.write(line)

    def from_server(self, line: bytes) -> None:
        self._host.write(line)


def write_stderr(data: bytes) -> None:
    with suppress(OSError):
        while data:
            data = data[os.write(2, data) :]


def say(text: str) -> None:
    write_stderr(f"tool-surface guard: {text}\n".encode(errors="backslashreplace"))


class _Forwarded(Output):
    def add(self, data: bytes) -> None:
        write_stderr(data)


def relay(command: Sequence[str], make_filter: Callable[[Pipe, Pipe], Filter]) -> int:
    """Serve on our own stdin and stdout. Returns the server's exit status if it ended first."""
    ended, host_left, failures = threading.Event(), threading.Event(), list[SurfaceError]()
    signals: list[int] = []  # A handler can interrupt a thread that holds an event's own lock.
    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: signals.append(number))

    def pump(descriptor: int, handle: Callable[[bytes], None], sender: str) -> None:
        try:
            for line in _lines(descriptor, sender):
                handle(line)
        except Exception as error:
            failures.append(as_ours(error))
        if sender == "host":
            host_left.set()
        ended.set()

    parent = os.getppid()
    with _started(command) as server:
        assert server.stdin and server.stdout
        lines = make_filter(Pipe(partial(os.write, 1)), Pipe(server.stdin.write))
        replies = (server.stdout.fileno(), lines.from_server, "server")
        reader = threading.Thread(target=pump, args=replies, daemon=True)
        reader.start()
        threading.Thread(target=pump, args=(0, lines.from_host, "host"), daemon=True).start()
        # Another process may hold a pipe open after the host or the server has died. A launcher
        # may exit with 0 and leave the pipes to the real server.
        while not (ended.wait(_POLL_SECONDS) or signals or server.poll() or os.getppid() != parent):
            pass
        was_dismissed = host_left.is_set() or bool(signals)
        end_group(server.pid, lambda: _ask_to_exit(server, signals))
        reader.join(_GRACE_SECONDS)
    if failures:
        raise failures[0]
    status = 0 if was_dismissed else server.returncode or 0
    return 128 - status if status < 0 else status


def _lines(descriptor: int, sender: str) -> Iterator[bytes]:
    with suppress(OSError), open(descriptor, "rb", CHUNK_BYTES, closefd=False) as stream:
        while line := stream.readline(MAX_BYTES + 1):
            if len(line) > MAX_BYTES:
                raise SurfaceError(
                    "MESSAGE_TOO_LARGE",
                    f"the {sender} sent a message of over {MAX_BYTES >> 20} MiB, so the guard "
                    "ended the server; make it send less at a time",
                )
            yield line


def _ask_to_exit(server: Process, signals: Sequence[int]) -> None:
    """As the protocol has it: close its input, and then send SIGTERM."""
    assert server.stdin
    server.stdin.close()
    deadline = time.monotonic() + _GRACE_SECONDS
    while server.poll() is None and not signals and time.monotonic() < deadline:
        time.sleep(0.01)
    if sys.platform != "win32" and server.poll() is None:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait(_GRACE_SECONDS)


@contextmanager
def _started(command: Sequence[str]) -> Iterator[Process]:
    with ExitStack() as stack:
        try:
            server = stack.enter_context(
                source_process(command, cwd=Path(), env=os.environ, output=_Forwarded(), piped=True)
            )
        except SourceError:
            raise usage_error(
                "the server did not start; after --, give its program and each argument as words "
                "of their own, and the program's full path if the host's PATH lacks it"
            ) from None
        # SIGKILL lets us run no code, so a shell waits for our end of a pipe to close. On Windows,
        # the server's Job Object does the same.
        if sys.platform != "win32":
            watcher = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{server.pid}"]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.enter_context(process_group(watcher, stdin=subprocess.PIPE, **quiet))
        yield server
