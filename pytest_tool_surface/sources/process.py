"""Starting the program that a plan names, and capturing its output."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.system.paths import is_file, is_folder
from pytest_tool_surface.system.process import OutputTail, Process, captured_process, shell_line

# Set to 1, it tells `tool-surface guard` to withhold nothing, or the guard would hide all drift.
OBSERVING = "TOOL_SURFACE_OBSERVING"


class Output(OutputTail):
    """The end of a source's output, which only `--surface-explain` may show."""

    def add_line(self, text: str) -> None:
        self.add(text.encode(errors="replace") + b"\n")

    def attached_to(self, error: SourceError) -> SourceError:
        """A new error, because the frames and causes of the caught one can hold tool text."""
        return SourceError(error.message, category=error.code, output=self.text())


@contextmanager
def source_process(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], output: Output, piped: bool
) -> Iterator[Process]:
    """A plan's program in a `process_group`, with all that it prints going to `output`.

    With `piped`, its stdin and stdout are unbuffered pipes for the caller; without, stdin is empty.
    """
    if not command:
        raise SourceError("the command is empty; give the program and its arguments as a list")
    if not is_folder(cwd):
        raise SourceError("the command's folder does not exist; give cwd relative to the plan")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0} if piped else {}
    with ExitStack() as stack:
        try:
            words = [_locate(command[0], cwd, env), *command[1:]]
            # Windows runs a batch file through cmd, which must not interpret the arguments.
            batch = _is_batch_file(words[0])
            line = shell_line(words) if batch else words
            process = stack.enter_context(
                captured_process(line, output.add, shell=batch, cwd=cwd, env=env, **pipes)
            )
        except (OSError, ValueError) as error:
            output.add_line(str(error))
            raise SourceError(
                f"the command did not start: {_start_failure(error, command)}"
            ) from None
        yield process


def _locate(program: str, cwd: Path, env: Mapping[str, str]) -> str:
    """The program's path. Windows would search our PATH and folder, and would miss `npx.cmd`."""
    folders = os.get_exec_path(env) if Path(program).name == program else [""]
    endings = [""]
    if sys.platform == "win32":
        # npm puts a shell script `srv`, which Windows cannot run, beside `srv.cmd`.
        runnable = (".com", ".exe", ".bat", ".cmd")
        endings = [""] if program.lower().endswith(runnable) else list(runnable)
    for folder in folders:
        for ending in endings:
            path = str(cwd.absolute() / folder / (program + ending))
            if is_file(path) and os.access(path, os.X_OK):
                return path
    return program


def _is_batch_file(path: str) -> bool:
    found = sys.platform == "win32" and Path(path).is_absolute() and Path(path).exists()
    return found and path.lower().endswith((".cmd", ".bat"))


def _start_failure(error: Exception, command: Sequence[str]) -> str:
    if isinstance(error, ValueError):
        return "an argument or a variable holds a character that the system forbids; remove it"
    if isinstance(error, FileNotFoundError) and " " in command[0]:
        return "its program was not found; give each argument as its own item of the list"
    if isinstance(error, FileNotFoundError) and not command[0].endswith((".py", ".js")):
        return "its program was not found; install it, or give its path relative to the plan"
    return "its first item is not a program; put the interpreter first, as in [python, main.py]"
