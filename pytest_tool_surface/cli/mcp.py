"""`tool-surface mcp`."""

import argparse
from pathlib import Path

from pytest_tool_surface.core.errors import import_extra, usage_error
from pytest_tool_surface.gate.install import MCP_EXTRA_ADVICE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gate", action="store_true", help="also offer verify, which runs the project's checks"
    )
    parser.add_argument("--config", type=Path, help="default: the project's tool-surface.yaml")


def run(arguments: argparse.Namespace) -> int:
    if arguments.config and not arguments.gate:
        raise usage_error("--config is for the gate; add --gate")
    # MCP SDK 1.x lacks this module.
    import_extra("mcp_types", "mcp", "the MCP server", MCP_EXTRA_ADVICE)
    from pytest_tool_surface.mcp_server import serve

    serve(gate=arguments.gate, settings_file=arguments.config)
    return 0
