"""`tool-surface`. Exit 0 is conformant, 1 is drift, 2 is "could not tell".

Each command is a module here with `add_arguments(parser)` and `run(arguments) -> int`, imported
only when it is asked for.
"""

import argparse
import importlib
import io
import json
import sys
from collections.abc import Sequence
from typing import NoReturn

from pytest_tool_surface.core.errors import InvalidInputError, as_ours

COMMANDS = {
    "init": "write a plan for an MCP server, an agent, a saved list or harness logs",
    "diff": "review what changed in the locks since a git revision",
    "guard": "hold a stdio MCP server to its lock while a host runs it",
    "inspect": "print a manifest's counts and digests",
    "verify": "judge a manifest's own observations, offline, and write the report",
    "record": "write a lock and fresh observations as one manifest",
    "mcp": "serve inspect and verify to an agent over stdio",
    "gate": "run the project's checks",
    "hook": "answer a Claude Code or Codex hook",
    "install": "set the gate up in an agent's host",
    "replay": "measure the wording of logged reasoning",
    "calibrate": "search the monitor's settings on labelled blocks",
    "monitor": "serve the live reasoning monitor",
}
_JSON_ERRORS = ("inspect", "verify")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInputError("USAGE", f"{message}; see '{self.prog} --help'")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Under a narrow locale.
    try:
        arguments = _parser(words[0] if words else "").parse_args(words)
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 2
    except Exception as caught:
        error = as_ours(caught)
    as_json = words and words[0] in _JSON_ERRORS
    print(json.dumps(error.as_json()) if as_json else f"tool-surface: {error}", file=sys.stderr)
    return 2


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(prog="tool-surface", description="Lock the tools that a model is shown.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        command = commands.add_parser(name, help=COMMANDS[name], description=COMMANDS[name])
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
