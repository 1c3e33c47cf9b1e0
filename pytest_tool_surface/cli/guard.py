"""`tool-surface guard`."""

import argparse
import os
from functools import partial

from pytest_tool_surface.core.errors import InvalidInputError, usage_error
from pytest_tool_surface.runtime.guard import Guard
from pytest_tool_surface.runtime.guard_lock import GuardLock
from pytest_tool_surface.runtime.relay import Unfiltered, relay, say
from pytest_tool_surface.sources.process import OBSERVING
from pytest_tool_surface.system.paths import typed_path
from pytest_tool_surface.system.process import shell_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --lock FILE --surface ID [--warn] -- COMMAND..."
    parser.add_argument(
        "--lock", required=True, type=typed_path, metavar="FILE", help="a *.surface.json file"
    )
    parser.add_argument("--surface", required=True, metavar="ID", help="the server's surface in it")
    parser.add_argument("--warn", action="store_true", help="report, and withhold nothing")
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="COMMAND", help="what starts the server"
    )


def run(arguments: argparse.Namespace) -> int:
    # A remainder keeps a `--` among the server's own arguments, and the one before them too.
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise usage_error("give the command that starts the server, after --")
    if os.environ.get(OBSERVING) == "1":
        say(f"{OBSERVING}=1 says that a check is observing the server, so nothing is withheld.")
        return relay(command, Unfiltered)
    try:
        lock = GuardLock(arguments.lock, arguments.surface, say)
    except InvalidInputError as error:
        advice = "" if arguments.lock.exists() else ". To make one, run tool-surface approve"
        raise InvalidInputError(
            error.code,
            f"the guard did not start the server, because it has no usable lock: {error}{advice}",
        ) from None
    # Someone who installed only this program, as uvx and pipx do, has no pytest on their PATH.
    surface = f"{arguments.lock}::{arguments.surface}"
    review = shell_line(["tool-surface", "check", surface, "--explain"])
    return relay(command, partial(Guard, lock=lock, review_command=review, warn=arguments.warn))
