"""Running checks. A check is killed at its timeout, or when the gate itself is killed."""

import math
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_tool_surface.gate.environment import check_environment
from pytest_tool_surface.gate.model import Check, CheckOutcome, Setup
from pytest_tool_surface.gate.surfaces import surface_commands
from pytest_tool_surface.system.process import captured_process, decode_output

# The shell's stdin is a pipe that closes when we die, even by SIGKILL. A watcher in the check's
# group then ends that group. The check itself is "$0". On Windows, the Job Object does this.
_WATCHED = (
    "exec 3<&0 </dev/null; ( (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & ); "
    'exec /bin/sh -c "$0" 3<&-'
)
_POLL_SECONDS = 0.1
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_GAP = "\n[... output left out ...]\n"
_MAX_HEAD = 1200
_BYTES_PER_CHAR = 8  # Room for wide characters and colour codes.


class Excerpt:
    """A check's output as plain text: its beginning, with the first error, and its summary."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._room = limit * _BYTES_PER_CHAR
        self._kept = bytearray()
        self._cut = False

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > 2 * self._room:
            del self._kept[self._room : -self._room]
            self._cut = True

    def text(self) -> str:
        text = _ESCAPES.sub("", decode_output(bytes(self._kept)))
        text = _CONTROLS.sub("", re.sub(r"\r\n?", "\n", text)).strip()
        if len(text) <= self._limit and not self._cut:
            return text
        head = min(_MAX_HEAD, self._limit // 3)
        return text[:head] + _GAP + text[head:][head + len(_GAP) - self._limit :]


class Supervision(NamedTuple):
    """How the caller limits a run and shows its progress."""

    deadline: float = math.inf  # A `time.monotonic` value, for all the checks together.
    cancelled: Callable[[], bool] = lambda: False
    show: Callable[[str], None] = lambda _: None


def run_checks(
    setup: Setup, checks: Sequence[Check], supervision: Supervision
) -> Iterator[CheckOutcome]:
    for check in checks:
        result = _run(setup, check, supervision)
        yield result
        if not result.ok and setup.stop_on_first_failure:
            return


def _run(setup: Setup, check: Check, supervision: Supervision) -> CheckOutcome:
    deadline = min(time.monotonic() + check.timeout_ms / 1000, supervision.deadline)
    supervision, cwd = supervision._replace(deadline=deadline), Path(setup.cwd)
    result = CheckOutcome(check, 0, False, "")
    for folder, command in surface_commands(cwd) if check.surfaces else [(cwd, check.command)]:
        result = _execute(setup, check._replace(command=command), folder, supervision)
        if not result.ok:
            where = "" if folder == cwd else f"(in {folder.relative_to(cwd).as_posix()})\n"
            return result._replace(check=check, output=where + result.output)
    return result._replace(check=check)


def _execute(setup: Setup, check: Check, folder: Path, supervision: Supervision) -> CheckOutcome:
    began, deadline = time.monotonic(), supervision.deadline
    excerpt = Excerpt(setup.output_chars)
    windows = sys.platform == "win32"
    try:
        with captured_process(
            check.command if windows else ["/bin/sh", "-c", _WATCHED, check.command],
            excerpt.add,
            shell=windows,
            cwd=folder,
            env=check_environment(Path(setup.root), folder, surfaces=check.surfaces),
            stdin=subprocess.DEVNULL if windows else subprocess.PIPE,
        ) as process:
            code = None
            while code is None and time.monotonic() < deadline and not supervision.cancelled():
                supervision.show(f"{check.name}: {time.monotonic() - began:.0f} s")
                with suppress(subprocess.TimeoutExpired):
                    code = process.wait(_POLL_SECONDS)
    except OSError as error:
        return CheckOutcome(check, -1, False, f"It could not be started: {error.strerror}.")
    return CheckOutcome(check, -1 if code is None else max(code, -1), code is None, excerpt.text())
