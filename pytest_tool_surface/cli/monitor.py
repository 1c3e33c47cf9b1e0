"""`tool-surface monitor`."""

import argparse
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError, import_extra
from pytest_tool_surface.monitor.settings import merge, read_own
from pytest_tool_surface.storage.files import typed_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--follow", metavar="DIR", help="a folder of harness logs")
    parser.add_argument("--port", type=int, help="default: dashboard.port; 0 takes a free one")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: tool-surface.yaml")


def run(arguments: argparse.Namespace) -> int:
    if arguments.port is not None and not 0 <= arguments.port <= 65535:
        raise InvalidInputError("USAGE", "--port must be from 0 to 65535")
    own = read_own(arguments.config)
    if arguments.follow:
        folder = str(typed_path(arguments.follow).absolute())
        own = merge(own, {"event_source": {"type": "log_tail", "folder": folder}})
    module = import_extra("pytest_tool_surface.monitor.server", "monitor", "the live monitor")
    home = arguments.config.absolute().parent if arguments.config else Path.cwd()
    server = module.Server(own, home, port=arguments.port)
    print(f"The monitor is at {server.url} (Ctrl-C stops it)", flush=True)
    server.run()
    return 0
