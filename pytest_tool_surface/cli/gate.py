"""`tool-surface gate`. Exit 0 if the checks pass, 1 if one fails, 2 if none could run."""

import argparse
import json
import sys
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.gate.project import find_root, read_setup
from pytest_tool_surface.gate.runner import Supervision
from pytest_tool_surface.gate.verify import verify
from pytest_tool_surface.gate.wording import advice, headline, listed
from pytest_tool_surface.system.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, help="default: the project's tool-surface.yaml")
    parser.add_argument("--only", metavar="NAME", help="run one check")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--list", action="store_true", help="show the checks and run nothing")
    form.add_argument("--json", action="store_true", help="print what the verify tool returns")


def run(arguments: argparse.Namespace) -> int:
    setup = read_setup(find_root(Path.cwd()), arguments.config)
    for problem in setup.problems:
        print(f"tool-surface: {problem}", file=sys.stderr)
    if not setup.enabled:
        print(
            "tool-surface: the gate is disabled, so it does not run these checks for an agent",
            file=sys.stderr,
        )
    if arguments.list and setup.checks:
        for check in setup.checks:
            print(listed(check))
        return 0
    with Progress() as show:
        verification = verify(setup, arguments.only, Supervision(show=show))
    if arguments.json:
        print(json.dumps(verification.as_json(), indent=2))
    else:
        for result in verification.results:
            print(headline(result))
            if not result.ok and result.output:
                print(result.output, *advice(result), sep="\n")
    if not verification.results:
        raise InvalidInputError("NO_CHECKS", verification.reason)
    return 0 if verification.passed else 1
