"""The table of source types. A new one is a row here, a module, and its keys in the plan schema.

Each module is imported when it is used, so that a file source waits for none of the others.
"""

from pytest_tool_surface.core.plan import SourceType

_PROGRAM = ("cwd", "env", "timeout")
_MCP = ("capabilities", "waitForChanges", "protocol")

SOURCE_TYPES = {
    source_type.kind: source_type
    for source_type in (
        SourceType(
            "file", "saved.file", options=("allowPresets", "at"), includes=("systemPrompt",)
        ),
        SourceType(
            "fixture",
            "fixture",
            live=True,
            options=("allowPresets", "parallel", "unfollowed", *_MCP),
            includes=("prompts", "resources", "systemPrompt"),
        ),
        SourceType(
            "mcp",
            "mcp",
            live=True,
            runs_program=True,
            options=(*_PROGRAM, *_MCP),
            url_options=("headers", "timeout", *_MCP),
            includes=("prompts", "resources"),
        ),
        SourceType(
            "command",
            "agent.command",
            live=True,
            runs_program=True,
            options=(
                *_PROGRAM,
                "stopAfter",
                "allowHosts",
                "allowPresets",
                "parallel",
                "via",
                "unfollowed",
                "replies",
            ),
            includes=("systemPrompt",),
        ),
        SourceType("dsh", "dsh"),
    )
}
