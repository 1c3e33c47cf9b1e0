"""What the tools of the MCP server and of the harness bundle share."""

import json
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import usage_error

BUNDLE = Path(__file__).with_name("bundle")


def bundle_tools() -> dict[str, dict[str, Any]]:
    """They are defined in the bundle, which registers them even without Python."""
    return {tool["name"]: tool for tool in json.loads((BUNDLE / "tools.json").read_bytes())}


def text_arguments(arguments: object, schema: dict[str, Any]) -> dict[str, str]:
    """Check a call against its tool's schema, whose parameters are all text. Null means absent."""
    if not isinstance(arguments, dict) or arguments.keys() - schema["properties"].keys():
        raise usage_error(f"this tool takes only {', '.join(schema['properties'])}")
    given = {name: value for name, value in arguments.items() if value is not None}
    for name in (*schema.get("required", ()), *given):
        if not isinstance(given.get(name), str):
            raise usage_error(f"give {name} as a string")
    return given
