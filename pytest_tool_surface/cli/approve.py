"""`tool-surface approve`"""

import argparse
import os

from pytest_tool_surface.cli import session
from pytest_tool_surface.core.errors import usage_error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_arguments(parser)
    add = parser.add_argument
    add("--review", action="store_true", help="accept or skip each change, on a terminal")
    add(
        "--only",
        metavar="KIND,...",
        action="append",
        help="approve only surfaces with no drift outside these categories or impacts",
    )
    add("--tool", metavar="GLOB", action="append", help="accept only the changes to these tools")


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.paths:
        if not os.path.lexists(name.partition("::")[0]):
            raise usage_error(
                f"{name!a} does not exist; name a plan, a lock file or a folder, or type "
                "--tool NAME to accept the changes to one tool"
            )
    options = [f"--surface-approve-tool={pattern}" for pattern in arguments.tool or ()]
    if arguments.only:
        options.append(f"--surface-approve-only={','.join(arguments.only)}")
    if arguments.review:
        options.append("--surface-review")
    return session.run(arguments, options or ["--surface-approve"])
