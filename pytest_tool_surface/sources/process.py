"""Child processes that cannot outlive their purpose."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import SourceError

CHUNK_BYTES = 1 << 16
_KEPT_BYTES = 1 << 14
_DRAIN_SECONDS = 1.0


class Output:
    """The end of what a source said, which only `--surface-explain` may show."""

    def __init__(self) -> None:
        self._tail = b""
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            self._tail = (self._tail + data[-_KEPT_BYTES:])[-_KEPT_BYTES:]

    def add_line(self, text: str) -> None:
        self.add(text.encode(errors="replace") + b"\n")

    def text(self) -> str:
        return self._tail.decode(errors="replace")

    def attached_to(self, error: SourceError) -> SourceError:
        """A fresh error: the frames and causes of the one that was caught can hold tool text."""
        return SourceError(error.message, category=error.code, withheld=self.text())


def child_environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Ours plus `extra`, in which `python` is the one that runs us, activated or not."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    # A program that knows it is under test may show other tools than it does in earnest.
    ours = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return {**ours, "PATH": path, **extra}


@contextmanager
def process_group(
    command: str | Sequence[str], **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `command` with `Popen`'s options, and end it and its descendants on the way out."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            end_group(process.pid)


@contextmanager
def source_process(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], output: Output, piped: bool
) -> Iterator["subprocess.Popen[bytes]"]:
    """A plan's program in a `process_group`, with all that it prints going to `output`.

    With `piped`, its stdin and stdout are unbuffered pipes for the caller; without, stdin is empty.
    """
    if not command:
        raise SourceError("the command is empty; give the program and its arguments as a list")
    reading, writing = os.pipe()
    drain = threading.Thread(target=_drain, args=(reading, output), daemon=True)
    drain.start()
    with ExitStack() as stack:
        stack.callback(drain.join, _DRAIN_SECONDS)
        try:
            process = stack.enter_context(
                process_group(
                    [_locate(command[0], cwd, env), *command[1:]],
                    cwd=cwd,
                    env=env,
                    bufsize=0,
                    stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                    stdout=subprocess.PIPE if piped else writing,
                    stderr=writing,
                )
            )
        except (OSError, ValueError) as error:
            output.add_line(str(error))
            raise SourceError(f"the command did not start: {_obstacle(error, command)}") from None
        finally:
            os.close(writing)
        yield process


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    return f"exited with status {status}"


def end_group(leader: int, farewell: Callable[[], None] = lambda: None) -> None:
    """Kill the group and its descendants, also those that `farewell`, run first, leaves orphans."""
    if sys.platform == "win32":
        farewell()
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
        return
    groups = {leader}
    try:
        with suppress(OSError):
            os.killpg(leader, 0)  # Most groups are empty by now, and need no search.
            groups = _groups_below(leader)
        farewell()
    finally:
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)


def _groups_below(leader: int) -> set[int]:
    """The group, and those that its members began: MCP clients give each server its own."""
    table, groups = list(_process_table()), {leader}
    while True:
        members = {pid for pid, _, group in table if group in groups}
        begun = {group for _, parent, group in table if parent in members} - groups
        if not begun:
            return groups
        groups |= begun


def _process_table() -> Iterator[tuple[int, int, int]]:
    """Each process with its parent and its group."""
    if sys.platform == "linux":  # Slim containers have no `ps`.
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, ValueError):
                _, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                yield int(folder.name), int(parent), int(group)
    else:
        listing = subprocess.run(["ps", "-Ao", "pid,ppid,pgid"], capture_output=True).stdout
        for pid, parent, group in map(bytes.split, listing.splitlines()[1:]):
            yield int(pid), int(parent), int(group)


def _drain(descriptor: int, output: Output) -> None:
    with os.fdopen(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(CHUNK_BYTES):
            output.add(chunk)


def _locate(program: str, cwd: Path, env: Mapping[str, str]) -> str:
    """Windows itself would search our PATH and folder, not the child's, and miss `npx.cmd`."""
    name = program if Path(program).name == program else str(cwd.absolute() / program)
    found = shutil.which(name, path=env.get("PATH"))
    return str(Path(found).absolute()) if found else program


def _obstacle(error: Exception, command: Sequence[str]) -> str:
    if isinstance(error, ValueError):
        return "an argument or a variable holds a character that the system forbids; remove it"
    if isinstance(error, FileNotFoundError) and " " in command[0]:
        return "its program was not found; give each argument as its own item of the list"
    if isinstance(error, FileNotFoundError) and not command[0].endswith((".py", ".js")):
        return "its program was not found; install it, or give its path relative to the plan"
    return "its first item is not a program; put the interpreter first, as in [python, main.py]"
