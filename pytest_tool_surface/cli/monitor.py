"""`tool-surface monitor`."""

import argparse
from pathlib import Path

from pytest_tool_surface.core.errors import import_extra, usage_error
from pytest_tool_surface.monitor import demo
from pytest_tool_surface.monitor.saved import saved_path
from pytest_tool_surface.monitor.settings import find_settings, merge, read_own
from pytest_tool_surface.system.paths import typed_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--follow", metavar="DIR", help="a folder of harness logs")
    parser.add_argument("--port", type=int, help="default: dashboard.port; 0 takes a free one")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: tool-surface.yaml")
    parser.add_argument(
        "--demo", action="store_true", help="play a made-up session through all three levels"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.port is not None and not 0 <= arguments.port <= 65535:
        raise usage_error("--port must be from 0 to 65535")
    if arguments.demo and (arguments.follow or arguments.config):
        raise usage_error("--demo has its own session; omit --follow and --config")
    module = import_extra("pytest_tool_surface.monitor.server", "monitor", "the live monitor")
    if arguments.demo:
        # On a port of its own, so that no harness mistakes it for the real monitor.
        server = module.Server(demo.SETTINGS, Path.cwd(), port=arguments.port or 0, by_hand=False)
    else:
        file = find_settings(arguments.config)
        own, home = read_own(file), file.parent if file else Path.cwd()
        if arguments.follow:
            folder = str(typed_path(arguments.follow).absolute())
            own = merge(own, {"event_source": {"type": "log_tail", "folder": folder}})
        server = module.Server(own, home, port=arguments.port, saved=saved_path(file))
    print(f"The monitor is at {server.url} (Ctrl-C stops it)", flush=True)
    if arguments.demo:
        print("The session is simulated, and begins when you open the page.", flush=True)
    if server.has_saved_changes:
        print("Settings saved on the page apply; 'Reset to defaults' removes them.", flush=True)
    server.run(with_demo=arguments.demo)
    return 0
