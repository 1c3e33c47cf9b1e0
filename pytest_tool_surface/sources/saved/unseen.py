"""Signs that a model can call tools which its request does not define.

Each sign fails the surface, because neither a lock nor a rule may pass on a partial list.
"""

import re
from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.saved.requests import system_prompt, texts_in

_CLAUDE_DEFERRED = "deferred tools are now available via ToolSearch"
_CLAUDE_CONNECTING = "The following MCP servers are still connecting"
_CODEX_DEFERRED = re.compile(r"\n(?:Added d|D)eferred tool namespaces:((?:\n- .*)+)")
_CODEX_NAMESPACE = re.compile(r"^- ([\w.-]+)", re.MULTILINE)
_CODEX_EXEC = {"exec", "functions.exec"}
_CODEX_DECLARATION = "declare const tools: {"
_CODEX_SETTING = "-c 'features.code_mode.direct_only_tool_namespaces=[{}]'"
_CODEX_BUILT_IN = ("functions", "clock", "goals", "message_user", "multi_agent_v1")


def refuse_partial_list(body: dict[str, Any], tools: list[Tool]) -> None:
    """`tools` is all that `body` defines. A tool that is deferred but defined there is seen."""
    names, prompt = {tool["name"] for tool in tools}, system_prompt(body)
    if "ToolSearch" in names:  # For some models, Claude Code writes its notices as the user.
        prompt += "\n".join(texts_in(body.get("messages")))
    if settings := " and ".join(_claude_code_settings(names, prompt)):
        raise SourceError(
            "the request leaves out tools that Claude Code defers, or whose server is still "
            f"connecting; run Claude Code with {settings} in its environment"
        )
    deferred = _CODEX_NAMESPACE.findall("".join(_CODEX_DEFERRED.findall(prompt)))
    if deferred or (names & _CODEX_EXEC and any(map(_declares_tools, tools))):
        # A server's name is the user's own text, so only explain shows it.
        raise SourceError(
            "the request leaves out tools that Codex defers, or declares in the description of its "
            f"exec tool; run Codex with {_codex_setting(['mcp__SERVER'])}, with an entry for "
            "each MCP server. --surface-explain gives the whole setting",
            output=f"Run Codex with {_codex_setting(deferred)}",
        )
    searches = "<tool_search>" in names and any(map(_is_client_search, tools))
    if searches and not any(tool.get("defer_loading") for tool in tools):
        raise SourceError(
            "the request has a tool search that the program answers itself, and none of the tools "
            "that it can find; send their definitions too, with `defer_loading: true`"
        )


def _claude_code_settings(names: set[str], prompt: str) -> Iterator[str]:
    if "DeferredToolPlaceholder" in names or _CLAUDE_DEFERRED in prompt:
        yield "ENABLE_TOOL_SEARCH=false"
    if "WaitForMcpServers" in names or _CLAUDE_CONNECTING in prompt:
        yield "MCP_CONNECTION_NONBLOCKING=false"


def _codex_setting(namespaces: list[str]) -> str:
    names = dict.fromkeys([*_CODEX_BUILT_IN, *namespaces])
    return _CODEX_SETTING.format(",".join(f'"{name}"' for name in names))


def _declares_tools(tool: Tool) -> bool:
    return tool["name"] in _CODEX_EXEC and _CODEX_DECLARATION in str(tool.get("description"))


def _is_client_search(tool: Tool) -> bool:
    return tool.get("type") == "tool_search" and tool.get("execution") == "client"
