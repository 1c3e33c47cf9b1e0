"""`tool-surface check`"""

import argparse

from pytest_tool_surface.cli import session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    return session.run(arguments, ["--surface-require"])
