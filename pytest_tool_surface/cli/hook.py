"""`tool-surface hook`. It always exits with 0: to a host, 2 would mean "block"."""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import SurfaceError, describe_foreign, usage_error
from pytest_tool_surface.core.limits import MAX_BYTES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # The arguments are parsed in `run`, where a bad one cannot cause exit status 2.
    parser.prefix_chars = "\0"
    parser.add_argument("words", nargs="*")
    parser.set_defaults(parser=type(parser)(prog=parser.prog, description=parser.description))


def run(arguments: argparse.Namespace) -> int:
    try:
        reply = _reply(arguments.parser, arguments.words)
    except Exception as error:
        cause = error if isinstance(error, SurfaceError) else describe_foreign(error)
        reply = {"systemMessage": f"[tool-surface gate] This turn is not checked: {cause}"}
    if reply:
        print(json.dumps(reply))
    return 0


def _reply(parser: argparse.ArgumentParser, words: list[str]) -> dict[str, Any]:
    began = time.monotonic()
    parser.add_argument("--config", type=Path, help="default: the project's tool-surface.yaml")
    parser.add_argument(
        "--host-timeout",
        type=int,
        default=600,
        metavar="SECONDS",
        help="the hook's timeout in the host, before which the checks are ended (default: 600)",
    )
    options = parser.parse_args(words)
    if options.host_timeout < 1:
        raise usage_error("--host-timeout must be at least 1")
    if sys.stdin.isatty():
        raise usage_error("a host runs this command; see 'tool-surface install'")
    from pytest_tool_surface.gate.hook import answer, parse_event

    event = parse_event(sys.stdin.buffer.read(MAX_BYTES + 1))
    # A host discards the answer of a hook that timed out.
    deadline = began + options.host_timeout - min(30, options.host_timeout / 2)
    return answer(event, options.config, deadline) if event else {}
