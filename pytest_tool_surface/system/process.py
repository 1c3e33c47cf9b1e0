"""Starting child processes, and ending them together with their descendants.

Several threads may each run a process at the same time.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    from pytest_tool_surface.system import windows

_EXIT_SECONDS = 5  # How long a killed process may take to exit.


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
def process_group(
    command: str | Sequence[str], **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `command` with `Popen`'s options. On exit, kill it and all its descendants."""
    if sys.platform == "win32":
        # Suspended, so that it cannot start a child before it is in its Job Object.
        process = subprocess.Popen(command, creationflags=windows.CREATE_SUSPENDED, **options)
    else:
        process = subprocess.Popen(command, start_new_session=True, **options)
    with ExitStack() as stack:
        stack.callback(_release, process)
        if sys.platform == "win32":
            stack.enter_context(windows.job_object(process.pid))
        stack.callback(end_group, process.pid)
        if cancellation := _CANCELLATION.get():
            stack.enter_context(cancellation.covering(process.pid))
        yield process


def _release(process: "subprocess.Popen[bytes]") -> None:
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
