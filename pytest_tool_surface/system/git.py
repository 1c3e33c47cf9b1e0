"""Read-only questions to git. Every git process is started here."""

import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from pytest_tool_surface.system.process import Process, end_group, process_group

_TIMEOUT_SECONDS = 20
# Git sets these for a hook, and they are right only in the folder where the hook starts: GIT_DIR
# alone makes any folder the top of the work tree, and the others may be relative. The index of a
# commit in progress is of no use either, because we read the work tree. So git finds the
# repository from the folder that we ask about, as it does in a shell.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def ls_files(folder: Path, *options: str) -> list[str] | None:
    return rows(folder, "ls-files", "-z", *options)


def rows(folder: Path, *arguments: str) -> list[str] | None:
    """The NUL-terminated rows that a git command prints, or None if git cannot answer."""
    listing = output(folder, *arguments)
    return None if listing is None else listing.split("\0")[:-1]


def output(folder: Path, *arguments: str) -> str | None:
    """What a git command prints, or None if it fails, takes too long or cannot be started."""
    try:
        with start(folder, *arguments) as process, time_limit(process):
            printed, _ = process.communicate()
    except (OSError, ValueError):
        return None
    return None if process.returncode else os.fsdecode(printed)


def start(folder: Path, *arguments: str) -> AbstractContextManager[Process]:
    """A git process with pipes for stdin and stdout. Wait for it only within `time_limit`."""
    return process_group(
        ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


@contextmanager
def time_limit(process: Process) -> Iterator[None]:
    """Kill git if the block takes too long, which ends any read that waits for it."""
    timer = threading.Timer(_TIMEOUT_SECONDS, end_group, [process.pid])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
