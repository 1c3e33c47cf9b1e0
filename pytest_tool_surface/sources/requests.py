"""What a series of requests showed a model."""

from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.observation import Observation, Tool
from pytest_tool_surface.core.union import ToolUnion
from pytest_tool_surface.sources.dsh.declarations import RUN_CODE, Declarations


class Requests:
    """The union of their tools. In code presentation the real tools are in the system prompt."""

    def __init__(self) -> None:
        self._union = ToolUnion()
        self._declarations = Declarations()

    def add(self, tools: list[Tool], body: Any = None) -> None:
        self._union.add(tools)
        if isinstance(body, dict) and any(tool["name"] == RUN_CODE for tool in tools):
            self._declarations.add("\n".join(_system_texts(body)))

    def observation(self) -> Observation:
        union, declarations = self._union, self._declarations
        # Any agent may have a tool of that name, and its prompt is not ours to lock.
        coded = [tool["name"] for tool in union.tools] == [RUN_CODE]
        return Observation(
            tuple(union.tools),
            (declarations.text or None) if coded else None,
            unstable=union.unstable or (coded and declarations.unstable),
        )


def _system_texts(body: dict[str, Any]) -> Iterator[str]:
    messages = body.get("messages")
    contents = [body.get("system")] + [
        message.get("content")
        for message in (messages if isinstance(messages, list) else ())
        if isinstance(message, dict) and message.get("role") in ("system", "developer")
    ]
    for content in contents:
        for part in content if isinstance(content, list) else [content]:
            text = part.get("text") if isinstance(part, dict) else part
            if isinstance(text, str):
                yield text
