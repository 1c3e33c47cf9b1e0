"""Starting child processes, keeping their output, and ending them together with their descendants.

Several threads may each run a process at the same time.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

if sys.platform == "win32":
    from pytest_tool_surface.system import windows

Process: TypeAlias = "subprocess.Popen[bytes]"

CHUNK_BYTES = 1 << 16
TAIL_BYTES = 1 << 14
_EXIT_SECONDS = 5  # How long a killed process may take to exit.
_DRAIN_SECONDS = 1  # How long to wait for the last output, if a daemon keeps the pipe open.


def child_environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Our environment plus `extra`. `python` is our interpreter, even if it is not activated."""
    folders = [Path(sys.executable).parent]
    if sys.platform == "win32":
        if (folders[0] / "Scripts").is_dir():  # Outside a virtual environment, scripts are there.
            folders.append(folders[0] / "Scripts")
        extra = {name.upper(): value for name, value in extra.items()}  # `Path` is `PATH`.
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])
    # A program that knows it is under test may offer other tools than it does in production.
    ours = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return {**ours, "PATH": path, **extra}


def shell_line(words: Sequence[str]) -> str:
    """A command line quoted for this platform's shell: `sh`, or `cmd` on Windows."""
    return " ".join(map(_quote_for_cmd, words)) if sys.platform == "win32" else shlex.join(words)


def _quote_for_cmd(word: str) -> str:
    # `subprocess.list2cmdline` leaves `&` unquoted, and its `\"` ends a quotation for cmd.
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def decode_output(data: bytes) -> str:
    """A program's output as text. On Windows, a line that is not UTF-8 is in the console's
    encoding, because programs that write either one often share a pipe."""
    fallback = "utf-8"
    if sys.platform == "win32":
        fallback = windows.console_encoding()

    def decode(line: bytes) -> str:
        try:
            return line.decode()
        except UnicodeDecodeError:
            return line.decode(fallback, "replace")

    return "".join(map(decode, data.splitlines(keepends=True)))


class OutputTail:
    """The end of a program's output. Several threads may add to it."""

    def __init__(self) -> None:
        self._tail = b""
        self._mutex = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._mutex:
            self._tail = (self._tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]

    def text(self) -> str:
        return decode_output(self._tail)


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    return f"exited with status {status}"


class Cancellation:
    """Lets one thread end the process groups that other threads start under it."""

    def __init__(self) -> None:
        self._leaders: set[int] = set()
        self._cancelled = False

    def adopt_thread(self) -> None:
        """Cover every `process_group` that the calling thread starts from now on."""
        _CANCELLATION.set(self)

    def cancel(self) -> None:
        self._cancelled = True
        for leader in self._leaders.copy():
            end_group(leader)

    @contextmanager
    def covering(self, leader: int) -> Iterator[None]:
        self._leaders.add(leader)
        try:
            if self._cancelled:
                end_group(leader)
            yield
        finally:
            self._leaders.discard(leader)


_CANCELLATION: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


@contextmanager
def process_group(command: str | Sequence[str], **options: Any) -> Iterator[Process]:
    """Start `command` with `Popen`'s options. On exit, kill it and all its descendants."""
    with ExitStack() as stack:
        with _deferring_interrupt():  # Until the process has an owner that will end it.
            if sys.platform == "win32":
                # Suspended, so that it cannot start a child before it is in its Job Object.
                options["creationflags"] = windows.CREATE_SUSPENDED
            process = subprocess.Popen(command, start_new_session=True, **options)
            stack.callback(_release, process)
            if sys.platform == "win32":
                stack.enter_context(windows.job_object(process.pid))
            stack.callback(end_group, process.pid)
        if cancellation := _CANCELLATION.get():
            stack.enter_context(cancellation.covering(process.pid))
        yield process


@contextmanager
def _deferring_interrupt() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends. Python raises it in the main thread only."""
    handler, received = signal.getsignal(signal.SIGINT), list[int]()
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def captured_process(
    command: str | Sequence[str], keep: Callable[[bytes], None], **options: Any
) -> Iterator[Process]:
    """A `process_group` whose output goes to `keep`, from another thread, until the block ends.

    Unless `options` say otherwise, stdin is empty, and stdout and stderr are kept in their order.
    """
    # The pipe is not Popen's, which would wait to close it for as long as a daemon that left the
    # group holds the other end.
    reading, writing = os.pipe()
    reader = threading.Thread(target=_drain, args=(reading, keep), daemon=True)
    reader.start()
    streams = {"stdin": subprocess.DEVNULL, "stdout": writing, "stderr": writing}
    with ExitStack() as stack:
        stack.callback(reader.join, _DRAIN_SECONDS)
        try:
            process = stack.enter_context(process_group(command, **(streams | options)))
        finally:
            os.close(writing)
        yield process


def _drain(descriptor: int, keep: Callable[[bytes], None]) -> None:
    with os.fdopen(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(CHUNK_BYTES):
            keep(chunk)


def interrupt(process: Process, seconds: float) -> None:
    """Pass Ctrl-C on to a `process_group` that still runs, and give it time to clean up."""
    with suppress(OSError, subprocess.TimeoutExpired):
        if sys.platform != "win32" and process.poll() is None:  # A Windows console does it itself.
            os.killpg(process.pid, signal.SIGINT)
        process.wait(seconds)


def _release(process: Process) -> None:
    """Like `Popen.__exit__`, but a process that cannot be killed does not block us forever."""
    with suppress(OSError, subprocess.TimeoutExpired):
        process.kill()
        process.wait(_EXIT_SECONDS)
    for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
        with suppress(OSError):
            pipe.close()


def end_group(leader: int, ask_to_exit: Callable[[], None] = lambda: None) -> None:
    """Kill a process of `process_group` and its descendants.

    `ask_to_exit` runs first, to ask the process to exit. Children that it orphans are killed too.
    """
    if sys.platform == "win32":
        try:
            ask_to_exit()
        finally:
            with suppress(OSError):  # Closing the job kills its processes in any case.
                windows.terminate_job(leader)
    else:
        groups = {leader}
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(leader, 0)  # Most groups are empty by now, and need no search.
                groups = _groups_below(leader)
            ask_to_exit()
        finally:
            for group in groups:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)


def _groups_below(leader: int) -> set[int]:
    """The group, and the groups that its members started: MCP clients give each server its own."""
    table, groups = list(_process_table()), {leader}
    while True:
        members = {pid for pid, _, group in table if group in groups}
        started = {group for _, parent, group in table if parent in members} - groups
        if not started:
            return groups
        groups |= started


def _process_table() -> Iterator[tuple[int, int, int]]:
    """The id, parent and group of each process."""
    if sys.platform == "linux":  # Slim containers have no `ps`.
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, ValueError):
                _, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                yield int(folder.name), int(parent), int(group)
    else:
        command = ["ps", "-Ao", "pid,ppid,pgid"]
        listing = subprocess.run(command, capture_output=True, timeout=_EXIT_SECONDS).stdout
        for pid, parent, group in map(bytes.split, listing.splitlines()[1:]):
            yield int(pid), int(parent), int(group)
