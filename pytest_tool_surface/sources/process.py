"""Child processes that cannot outlive their purpose."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


def child_environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Ours plus `extra`, in which `python` is the one that runs us, activated or not."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, **extra}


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


def end_group(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
