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

from pytest_tool_surface.core.errors import as_ours, usage_error

_GROUPS = {
    "lock": {
        "init": "write a plan for an MCP server, an agent, a saved list or harness logs",
        "check": "compare the repository's surfaces with their lock files",
        "approve": "write the tools that are shown now into the lock files",
    },
    "review": {
        "diff": "review what changed in the locks since a git revision",
        "list": "list the locked tools, their sizes and which of them can write",
    },
    "run time": {
        "guard": "hold a stdio MCP server to its lock while a host runs it",
    },
    "stored evidence": {
        "record": "write a lock and fresh observations as one recording",
        "verify": "judge the observations in a recording, offline, and write the report",
        "inspect": "print the counts and digests of a lock file or a recording",
        "mcp": "serve inspect and verify to an agent over stdio",
    },
    "companions": {
        "gate": "run the project's checks",
        "hook": "answer a Claude Code or Codex hook",
        "install": "set the gate up in an agent's host",
        "monitor": "serve the live reasoning monitor",
        "replay": "measure the wording of logged reasoning",
        "calibrate": "search the monitor's settings on labelled blocks",
    },
}
COMMANDS = {name: purpose for group in _GROUPS.values() for name, purpose in group.items()}
_JSON_ERRORS = ("inspect", "verify")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise usage_error(f"{message}; see '{self.prog} --help'")


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else [*argv]  # Here `list` may be the command's module.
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
    parser = _Parser(
        prog="tool-surface",
        description="Lock the tools that a model is shown.",
        epilog=_overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(
        required=True, metavar="COMMAND", help="one of those below; each has its own --help"
    )
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        command = commands.add_parser(name, description=COMMANDS[name])
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _overview() -> str:
    """argparse cannot put commands into groups."""
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<10} {purpose}" for name, purpose in group.items())])
        for title, group in _GROUPS.items()
    )
